"""Taking face crops as they are, which needs no download, and refusing whole photos."""

from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from .._pairs.pairs import Pairs, known_crops
from .._utils.typing import Array
from .cascade import face_fills, find_faces
from .decoding import FaceError
from .face_map import Describer, map_faces
from .images import read_image, resized, to_uint8

# Up to this side an image is too small to hold more than a face.
_THUMBNAIL = 128
# Up to this side a squarish image counts as a crop unless a small face shows otherwise.
_LARGE_CROP = 256
_SQUARISH = 1.5
_FILLING_WIDTH = 0.55


def looks_like_crop(image: Image.Image) -> bool:
    """Tell whether an image of unknown kind is one face, and not a photo with faces."""
    longer, shorter = max(image.size), min(image.size)
    if longer <= _THUMBNAIL:
        return True
    if longer <= _SQUARISH * shorter and face_fills(image):
        return True
    if longer <= min(_LARGE_CROP, _SQUARISH * shorter):
        faces = find_faces(image, 2 * longer)
        return not faces or faces[0].width > _FILLING_WIDTH * longer
    return False


def _read_crop(source: Any, is_crop: bool, size: int) -> Array:
    if getattr(source, "shape", None) == (size, size, 3) and (is_crop or size <= _THUMBNAIL):
        return to_uint8(source)
    image = read_image(source)
    if not (is_crop or looks_like_crop(image)):
        raise FaceError(
            f"has the shape {(image.height, image.width)} and looks like a whole photo, not a face "
            "crop: put FaceCropper() first, or if it is a crop, pass cropped=True"
        )
    return resized(image, size)


def _are_ready(pairs: Pairs, size: int) -> bool:
    has_layout = pairs.faces.dtype == np.uint8 and pairs.faces.shape[1:] == (size, size, 3)
    return has_layout and (pairs.cropped or size <= _THUMBNAIL)


def map_crops(pairs: Pairs, side: int, describe: Describer = np.asarray, **options: Any) -> Array:
    """Like ``map_faces``, for work on crops of ``side`` x ``side`` RGB pixels."""
    read = None if _are_ready(pairs, side) else partial(_read_crop, size=side)
    return map_faces(pairs, read, describe, arguments=known_crops(pairs), **options)


def read_crops(pairs: Pairs, size: int, n_jobs: int | None = None) -> Array:
    """Return the crops at this size. Do not change them, as they may be the caller's own."""
    if _are_ready(pairs, size):
        return pairs.faces
    return map_crops(pairs, size, key=("crop", size), n_jobs=n_jobs)
