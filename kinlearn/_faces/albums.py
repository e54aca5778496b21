"""Every face of many photos, a photo at a time."""

import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from joblib import effective_n_jobs

from .._pairs.digests import file_digest
from .._pairs.pairs import file_stamp, is_file, split_number
from .._utils.arrays import blocks
from .._utils.typing import Array, Source
from .._utils.workers import run_jobs, tracked, workers
from . import disk
from .cropping import NO_FACE, CropOptions, Cropping, Cut
from .decoding import attempt
from .face_map import absolute

_PHOTOS_PER_WORKER = 32


class AlbumFace(NamedTuple):
    """``crop`` is None for a photo without faces. ``fault`` says why a face cannot be judged."""

    photo: int
    name: str
    crop: Array | None
    fault: str


def _cuts(cropping: Cropping, source: Source, options: CropOptions) -> list[Cut] | str:
    """Return a photo's faces, from the cache on disk if it has them, or why there are none."""
    if not (is_file(source) and disk.is_on()):
        return attempt(cropping.every_face, source, options)
    stamp, digest = file_stamp(source), file_digest(source)
    keys = [(cropping.key, options, digest, field) for field in Cut._fields]
    if len(known := [row for _, row in disk.read_rows(keys)]) == len(keys):
        crops, faults, boxes, sizes, origins = known
        places = (map(tuple, numbers.tolist()) for numbers in (boxes, sizes))
        return list(map(Cut, crops, faults.tolist(), *places, origins, strict=True))
    if list(disk.read_rows(faceless := [(cropping.key, options, digest)])):
        return NO_FACE
    cuts = attempt(cropping.every_face, source, options)
    if file_stamp(source) != stamp:
        return cuts
    if cuts == NO_FACE:
        disk.write_rows(zip(faceless, [np.empty(0)], strict=True))
    elif not isinstance(cuts, str):
        disk.write_rows(zip(keys, map(np.array, zip(*cuts, strict=True)), strict=True))
    return cuts


def _each_photos_cuts(
    cropping: Cropping, photos: Array, options: CropOptions, n_jobs: int | None
) -> Iterator[list[Cut] | str]:
    """Yield each photo's faces, or why it has none."""
    prefer = "processes" if cropping.detector == "cascade" and len(photos) > 1 else "threads"
    # Each batch is finished before it is used. A backend that the user names serves one job at a
    # time, and workers that ran ahead would fill the memory with crops.
    for rows in blocks(len(photos), _PHOTOS_PER_WORKER * effective_n_jobs(n_jobs)):
        jobs = (
            (cropping, absolute(source) if is_file(source) else source, options._replace(number=n))
            for source, n in map(split_number, photos[rows])
        )
        yield from list(run_jobs(_cuts, jobs, n_jobs, prefer=prefer, batch_size=1))


def album_faces(
    cropping: Cropping, photos: Array, options: CropOptions, n_jobs: int | None
) -> Iterator[tuple[AlbumFace, Cut | None]]:
    """Yield each face under a name that finds it again, such as ``photo.jpg#2``."""
    results = _each_photos_cuts(cropping, photos, options, workers(n_jobs))
    for row, cuts in enumerate(tracked(results, "Photos", len(photos))):
        name = os.fspath(photos[row]) if is_file(photos[row]) else f"image {row}"
        if isinstance(cuts, str):
            yield AlbumFace(row, name, None, cuts), None
            continue
        for number, cut in enumerate(cuts, 1):
            suffix = f"#{number}" if len(cuts) > 1 else ""
            yield AlbumFace(row, name + suffix, cut.crop, cut.fault), cut
