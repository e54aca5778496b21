"""Checking parameters, and whether a job fits in memory."""

from collections.abc import Collection, Hashable, Iterator
from contextlib import suppress
from numbers import Real
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import psutil
from sklearn.utils import check_random_state

from .typing import Seed

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# Version 2 of Linux's control groups names no controller, and version 1 does.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def check_option(name: str, value: Any, options: Collection[Any]) -> None:
    if not isinstance(value, Hashable) or value not in options:
        raise ValueError(f"{name} must be one of {list(options)}, not {value!r}.")


def _container_limits() -> Iterator[int]:
    """Yield the memory limits of this process's control groups, and of those above them."""
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers not in _LIMIT_FILES:
                continue
            own = PurePosixPath(group.lstrip("/"))
            for folder in (own, *own.parents):
                file = _GROUPS / controllers / folder / _LIMIT_FILES[controllers]
                if file.is_file() and (limit := file.read_text().strip()).isdecimal():
                    yield int(limit)


def check_memory(n_bytes: float, job: str, remedy: str) -> None:
    """Refuse a job at once where the machine or container would run out of memory part-way."""
    total = min([psutil.virtual_memory().total, *_container_limits()])
    if n_bytes > total:
        raise ValueError(
            f"{job} needs about {n_bytes / 2**30:,.1f} GB of memory, and this process can have "
            f"{total / 2**30:,.1f} GB. {remedy}"
        )


def own_generator(seed: Seed) -> np.random.RandomState:
    """Like ``check_random_state``, but None leaves the global generator alone."""
    return np.random.RandomState() if seed is None else check_random_state(seed)


def check_number(
    name: str, value: Any, *, auto: float | None = None, positive: bool = False, top: float = np.inf
) -> float:
    """Return a finite number that is not negative, or ``auto`` where the value is "auto"."""
    if auto is not None and isinstance(value, str) and value == "auto":
        return float(auto)
    if not (isinstance(value, Real) and np.isfinite(float(value))) or not (
        0 <= float(value) <= top and (value != 0 or not positive)
    ):
        wanted = "above 0" if positive else "at least 0"
        wanted += f" and at most {top:g}" if np.isfinite(top) else ""
        wanted += "" if auto is None else ", or 'auto'"
        raise ValueError(f"{name} must be a number {wanted}, not {value!r}.")
    return float(value)
