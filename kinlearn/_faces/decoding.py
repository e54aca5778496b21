"""Decoding an image file to the picture that a viewer shows."""

import io
import os
import struct
import threading
from collections.abc import Callable
from functools import cache
from typing import IO

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin, TiffImagePlugin, UnidentifiedImageError

from .._utils.typing import PathLike

MAX_PIXELS = 500_000_000
# Pillow's own limits lie below the pixels that phones take, and the history that editors keep.
_LIMITS = {
    (Image, "MAX_IMAGE_PIXELS"): MAX_PIXELS,
    (PngImagePlugin, "MAX_TEXT_CHUNK"): PngImagePlugin.MAX_TEXT_MEMORY,
}
_TOO_LARGE = f"is above the limit of {MAX_PIXELS // 10**6} megapixels"

# Maps a picture's longer side to the largest factor by which it may be shrunk.
Shrinkage = Callable[[int], int]

_Tag, _Turn = ExifTags.Base, Image.Transpose
_UPRIGHT = {
    2: _Turn.FLIP_LEFT_RIGHT,
    3: _Turn.ROTATE_180,
    4: _Turn.FLIP_TOP_BOTTOM,
    5: _Turn.TRANSPOSE,
    6: _Turn.ROTATE_270,
    7: _Turn.TRANSVERSE,
    8: _Turn.ROTATE_90,
}
_SHRINKING_FORMATS = ("JPEG", "MPO")
# The bits of a TIFF's NewSubfileType, and a value of its PhotometricInterpretation.
_THUMBNAIL_OR_MASK, _WHITE_IS_ZERO = 0b101, 0


class FaceError(ValueError):
    """One face cannot be used. The message goes on from the face's name: "... is empty"."""


def attempt[Result](work: Callable[..., Result], *arguments: object) -> Result | str:
    """Do some work on one image, and return what is wrong with the image if that fails."""
    try:
        return work(*arguments)
    except FaceError as error:
        return str(error)
    except MemoryError:
        return "is too large for the memory"


class _RaisedLimits:
    """Pillow's limits are process-wide. The first reader raises them, and the last resets them."""

    def __init__(self) -> None:
        self._lock, self._n_readers = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_readers:
                self._before = {place: getattr(*place) for place in _LIMITS}
                for place, limit in self._before.items():
                    setattr(*place, None if limit is None else max(limit, _LIMITS[place]))
            self._n_readers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._n_readers -= 1
            if not self._n_readers:
                for place, limit in self._before.items():
                    setattr(*place, limit)


_raised_limits = _RaisedLimits()


@cache
def _register_heif() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener()


def _check_size(image: Image.Image) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise FaceError(_TOO_LARGE)


def _orientation(image: Image.Image) -> int:
    try:
        orientation = image.getexif().get(_Tag.Orientation)
    except SyntaxError, struct.error:
        return 1
    return orientation if orientation in _UPRIGHT else 1


def upright(image: Image.Image) -> Image.Image:
    """Load the pixels, and turn them as the EXIF tag says. No other tag is touched."""
    _check_size(image)
    image.load()
    turn = _UPRIGHT.get(_orientation(image))
    return image if turn is None else image.transpose(turn)


def _is_page(tiff: Image.Image, frame: int) -> bool:
    tiff.seek(frame)
    return not tiff.getexif().get(_Tag.NewSubfileType, 0) & _THUMBNAIL_OR_MASK


def _only_page(tiff: TiffImagePlugin.TiffImageFile) -> Image.Image:
    """Return a TIFF's one picture, which may lie after or under its thumbnail."""
    pages = [n for n in range(tiff.n_frames) if _is_page(tiff, n)]
    if len(pages) > 1:
        raise FaceError(f"has {len(pages)} pages: save each as a file of its own")
    tiff.seek(pages[0] if pages else 0)
    if pages or not (_Tag.SubIFDs in tiff.tag_v2 or _Tag.DNGVersion in tiff.tag_v2):
        return tiff
    try:
        return max(tiff.get_child_images(), key=lambda child: child.width)
    except OSError, SyntaxError, ValueError:
        raise FaceError("holds a thumbnail and a camera's raw data: export it as JPEG") from None


def _from_tiff(tiff: TiffImagePlugin.TiffImageFile) -> Image.Image:
    page = _only_page(tiff)
    is_inverse = page.getexif().get(_Tag.PhotometricInterpretation) == _WHITE_IS_ZERO
    image = upright(page)
    if is_inverse and image.mode.startswith(("I;16", "F")):  # Pillow inverts up to 8 bits.
        return Image.fromarray((1 if image.mode == "F" else 2**16 - 1) - np.asarray(image))
    return image


def _open(file: IO[bytes]) -> Image.Image:
    _register_heif()
    try:
        return Image.open(file)
    except Image.DecompressionBombError, Image.DecompressionBombWarning:
        raise FaceError(_TOO_LARGE) from None
    except UnidentifiedImageError:
        file.seek(0)
        if file.read(4) == b"%PDF":
            raise FaceError("is a PDF: export its pages as JPEG or PNG") from None
        raise FaceError("is empty, or is not an image of a kind that can be read") from None


def decode(source: PathLike | bytes, shrinkage: Shrinkage) -> tuple[Image.Image, int]:
    """Return the upright picture in a file or in bytes, and by what factor it was shrunk.

    A JPEG is decoded at a half, a quarter or an eighth, as far as ``shrinkage`` allows.
    """
    with (
        io.BytesIO(source) if isinstance(source, bytes) else open(os.fspath(source), "rb") as file,
        _raised_limits,
    ):
        image = _open(file)
        _check_size(image)
        if isinstance(image, TiffImagePlugin.TiffImageFile):
            return _from_tiff(image), 1
        width, height = image.size
        if image.format in _SHRINKING_FORMATS and (most := shrinkage(max(image.size))) > 1:
            image.draft(None, (max(1, width // most), max(1, height // most)))
        shrink = round(width / image.width)
        return upright(image), shrink


def read_metadata(path: PathLike) -> tuple[bytes, int]:
    """Return a file's XMP, and the EXIF orientation in which its pixels are stored."""
    with open(path, "rb") as file, _raised_limits:
        image = _open(file)
        # The HEIF reader turns the picture itself, and keeps the tag under this name.
        orientation = image.info.get("original_orientation") or _orientation(image)
        return bytes(image.info.get("xmp") or b""), orientation
