"""Refusing a job that does not fit in memory."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# Version 2 of Linux's control groups names no controller, and version 1 does.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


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
