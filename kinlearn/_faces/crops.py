"""Telling face crops from whole photos, and cutting the one from the other."""

from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from .._pairs.pairs import CropPath, Pairs
from .._utils.typing import Array
from .cascade import face_fills, find_faces, warp
from .face_map import Reader, map_faces
from .images import FaceError, read_image, resized

# Where KinFaceW has the eyes, as shares of the side.
_EYE_DISTANCE, _EYE_HEIGHT = 27.5 / 64, 21 / 64
# Up to this side an image is too small to hold more than a face.
_THUMBNAIL = 128
# Up to this side a squarish image counts as a crop unless a small face shows otherwise.
_LARGE_CROP = 256


def is_crop(source: Any, image: Image.Image) -> bool:
    """Tell whether the image is one face, and not a photo with faces in it."""
    longer, shorter = max(image.size), min(image.size)
    if isinstance(source, CropPath) or longer <= _THUMBNAIL:
        return True
    if longer <= 1.5 * shorter and face_fills(image):
        return True
    if longer <= min(_LARGE_CROP, 1.5 * shorter):
        faces = find_faces(image, 2 * longer)
        return not faces or faces[0].width > 0.55 * longer
    return False


def _is_ready(face: Array, size: int) -> bool:
    return face.dtype == np.uint8 and face.shape == (size, size, 3) and size <= _THUMBNAIL


def read_crop(source: Any, size: int) -> Array:
    """Return a face crop as ``size`` x ``size`` RGB pixels, and refuse a whole photo."""
    if isinstance(source, np.ndarray) and _is_ready(source, size):
        return np.asarray(source)
    image = read_image(source)
    if not is_crop(source, image):
        raise FaceError(
            f"has the shape {(image.height, image.width)} and looks like a whole photo, not a face "
            "crop: put FaceCropper() first, or if it is a crop, load it with cropped=True or "
            f"resize it to {_THUMBNAIL} pixels or fewer"
        )
    return resized(image, size)


def crop_reader(faces: Array, size: int) -> Reader:
    """Return what ``map_faces`` should read these faces with."""
    ready = faces.dtype != object and _is_ready(faces[0], size)
    return None if ready else partial(read_crop, size=size)


def read_crops(pairs: Pairs, size: int, n_jobs: int | None = None) -> Array:
    if (read := crop_reader(pairs.faces, size)) is None:
        return pairs.faces.copy()
    return map_faces(pairs, read, key=("crop", size), n_jobs=n_jobs)


def align(image: Image.Image, eyes: Array, size: int) -> Array:
    """Cut out a face in KinFaceW's framing, given the (x, y) of its left and right eye."""
    left, right = eyes[:, 0] + 1j * eyes[:, 1]
    inside = ((eyes >= 0) & (eyes <= image.size)).all()
    if not inside or abs(right - left) < 2:
        raise FaceError(
            f"has {image.width} x {image.height} pixels, and cannot have eyes at {eyes.tolist()}"
        )
    side = (right - left) / _EYE_DISTANCE
    centre = (left + right) / 2 + 1j * side * (0.5 - _EYE_HEIGHT)
    return np.asarray(warp(image, centre, side / size, size))
