"""From a file, a PIL image or an array to the RGB picture that a viewer would show."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from .._pairs.pairs import is_file
from .._pairs.photos import THUMBNAIL_SIDE
from .._utils.typing import Array
from .decoding import FaceError, Shrinkage, decode, upright

MIN_SIDE = 8
IMAGE_SUFFIXES = frozenset(
    {
        *(".jpg", ".jpeg", ".jpe", ".jfif", ".pjpeg", ".mpo", ".jp2", ".png", ".gif", ".webp"),
        *(".heic", ".heif", ".hif", ".avif", ".bmp", ".tif", ".tiff", ".pgm", ".ppm"),
    }
)

# ITU-R 601 in 16 bits. With 8-bit pixels, every sum is exact in single precision.
_LUMA = np.array([19595, 38470, 7471], dtype=np.float32) / 2**16
# A large JPEG is first decoded to no less than this side, which serves most faces. A smaller one is
# quick to decode again, and so is halved from this side on.
_FIRST_VIEW = 960
# From this side on, smoothing a picture takes as long as searching it. So it is picked from a view
# that is smooth already, because it may be coarser by this factor.
_LARGE_SIDE, _COARSER = 1400, 1.5
_THUMBNAIL_SOURCE = 4 * THUMBNAIL_SIDE


def to_uint8(array: Array) -> Array:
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
    return Image.fromarray(to_uint8(array))


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow's conversion clips these modes at 255.
        array = np.asarray(image)
        wide = image.mode == "I" and 255 < array.max() < 2**16 and array.min() >= 0
        image = _from_array(array.astype(np.uint16) if wide else array)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _read(face: Any, shrinkage: Shrinkage = lambda _: 1) -> tuple[Image.Image, int]:
    try:
        if is_file(face) or isinstance(face, bytes):
            image, shrink = decode(face, shrinkage)
        else:
            image, shrink = upright(face) if isinstance(face, Image.Image) else _from_array(face), 1
        image = _as_rgb(image)
    except FaceError, MemoryError:
        raise
    except Exception as error:  # A decoder that meets damaged bytes can fail in any way.
        raise FaceError(f"cannot be read: {getattr(error, 'strerror', None) or error}") from None
    if min(image.size) < MIN_SIDE:
        raise FaceError(
            f"has the shape {(image.height, image.width)}, below {MIN_SIDE} pixels a side"
        )
    return image, shrink


def read_image(face: Any) -> Image.Image:
    """Return an upright RGB image, or raise ``FaceError``."""
    return _read(face)[0]


def _first_shrinkage(longer_side: int) -> int:
    return max(longer_side // _FIRST_VIEW, 2 if longer_side >= _FIRST_VIEW else 1)


class Photo:
    """An image that is decoded and handled no more finely than its uses need.

    With ``in_full``, every view has all of the pixels.

    Attributes
    ----------
    image : PIL.Image.Image
        The first view, which is all of the pixels unless the source is a large JPEG.
    size : tuple of int
        The width and height at full resolution, to within one pixel of the first view.
    """

    def __init__(self, source: Any, *, in_full: bool = False) -> None:
        self.image, self._shrink = _read(source) if in_full else _read(source, _first_shrinkage)
        self.size = (self.image.width * self._shrink, self.image.height * self._shrink)
        self._source, self._in_full = source, in_full
        self._views = {self._shrink: self.image}
        self._scaled: dict[int, Array] = {}

    def scaled(self, side: int) -> Array:
        """Return the pixels of the whole photo, with its longer side at this length."""
        if side not in self._scaled:
            step = max(self.size) / side
            size = [max(1, round(extent / step)) for extent in self.size]
            if side < _LARGE_SIDE:
                view = self.view(step)[0].resize(size, Image.Resampling.BILINEAR)
            else:
                view = self.view(_COARSER * step)[0].resize(size, Image.Resampling.NEAREST)
            self._scaled = {side: np.asarray(view)}
        return self._scaled[side]

    @cached_property
    def thumbnail(self) -> Image.Image:
        """The whole photo in a small square, the same from whichever view it is made."""
        view, shrink = self.view(min(self.size) / _THUMBNAIL_SOURCE)
        whole = (0, 0, self.size[0] / shrink, self.size[1] / shrink)
        return view.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BILINEAR, whole)

    def view(self, step: float) -> tuple[Image.Image, int]:
        """Return a view with a pixel for every ``step`` of the photo's, and its shrinkage."""
        shrink = 1 if self._in_full else 2 ** int(math.log2(max(step, 1)))
        return self._shrunk(shrink), shrink

    def _shrunk(self, shrink: int) -> Image.Image:
        if shrink in self._views:
            return self._views[shrink]
        if shrink > self._shrink:
            self._views[shrink] = self._shrunk(shrink // 2).reduce(2)
        else:
            self._views[shrink] = _read(self._source, lambda _: shrink)[0]
        return self._views[shrink]


def resized(image: Image.Image, size: int) -> Array:
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC))


def to_grey(images: Array) -> Array:
    """Return the grey levels that Pillow gives a stack of RGB images, as float32."""
    grey = images.reshape(len(images), -1, 3).astype(np.float32) @ _LUMA
    grey += 0.5
    return np.floor(grey, out=grey).reshape(images.shape[:3])
