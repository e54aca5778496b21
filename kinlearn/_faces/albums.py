"""Every face of many photos, a photo at a time."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from .._pairs.pairs import file_stamp, is_file
from .._utils.arrays import blocks
from .._utils.progress import tracked
from .._utils.typing import Array
from .._utils.workers import workers
from . import disk
from .cache import file_digest
from .cropping import Cropping, Wish, split_number
from .decoding import FaceError
from .face_map import absolute

_PHOTOS_PER_WORKER = 32


class Shown(NamedTuple):
    """A photo's faces from left to right, and for each what is wrong with it, or ""."""

    crops: Array
    faults: Array


class AlbumFace(NamedTuple):
    """``crop`` is None for a photo without faces. ``fault`` says why a face cannot be judged."""

    photo: int
    name: str
    crop: Array | None
    fault: str


def _shown(cropping: Cropping, source: Any, wish: Wish) -> Shown | str:
    """Return a photo's faces, from the cache on disk if it has them, or why there are none."""
    keys, stamp = [], None
    if is_file(source) and disk.is_on():
        stamp, digest = file_stamp(source), file_digest(source)
        keys = [(cropping.key, wish, digest, field) for field in Shown._fields]
    if len(known := [row for _, row in disk.read_rows(keys)]) == len(Shown._fields):
        return Shown(*known)
    try:
        shown = Shown(*map(np.array, cropping.every_face(source, wish)))
    except FaceError as error:
        return str(error)
    if keys and file_stamp(source) == stamp:
        disk.write_rows(zip(keys, shown, strict=True))
    return shown


def _each_shown(
    cropping: Cropping, photos: Array, wish: Wish, n_jobs: int | None
) -> Iterator[Shown | str]:
    prefer = "processes" if cropping.detector == "cascade" and len(photos) > 1 else "threads"
    # Each batch is finished before it is used. A backend that the user names serves one job at a
    # time, and workers that ran ahead would fill the memory with crops.
    for rows in blocks(len(photos), _PHOTOS_PER_WORKER * effective_n_jobs(n_jobs)):
        yield from Parallel(n_jobs, prefer=prefer, batch_size=1)(
            delayed(_shown)(cropping, absolute(s) if is_file(s) else s, wish._replace(number=n))
            for s, n in map(split_number, photos[rows])
        )


def album_faces(
    cropping: Cropping, photos: Array, wish: Wish, n_jobs: int | None
) -> Iterator[AlbumFace]:
    """Yield each face under a name that finds it again, such as ``photo.jpg#2``."""
    results = _each_shown(cropping, photos, wish, workers(n_jobs))
    for row, shown in enumerate(tracked(results, "Photos", len(photos))):
        name = os.fspath(photos[row]) if is_file(photos[row]) else f"image {row}"
        if isinstance(shown, str):
            yield AlbumFace(row, name, None, shown)
        elif not len(shown.crops):
            yield AlbumFace(row, name, None, "shows no face that the detector can find")
        else:
            for number, (crop, fault) in enumerate(zip(*shown, strict=True), 1):
                suffix = f"#{number}" if len(shown.crops) > 1 else ""
                yield AlbumFace(row, name + suffix, crop, str(fault))
