"""Computing something for each face, once, in parallel, with one error for all bad files."""

import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from .._pairs.pairs import CropPath, Pairs, is_file, object_array
from .._utils.progress import tracked
from .._utils.typing import Array
from .cache import CachedRows, row_index
from .images import FaceError

# Until it has freed one large buffer, glibc hands every temporary array of a block back to the
# system, and the page faults of taking it again triple a descriptor's time.
np.empty(30 * 2**20, dtype=np.uint8)

_MANY_FILES = 1500

Reader = Callable[..., Array] | None


def _absolute(path: Any) -> str:
    """Spell a path for a worker, which may have been started in another folder."""
    name = os.fsdecode(path)
    name = name if os.path.isabs(name) else os.path.join(os.getcwd(), name)
    return CropPath(name) if isinstance(path, CropPath) else name


def _chunks(rows: list[int], size: int, n_workers: int) -> Iterator[list[int]]:
    """Cut the work into whole blocks, ever fewer at a time, so that the workers end together."""
    start = 0
    while start < len(rows):
        step = size * min(max((len(rows) - start) // (4 * n_workers * size), 1), 16)
        yield rows[start : start + step]
        start += step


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
    prefer: str | None = None,
) -> Array:
    """Return ``describe`` of the stacked ``read(face)``, with one row for each face.

    ``read`` also gets the face's entry in ``arguments``, if there are any, and is None for faces
    that need no reading. ``key`` must name everything else that the result depends on. ``size``
    faces are described at once, by the workers that joblib is told to ``prefer``.
    """
    columns = [pairs.faces] if arguments is None else [pairs.faces, object_array(arguments)]
    rows = CachedRows(columns, key)
    if rows.has_files and rows.missing:
        columns[0] = object_array([_absolute(f) if is_file(f) else f for f in pairs.faces])
    if prefer is None:
        # Decoding small files holds the GIL, and enough of them pay for starting processes.
        prefer = "processes" if rows.has_files and len(rows.missing) > _MANY_FILES else "threads"
    chunks = list(_chunks(rows.missing, size, effective_n_jobs(n_jobs)))
    parallel = Parallel(n_jobs if len(chunks) > 1 else 1, prefer=prefer, return_as="generator")
    results = parallel(
        delayed(_compute)([column[row_index(chunk)] for column in columns], read, describe, size)
        for chunk in chunks
    )
    problems = {}
    try:
        for (blocks, failed), chunk in zip(
            tracked(results, "Faces", len(chunks)), chunks, strict=True
        ):
            problems.update({chunk[i]: message for i, message in failed.items()})
            for start, block in zip(range(0, len(chunk), size), blocks, strict=False):
                rows.add(chunk[start : start + size], block)
    finally:
        rows.flush()  # An interrupted run need not start over.
    if problems:
        raise ValueError(_report(pairs, problems))
    return rows.values
