"""Decoding image files as forgivingly as a viewer does, without changing Pillow's settings."""

import io
import os
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import IO, Any

from PIL import ExifTags, Image

MAX_PIXELS = 500_000_000

# Maps a picture's longer side to the largest factor by which it may be shrunk.
Shrinkage = Callable[[int], int]

_Turn = Image.Transpose
_UPRIGHT = {
    2: _Turn.FLIP_LEFT_RIGHT,
    3: _Turn.ROTATE_180,
    4: _Turn.FLIP_TOP_BOTTOM,
    5: _Turn.TRANSPOSE,
    6: _Turn.ROTATE_270,
    7: _Turn.TRANSVERSE,
    8: _Turn.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)
_SHRINKING_FORMATS = ("JPEG", "MPO")
_SIGNATURE_BYTES = 16
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_PNG_START = b"\x89PNG\r\n\x1a\n"


class FaceError(ValueError):
    """One face cannot be used. The message goes on from the face's name: "... is empty"."""


@cache
def _register_all_formats() -> None:
    from pillow_heif import register_heif_opener

    Image.init()
    register_heif_opener()


def _open(file: IO[bytes]) -> Image.Image:
    """Like ``Image.open``, without its limit on pixels, which lies below what phones take."""
    signature = file.read(_SIGNATURE_BYTES)
    for register in (Image.preinit, _register_all_formats):
        register()
        for reader, accepts in list(Image.OPEN.values()):
            with suppress(SyntaxError, IndexError, TypeError, struct.error):
                if accepts and accepts(signature) is True:
                    file.seek(0)
                    return reader(file, "")
    return Image.open(file)


def _orientation(image: Image.Image) -> Any:
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, struct.error):
        return None


def upright(image: Image.Image) -> Image.Image:
    """Load the pixels, and turn them as the EXIF tag says. No other tag is touched."""
    if image.width * image.height > MAX_PIXELS:
        raise FaceError(
            f"has {image.width} x {image.height} pixels, above the limit of "
            f"{MAX_PIXELS // 10**6} megapixels"
        )
    image.load()
    turn = _UPRIGHT.get(_orientation(image))
    return image if turn is None else image.transpose(turn)


def _decode(file: IO[bytes], shrinkage: Shrinkage) -> tuple[Image.Image, int]:
    image, shrink = _open(file), 1
    if (n_pixels := image.width * image.height) > MAX_PIXELS:
        return upright(image), shrink
    if image.format in _SHRINKING_FORMATS and (most := shrinkage(max(image.size))) > 1:
        width = image.width
        image.draft(None, (max(1, width // most), max(1, image.height // most)))
        shrink = round(width / image.width)
    if image.format == "TIFF" and n_pixels > (Image.MAX_IMAGE_PIXELS or MAX_PIXELS):
        # This reader applies Pillow's limit again, unless the memory is there already.
        size = image.size[::-1] if _orientation(image) in _SIDEWAYS else image.size
        image.im = Image.new(image.mode, size).im
    return upright(image), shrink


def _without_text(png: bytes) -> bytes:
    """Drop a PNG's compressed text, of which Pillow refuses more than a megabyte."""
    kept, start = [_PNG_START], len(_PNG_START)
    while start < len(png):
        end = start + 12 + int.from_bytes(png[start : start + 4])  # Length, type, data, checksum.
        if png[start + 4 : start + 8] not in (b"iTXt", b"zTXt"):
            kept.append(png[start:end])
        start = end
    return b"".join(kept)


def decode(source: Any, shrinkage: Shrinkage) -> tuple[Image.Image, int]:
    """Return the upright picture in a file or in bytes, and by what factor it was shrunk.

    A JPEG is decoded at a half, a quarter or an eighth, as far as ``shrinkage`` allows.
    """
    with io.BytesIO(source) if isinstance(source, bytes) else open(os.fspath(source), "rb") as file:
        try:
            return _decode(file, shrinkage)
        except FaceError:
            raise
        except (OSError, ValueError):
            file.seek(0)
            start = file.read(len(_PNG_START))
            if start == _PNG_START:
                return _decode(io.BytesIO(_without_text(start + file.read())), shrinkage)
            if start.startswith(_JPEG_START):
                # Only the end marker is missing if the pixels do not depend on what follows.
                content = start + file.read()
                first, second = (
                    _decode(io.BytesIO(content + filler + _JPEG_END), shrinkage)
                    for filler in (b"", b"\xaa" * 64)
                )
                if first[0].tobytes() == second[0].tobytes():
                    return first
            raise
