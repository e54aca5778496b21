"""Progress bars, which show once a loop has taken a while."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

_BAR = "{l_bar}{bar}| {elapsed}<{remaining}"
_wanted = ContextVar("progress", default=False)


@contextmanager
def showing_progress(wanted: bool = True) -> Iterator[None]:
    token = _wanted.set(wanted or _wanted.get())
    try:
        yield
    finally:
        _wanted.reset(token)


def tracked(items: Iterable[Any], label: str, total: int) -> Iterable[Any]:
    if not _wanted.get():
        return items
    delay, interval = (2, 0.1) if sys.stderr.isatty() else (15, 15)  # A log keeps every update.
    return tqdm(
        items, label, total, leave=False, delay=delay, mininterval=interval, bar_format=_BAR
    )
