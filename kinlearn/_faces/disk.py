"""Results for faces on disk, in the folder that the user names, and otherwise nowhere."""

import io
import os
import sqlite3
import warnings
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import PIL
from xxhash import xxh3_128_digest

from .. import __version__
from .._names import CACHE_VARIABLE
from .._utils.typing import Array

_LIMIT_VARIABLE, _DEFAULT_MB = f"{CACHE_VARIABLE}_MB", 4096
# Raise this with any change to what a step computes from the same image and parameters.
ALGORITHMS = 5
_OWNER_ONLY, _OTHERS = 0o700, 0o077
_WAIT_SECONDS = 20
# The cache need not survive a power cut, since every row is checked as it is read.
_SETTING_UP = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS rows (name BLOB UNIQUE, checksum BLOB, content BLOB);
"""
_BYTES_IN_USE = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_DROP_OLDEST = "DELETE FROM rows WHERE rowid = (SELECT min(rowid) FROM rows)"

_given_up: set[Path] = set()


def _database() -> Path | None:
    """Return the user's own database in the named folder, unless that has failed."""
    if not (folder := os.environ.get(CACHE_VARIABLE)):
        return None
    user = f"-{os.getuid()}" if os.name == "posix" else ""
    path = Path(folder).expanduser().absolute() / f"kinlearn{user}" / "faces.sqlite"
    return None if path in _given_up else path


def is_on() -> bool:
    return _database() is not None


def _connect(path: Path) -> sqlite3.Connection:
    """Open the database, in a folder that nobody else can enter."""
    path.parents[1].mkdir(_OWNER_ONLY, parents=True, exist_ok=True)
    path.parent.mkdir(_OWNER_ONLY, exist_ok=True)
    if os.name == "posix":
        if path.parent.is_symlink() or path.parent.stat().st_uid != os.getuid():
            raise PermissionError("its folder is a link, or is someone else's")
        if path.parent.stat().st_mode & _OTHERS:
            path.parent.chmod(_OWNER_ONLY)
        if path.parent.stat().st_mode & _OTHERS:
            raise PermissionError("this drive cannot keep a folder private")
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
    return sqlite3.connect(path, timeout=_WAIT_SECONDS)


def _give_up(path: Path, error: Exception) -> None:
    """Go on without the cache. A corrupt one is removed, so that the next run starts a new one."""
    if getattr(error, "sqlite_errorcode", 0) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        with suppress(OSError):
            path.unlink()
    if path not in _given_up:
        _given_up.add(path)
        warnings.warn(f"This run goes on without the cache {path}: {error}.", stacklevel=2)


def _name(key: Hashable) -> bytes:
    return xxh3_128_digest(repr((__version__, ALGORITHMS, PIL.__version__, key)).encode())


def read_rows(keys: Sequence[Hashable]) -> Iterator[tuple[int, Array]]:
    """Yield the rows that are whole on disk, each with its position in ``keys``."""
    if not keys or (path := _database()) is None:
        return
    try:
        with closing(_connect(path)) as store:
            store.executescript(_SETTING_UP)
            for i, name in enumerate(map(_name, keys)):
                query = "SELECT checksum, CAST(content AS BLOB) FROM rows WHERE name = ?"
                for checksum, content in store.execute(query, [name]).fetchall():
                    if content and checksum == xxh3_128_digest(name + content):
                        yield i, np.load(io.BytesIO(content), allow_pickle=False)
    except (OSError, ValueError, sqlite3.Error) as error:
        _give_up(path, error)


def write_rows(rows: Iterable[tuple[Hashable, Array]]) -> None:
    """Store rows. Beyond the limit, those that were stored first go."""
    if (path := _database()) is None:
        return
    limit = float(os.environ.get(_LIMIT_VARIABLE, _DEFAULT_MB)) * 2**20
    try:
        with closing(_connect(path)) as store, store:
            store.executescript(_SETTING_UP)
            for key, row in rows:
                np.save(file := io.BytesIO(), row, allow_pickle=False)
                name, content = _name(key), file.getvalue()
                while store.execute(_BYTES_IN_USE).fetchone()[0] + 2 * len(content) > limit:
                    if not store.execute(_DROP_OLDEST).rowcount:
                        return
                entry = name, xxh3_128_digest(name + content), content
                store.execute("INSERT OR REPLACE INTO rows VALUES (?, ?, ?)", entry)
    except (OSError, sqlite3.Error) as error:
        _give_up(path, error)
