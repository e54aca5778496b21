"""Results for faces on disk, in the folder that the user names, and otherwise nowhere."""

import io
import os
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import PIL
from xxhash import xxh3_128_digest

from .. import __version__
from .._names import CACHE_VARIABLE
from .._utils.typing import Array

_LIMIT_VARIABLE = f"{CACHE_VARIABLE}_MB"
# Raise this with any change to what a step computes from the same image and parameters.
ALGORITHMS = 2
_DEFAULT_MB = 4096
_OWNER_ONLY = 0o700
# Smaller rows lie in the database, where a kill cannot leave one half written.
_IN_DATABASE = 2**24


@lru_cache(maxsize=2)
def _open(folder: Path, limit: int, process: int) -> Any:
    from diskcache import Cache

    folder.mkdir(_OWNER_ONLY, parents=True, exist_ok=True)
    return Cache(
        folder, size_limit=limit, cull_limit=0, disk_min_file_size=_IN_DATABASE, sqlite_mmap_size=0
    )


def is_on() -> bool:
    return bool(os.environ.get(CACHE_VARIABLE))


def _store() -> Any:
    if not is_on():
        return None
    folder = os.environ[CACHE_VARIABLE]
    limit = int(float(os.environ.get(_LIMIT_VARIABLE, _DEFAULT_MB)) * 2**20)
    return _open(Path(folder).expanduser().absolute(), limit, os.getpid())


def _name(key: Hashable) -> bytes:
    return xxh3_128_digest(repr((__version__, ALGORITHMS, PIL.__version__, key)).encode())


def read_rows(keys: Sequence[Hashable]) -> Iterable[tuple[int, Array]]:
    """Yield the rows that are on disk, each with its position in ``keys``."""
    if (store := _store()) is not None:
        for i, key in enumerate(keys):
            if (content := store.get(_name(key), retry=True)) is not None:
                yield i, np.load(io.BytesIO(content))


def write_rows(rows: Iterable[tuple[Hashable, Array]]) -> None:
    """Store rows. Beyond the limit, those that were stored first go."""
    if (store := _store()) is not None:
        with store.transact(retry=True):
            for key, row in rows:
                np.save(content := io.BytesIO(), row)
                store.set(_name(key), content.getvalue())
        store.cull(retry=True)
