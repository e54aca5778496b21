"""Computing something for each face, once, in parallel, with one error for all bad files."""

import math
import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from .._pairs.pairs import Pairs, is_file, object_array
from .._utils.arrays import blocks
from .._utils.typing import Array, PathLike
from .._utils.workers import beside_workers, run_jobs, tracked, workers
from ..exceptions import UnusableFacesError
from .cache import CachedRows, row_index
from .decoding import attempt

# A job takes this share of a worker's part of what is left, up to so many blocks.
_SHARE_OF_REST, _MOST_BLOCKS = 1 / 4, 16
_PROBLEMS_SHOWN = 3

Reader = Callable[..., Array] | None
Describer = Callable[[Array], Array]


def absolute(path: PathLike) -> str:
    """Spell a path for a worker, which may have been started in another folder."""
    name = os.fsdecode(path)
    return name if os.path.isabs(name) else os.path.join(os.getcwd(), name)


def _chunks(rows: list[int], size: int, n_workers: int) -> Iterator[list[int]]:
    """Cut the work into whole blocks, ever fewer at a time, so that the workers end together."""
    start = 0
    while start < len(rows):
        n_blocks = int(_SHARE_OF_REST * (len(rows) - start) / n_workers / size)
        step = size * min(max(n_blocks, 1), _MOST_BLOCKS)
        yield rows[start : start + step]
        start += step


def _compute(
    rows: list[int], columns: list[Array], read: Reader, describe: Describer, size: int
) -> tuple[list[tuple[list[int], Array]], dict[int, str]]:
    """Return the results in blocks of ``size`` faces with their rows, and what is wrong."""
    described, problems = [], {}
    for span in blocks(len(rows), size):
        part, items = rows[span], [column[span] for column in columns]
        images: Any = items[0]
        if read is not None:
            images = []
            for row, *item in zip(part, *items, strict=True):
                if isinstance(image := attempt(read, *item), str):
                    problems[row] = image
                else:
                    images.append(image)
            part = [row for row in part if row not in problems]
        if part:
            described.append((part, describe(np.require(images, requirements=["C", "W"]))))
    return described, problems


def _report(pairs: Pairs, problems: dict[int, str]) -> str:
    lines = []
    for i in sorted(problems)[:_PROBLEMS_SHOWN]:
        name = os.fspath(pairs.faces[i]) if is_file(pairs.faces[i]) else "the image"
        lines.append(f"{name} (row {(pairs.index == i).any(axis=1).argmax()}) {problems[i]}")
    more = f"; and {len(problems) - len(lines)} more" if len(problems) > len(lines) else ""
    return f"{len(problems)} of {len(pairs.faces)} images cannot be used: {'; '.join(lines)}{more}."


def map_faces(
    pairs: Pairs,
    read: Reader,
    describe: Describer = np.asarray,
    *,
    key: Hashable,
    arguments: Sequence[Hashable] | None = None,
    n_jobs: int | None = None,
    size: int = 64,
    processes_above: float = math.inf,
) -> Array:
    """Return ``describe`` of the stacked ``read(face)``, with one row for each face.

    ``read`` also gets the face's entry in ``arguments``, if there are any, and is None for faces
    that need no reading. ``key`` must name everything else that the result depends on. ``size``
    faces are described at once, on threads unless more than ``processes_above`` are left to do.
    """
    columns = [pairs.faces] if arguments is None else [pairs.faces, object_array(arguments)]
    rows, n_jobs = CachedRows(columns, key), workers(n_jobs)
    if pairs.faces.dtype == object and rows.missing:
        columns[0] = object_array([absolute(f) if is_file(f) else f for f in pairs.faces])
    prefer = "processes" if len(rows.missing) > processes_above else "threads"
    chunks = list(_chunks(rows.missing, size, effective_n_jobs(n_jobs)))
    n_jobs = n_jobs if len(chunks) > 1 else 1
    jobs = (
        (chunk, [c[row_index(chunk)] for c in columns], read, describe, size) for chunk in chunks
    )
    problems: dict[int, str] = {}
    try:
        with beside_workers(n_jobs):
            results = run_jobs(_compute, jobs, n_jobs, prefer=prefer)
            for described, failed in tracked(results, "Faces", len(chunks)):
                problems |= failed
                for part, block in described:
                    rows.add(part, block)
    finally:
        rows.flush()  # An interrupted run need not start over.
    problems |= {i: problems[first] for i, first in rows.repeats.items() if first in problems}
    if problems:
        raise UnusableFacesError(_report(pairs, problems), problems)
    for i, first in rows.repeats.items():
        rows.values[i] = rows.values[first]
    return rows.values
