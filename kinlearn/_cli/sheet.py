"""A picture of the crops that a command used."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from .._utils.arrays import count_parts
from .._utils.files import OUR_PICTURE, atomic_write, check_output
from .._utils.typing import Array
from .console import printable

MAX_FACES = 1000
_SIDE, _GAP, _LINE, _COLUMNS = 144, 12, 17, 6


def check_sheet(path: str | None, inputs: Sequence[str]) -> None:
    if path is not None:
        check_output(path, inputs, (".png", ".jpg", ".jpeg"))


def _shortened(text: str, font: ImageFont.FreeTypeFont | ImageFont.ImageFont) -> str:
    """Keep the end of a name, which tells the photo and the face."""
    text = printable(text)[-_SIDE:]
    while font.getlength(text) > _SIDE:
        text = f"...{text[4:]}"
    return text


def write_sheet(path: str, faces: Sequence[tuple[Array, str, str]]) -> None:
    """Write crops in rows, each above a heading and its name."""
    n_columns, font = min(len(faces), _COLUMNS), ImageFont.load_default(13)
    width, height = _SIDE + _GAP, _SIDE + 2 * _LINE + _GAP
    n_rows = count_parts(len(faces), n_columns)
    sheet = Image.new("RGB", (_GAP + n_columns * width, _GAP + n_rows * height), "white")
    draw = ImageDraw.Draw(sheet)
    for i, (crop, *lines) in enumerate(faces):
        left, top = _GAP + i % n_columns * width, _GAP + i // n_columns * height
        sheet.paste(Image.fromarray(crop).resize((_SIDE, _SIDE)), (left, top))
        for row, (line, colour) in enumerate(zip(lines, ("black", "dimgrey"), strict=True)):
            draw.text((left, top + _SIDE + 2 + row * _LINE), _shortened(line, font), colour, font)
    mark = PngImagePlugin.PngInfo()
    mark.add_text("comment", OUR_PICTURE)
    kind = "JPEG" if Path(path).suffix.lower() in (".jpg", ".jpeg") else "PNG"
    with atomic_write(path) as scratch:
        sheet.save(scratch, kind, pnginfo=mark, comment=OUR_PICTURE, quality=92)
