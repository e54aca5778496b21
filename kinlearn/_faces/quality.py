"""Numbers that describe a picture's condition, and say little of the face in it."""

import numpy as np
from PIL import Image

from .._utils.typing import Array
from .images import to_grey

_OCTAVES, _RIMS_PER_SIDE = 4, 8
# A face is too poor below this width in pixels, this spread of grey levels, or this share of that
# spread in its details when it is shrunk to the last side.
_LEAST_WIDTH, _LEAST_CONTRAST, _LEAST_DETAIL, _DETAIL_SIDE = 20, 4, 0.33, 32


def _middle(crops: Array) -> Array:
    """Leave out the rim, which may be background or padding."""
    rim = crops.shape[1] // _RIMS_PER_SIDE
    return crops[:, rim : crops.shape[1] - rim, rim : crops.shape[2] - rim]


def _details(grey: Array) -> list[Array]:
    """Return the differences across, down and diagonally within each square of four pixels."""
    across, down = np.diff(grey, axis=2), np.diff(grey, axis=1)
    return [across, down, np.diff(across, axis=1)]


def _halved(grey: Array) -> Array:
    even = grey[:, : grey.shape[1] // 2 * 2, : grey.shape[2] // 2 * 2]
    return (even[:, ::2, ::2] + even[:, 1::2, ::2] + even[:, ::2, 1::2] + even[:, 1::2, 1::2]) / 4


def picture_statistics(crops: Array) -> Array:
    """Return each crop's tone and colourfulness, and its detail by scale and direction."""
    crops = _middle(crops)
    grey, pixels = to_grey(crops), (1, 2)
    contrast = np.log(grey.std(axis=pixels) + 1)
    chroma = crops[:, ::2, ::2, ::2] - grey[:, ::2, ::2, None]
    columns = [contrast, grey.mean(axis=pixels) / 255, *np.log(chroma.std(axis=pixels) + 1).T]
    for _ in range(_OCTAVES):
        for detail in _details(grey):
            size, typical = np.abs(detail), np.sqrt(np.abs(detail)).mean(axis=pixels) ** 2
            strength = np.log(np.sqrt(np.square(size).mean(axis=pixels)) + 0.1)
            columns += [strength - contrast, strength - np.log(typical + 0.1)]
        grey = _halved(grey)
    return np.column_stack(columns).astype(np.float32)


def fault_of(crop: Array, width: int) -> str:
    """Say why a face of this width in its photo is too poor to judge, or return ""."""
    if width < _LEAST_WIDTH:
        return f"shows a face only {width} pixels wide, where {_LEAST_WIDTH} are needed to judge it"
    small = Image.fromarray(crop).convert("L").resize((_DETAIL_SIDE, _DETAIL_SIDE))
    grey = _middle(np.asarray(small, np.float32)[None])
    if grey.std() < _LEAST_CONTRAST:
        return "shows a face that is too dark or too faded to judge"
    across, down, _ = _details(grey)
    if np.hypot(across.std(), down.std()) < _LEAST_DETAIL * grey.std():
        return "shows a face that is too blurred to judge"
    return ""
