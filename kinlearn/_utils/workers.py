"""Handing a number of workers down to the image steps inside a model."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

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


def beside_workers(n_jobs: int | None) -> AbstractContextManager[Any]:
    """Keep matrix products on one thread while workers run.

    After each small product, BLAS's idle threads spin on the workers' cores, which nearly doubles
    a network's time. The limit is process-wide, so only the main thread sets it.
    """
    is_shared = effective_n_jobs(workers(n_jobs)) > 1
    if is_shared and threading.current_thread() is threading.main_thread():
        return ThreadpoolController().limit(limits=1, user_api="blas")
    return nullcontext()
