"""Computing something for each face, once, in parallel, with one error for all bad files."""

import hashlib
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from .images import FaceError
from .pairs import Pairs, is_file
from .progress import tracked
from .typing import Array
from .validation import digest

_ENTRY_OVERHEAD = 400


class _Cache:
    """The most recently used results, keyed by content so that none can go stale."""

    def __init__(self) -> None:
        self._rows: OrderedDict[Hashable, Array] = OrderedDict()
        self._lock = threading.Lock()
        self.n_bytes = 0

    @property
    def limit(self) -> float:
        return float(os.environ.get("KINLEARN_CACHE_MB", "2048")) * 2**20

    def get(self, keys: list[Hashable]) -> list[Array | None]:
        with self._lock:
            for key in keys:
                if key in self._rows:
                    self._rows.move_to_end(key)
            return [self._rows.get(key) for key in keys]

    def put(self, keys: list[Hashable], rows: Array) -> None:
        limit = self.limit
        with self._lock:
            for key, row in zip(keys, rows, strict=True):
                if key not in self._rows:
                    self._rows[key] = row.copy()
                    self.n_bytes += row.nbytes + _ENTRY_OVERHEAD
            while self._rows and self.n_bytes > limit:
                self.n_bytes -= self._rows.popitem(last=False)[1].nbytes + _ENTRY_OVERHEAD

    def clear(self) -> None:
        with self._lock:
            self._rows.clear()
            self.n_bytes = 0


cache = _Cache()


def _fingerprint(face: Any) -> Hashable:
    if not is_file(face):
        return digest(face)
    try:
        with open(face, "rb") as file:
            # The type tells a path that is vouched for as a crop from one that is not.
            return type(face).__name__, hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return None  # Never stored: reading the face fails too, and reports why.


def _compute(
    items: list[tuple[Any, ...]],
    read: Callable[..., Array],
    describe: Callable[[Array], Array],
    size: int,
) -> tuple[list[Array], dict[int, str]]:
    blocks, problems = [], {}
    for start in range(0, len(items), size):
        images = []
        for i in range(start, min(start + size, len(items))):
            try:
                images.append(read(*items[i]))
            except FaceError as error:
                problems[i] = str(error)
        if not problems:
            blocks.append(describe(np.stack(images)))
    return blocks, problems


def _report(pairs: Pairs, problems: dict[int, str]) -> str:
    lines = []
    for i in sorted(problems)[:3]:
        name = os.fspath(pairs.faces[i]) if is_file(pairs.faces[i]) else "the image"
        lines.append(f"{name} (row {(pairs.index == i).any(axis=1).argmax()}) {problems[i]}")
    more = f"; and {len(problems) - 3} more" if len(problems) > 3 else ""
    return f"{len(problems)} of {len(pairs.faces)} images cannot be used: {'; '.join(lines)}{more}."


def map_faces(
    pairs: Pairs,
    read: Callable[..., Array],
    describe: Callable[[Array], Array] = np.asarray,
    *,
    key: Hashable,
    arguments: Sequence[Hashable] | None = None,
    n_jobs: int | None = None,
    slow: bool = False,
) -> Array:
    """Return ``describe`` of the stacked ``read(face)``, with one row for each face.

    ``read`` also gets the face's entry in ``arguments``, if there are any. ``key`` must name
    everything else that the result depends on. ``slow`` is for work that holds the GIL for
    long, which goes to processes in small blocks.
    """
    columns = [pairs.faces] if arguments is None else [pairs.faces, arguments]
    items = list(zip(*columns, strict=True))
    keys: list[Hashable] = [(key, _fingerprint(item[0]), item[1:]) for item in items]
    size, prefer = (4, "processes") if slow else (32, "threads")
    output: Any = None

    def fill(rows: Any, values: Array) -> None:
        nonlocal output
        if output is None:
            output = np.empty((len(items), *values.shape[1:]), values.dtype)
        output[rows] = values

    missing = []
    for i, row in enumerate(cache.get(keys)):
        if row is None:
            missing.append(i)
        else:
            fill(i, row[None])
    step = size * int(np.clip(len(missing) // (8 * effective_n_jobs(n_jobs) * size), 1, 8))
    chunks = [missing[start : start + step] for start in range(0, len(missing), step)]
    parallel = Parallel(n_jobs if len(chunks) > 1 else 1, prefer=prefer, return_as="generator")
    results = parallel(
        delayed(_compute)([items[i] for i in c], read, describe, size) for c in chunks
    )
    problems = {}
    for (blocks, failed), chunk in zip(tracked(results, "Faces", len(chunks)), chunks, strict=True):
        problems.update({chunk[i]: message for i, message in failed.items()})
        for start, block in zip(range(0, len(chunk), size), blocks, strict=False):
            rows = chunk[start : start + size]
            cache.put([keys[i] for i in rows], block)
            fill(rows, block)
    if problems:
        raise ValueError(_report(pairs, problems))
    return output
