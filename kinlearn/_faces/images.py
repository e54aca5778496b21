"""From a file, a PIL image or an array to the RGB picture that a viewer would show."""

import threading
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from .._pairs.pairs import is_file
from .._utils.typing import Array

MAX_PIXELS = 500_000_000
MIN_SIDE = 8
IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif"})

# ITU-R 601 in 16 bits. With 8-bit pixels, every sum is exact in single precision.
_LUMA = np.array([19595, 38470, 7471], dtype=np.float32) / 2**16
_opening = threading.Lock()


class FaceError(ValueError):
    """One face cannot be used. The message goes on from the face's name: "... is empty"."""


def _open(path: Any) -> Image.Image:
    # Pillow's own limit is global and lies below what phones take, so ours replaces it
    # while the header is read.
    with _opening:
        pillow_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(path)
        finally:
            Image.MAX_IMAGE_PIXELS = pillow_limit


def _to_uint8(array: Array) -> Array:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind in "fb":
        top = 1
    elif array.dtype.kind in "iu":
        top = 65535 if array.dtype.kind == "u" and array.dtype.itemsize == 2 else 255
    else:
        raise FaceError(f"holds {array.dtype} values, not pixels")
    low, high = float(array.min()), float(array.max())
    if not -1e-5 <= low <= high <= top + 1e-5:
        raise FaceError(
            f"has {array.dtype} pixels in the range {low:.4g} to {high:.4g}; "
            "pass floats in 0-1 or integers in 0-255"
        )
    return np.rint(array * (255 / top)).astype(np.uint8)


def _from_array(face: Any) -> Image.Image:
    array = np.asarray(face)
    if array.ndim == 3 and array.shape[2] > 4 and array.shape[0] in {1, 3, 4}:
        array = np.moveaxis(array, 0, 2)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if array.ndim not in {2, 3} or array.shape[2:] not in {(), (3,), (4,)} or not array.size:
        raise FaceError(
            f"has the shape {np.shape(face)}, not (height, width) or (height, width, 3)"
        )
    return Image.fromarray(_to_uint8(array))


def _as_shown(image: Image.Image) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise FaceError(
            f"has {image.width} x {image.height} pixels, above the limit of "
            f"{MAX_PIXELS // 10**6} megapixels"
        )
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        # Pillow's conversion clips these modes at 255.
        array = np.asarray(image)
        wide = image.mode == "I" and 255 < array.max() < 2**16 and array.min() >= 0
        image = _from_array(array.astype(np.uint16) if wide else array)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def read_image(face: Any) -> Image.Image:
    """Return an upright RGB image, or raise ``FaceError``."""
    try:
        if is_file(face):
            with _open(face) as file:
                image = _as_shown(file)
        else:
            image = _as_shown(face if isinstance(face, Image.Image) else _from_array(face))
    except UnidentifiedImageError:
        raise FaceError("is empty or not an image") from None
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise FaceError(f"cannot be read: {getattr(error, 'strerror', None) or error}") from None
    if min(image.size) < MIN_SIDE:
        raise FaceError(
            f"has the shape {(image.height, image.width)}, below {MIN_SIDE} pixels a side"
        )
    return image


def resized(image: Image.Image, size: int) -> Array:
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC))


def to_grey(images: Array) -> Array:
    """Return the grey levels that Pillow gives a stack of RGB images, as float32."""
    grey = images.reshape(len(images), -1, 3).astype(np.float32) @ _LUMA
    grey += 0.5
    return np.floor(grey, out=grey).reshape(images.shape[:3])
