"""Progress bars, which show once a loop has taken a while."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

_wanted = ContextVar("progress", default=False)


@contextmanager
def showing_progress(wanted: bool = True) -> Iterator[None]:
    token = _wanted.set(wanted or _wanted.get())
    try:
        yield
    finally:
        _wanted.reset(token)


def tracked(items: Iterable[Any], label: str, total: int) -> Iterable[Any]:
    delay = 2 if sys.stderr.isatty() else 15  # In a log, a bar cannot be erased again.
    return tqdm(items, label, total, leave=False, delay=delay) if _wanted.get() else items
