"""Handing a number of workers down to the image steps inside a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_offered: ContextVar[int | None] = ContextVar("workers", default=None)


@contextmanager
def using_workers(n_jobs: int | None) -> Iterator[None]:
    """Offer workers to each image step that sets no ``n_jobs`` of its own."""
    token = _offered.set(workers(n_jobs))
    try:
        yield
    finally:
        _offered.reset(token)


def workers(n_jobs: int | None) -> int | None:
    return _offered.get() if n_jobs is None else n_jobs
