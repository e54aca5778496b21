"""Computing something for each face, once, in parallel, with one error for all bad files."""

import hashlib
import os
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from xxhash import xxh3_128

from .cache import cache
from .images import FaceError
from .pairs import Pairs, is_file, object_array
from .progress import tracked
from .typing import Array
from .validation import digests

# Until it has freed one large buffer, glibc hands every temporary array of a block back to the
# system, and the page faults of taking it again triple a descriptor's time.
np.empty(30 * 2**20, dtype=np.uint8)

_CACHED_AT_ONCE = 4096

Reader = Callable[..., Array] | None


def _file_digest(path: Any) -> Hashable:
    try:
        with open(path, "rb", buffering=0) as file:
            # The type tells a path that is vouched for as a crop from one that is not.
            return type(path).__name__, hashlib.file_digest(file, xxh3_128).digest()
    except OSError:
        return None  # Never stored: reading the face fails too, and reports why.


def _unchanged(faces: Array, rows: list[int], prints: list[Hashable]) -> list[int]:
    """Leave out files that were rewritten meanwhile, whose result would pass for the old one's."""
    if faces.dtype != object:
        return rows
    return [i for i in rows if not is_file(faces[i]) or _file_digest(faces[i]) == prints[i]]


def _compute(
    columns: list[Array], read: Reader, describe: Callable[[Array], Array], size: int
) -> tuple[list[Array], dict[int, str]]:
    """Return the results in blocks of ``size`` faces, and what is wrong with which faces."""
    blocks, problems = [], {}
    for start in range(0, len(columns[0]), size):
        part = [column[start : start + size] for column in columns]
        images: Any = part[0]
        if read is not None:
            images = []
            for i, item in enumerate(zip(*part, strict=True), start):
                try:
                    images.append(read(*item))
                except FaceError as error:
                    problems[i] = str(error)
        if not problems:
            blocks.append(describe(np.require(images, requirements=["C", "W"])))
    return blocks, problems


def _index(rows: list[int]) -> Any:
    """Index ascending rows without a copy where they are consecutive."""
    return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows


def _report(pairs: Pairs, problems: dict[int, str]) -> str:
    lines = []
    for i in sorted(problems)[:3]:
        name = os.fspath(pairs.faces[i]) if is_file(pairs.faces[i]) else "the image"
        lines.append(f"{name} (row {(pairs.index == i).any(axis=1).argmax()}) {problems[i]}")
    more = f"; and {len(problems) - 3} more" if len(problems) > 3 else ""
    return f"{len(problems)} of {len(pairs.faces)} images cannot be used: {'; '.join(lines)}{more}."


def map_faces(
    pairs: Pairs,
    read: Reader,
    describe: Callable[[Array], Array] = np.asarray,
    *,
    key: Hashable,
    arguments: Sequence[Hashable] | None = None,
    n_jobs: int | None = None,
    size: int = 64,
    slow: bool = False,
) -> Array:
    """Return ``describe`` of the stacked ``read(face)``, with one row for each face.

    ``read`` also gets the face's entry in ``arguments``, if there are any, and is None for faces
    that need no reading. ``key`` must name everything else that the result depends on. ``size``
    faces are described at once. ``slow`` is for work that holds the GIL for long, which goes to
    processes and is cached as soon as it arrives.
    """
    n, columns = len(pairs.faces), [] if arguments is None else [object_array(arguments)]
    prints = digests(pairs.faces, _file_digest)
    keys: list[Hashable] = list(zip([key] * n, prints, *columns, strict=True))
    output: Any = None

    def fill(rows: Any, values: Array, shape: tuple[int, ...]) -> None:
        nonlocal output
        if output is None:
            output = np.empty((n, *shape), values.dtype)
        output[rows] = values

    known = cache.get(keys)
    for i, row in known.items():
        fill(i, row, row.shape)
    missing = [i for i in range(n) if i not in known]
    step = size * int(np.clip(len(missing) // (8 * effective_n_jobs(n_jobs) * size), 1, 16))
    chunks = [missing[start : start + step] for start in range(0, len(missing), step)]
    prefer = "processes" if slow else "threads"
    parallel = Parallel(n_jobs if len(chunks) > 1 else 1, prefer=prefer, return_as="generator")
    results = parallel(
        delayed(_compute)([c[_index(chunk)] for c in (pairs.faces, *columns)], read, describe, size)
        for chunk in chunks
    )
    problems, fresh = {}, []
    for (blocks, failed), chunk in zip(tracked(results, "Faces", len(chunks)), chunks, strict=True):
        problems.update({chunk[i]: message for i, message in failed.items()})
        for start, block in zip(range(0, len(chunk), size), blocks, strict=False):
            fill(_index(chunk[start : start + size]), block, block.shape[1:])
            fresh += chunk[start : start + size]
        if fresh and (slow or len(fresh) >= _CACHED_AT_ONCE or chunk is chunks[-1]):
            cache.put(keys, output, _unchanged(pairs.faces, fresh, prints))
            fresh = []
    if problems:
        raise ValueError(_report(pairs, problems))
    return output
