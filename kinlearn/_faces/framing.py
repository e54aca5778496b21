"""A face's geometry: where a crop has its landmarks, and cutting any photo to that.

Points are complex numbers, ``x + iy`` in pixels from the top left corner, so that turning and
scaling are one multiplication. Landmarks are the two eyes, and may go on to the tip of the nose
and the two corners of the mouth, with the viewer's left first.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator

from .._utils.typing import Array
from .images import Photo

# Each template gives the landmarks as shares of the side.
TEMPLATES = {
    # The eyes are where KinFaceW has them. The rest follows YuNet's mean on KinFaceW-II.
    "kinfacew": np.array([18.25 + 21j, 45.75 + 21j, 32 + 38.1j, 20.5 + 50.3j, 43.5 + 50.3j]) / 64,
    # The convention of face recognition networks, which is published by the pixels' centres.
    "arcface": (
        np.array([38.2946, 73.5318, 56.0252, 41.5493, 70.7299])
        + np.array([51.6963, 51.5014, 71.7366, 92.3655, 92.2041]) * 1j
        + (0.5 + 0.5j)
    )
    / 112,
}


class Framing(NamedTuple):
    """The side of a square crop in pixels, and the name of its template."""

    size: int
    template: str


KINFACEW = Framing(64, "kinfacew")
ARCFACE = Framing(112, "arcface")
FRAMINGS = {framing.template: framing for framing in (KINFACEW, ARCFACE)}
MAX_SIZE = 1024
# However a square is turned, it reads no further than this many sides and pixels from its centre.
_HALF_DIAGONAL, _FILTER_REACH = 0.75, 4


def framing_for(steps: Sequence[BaseEstimator]) -> Framing:
    """Return the one framing that serves all these steps, by what each states that it needs."""
    wanted = [getattr(step, "input_framing", KINFACEW) for step in steps]
    # A face network depends on its template, and other steps only need the same one each time.
    is_arcface = any(framing.template == ARCFACE.template for framing in wanted)
    return (ARCFACE if is_arcface else KINFACEW)._replace(size=max(f.size for f in wanted))


def warp(
    image: Image.Image, centre: complex, step: complex, size: int, *, rough: bool = False
) -> Image.Image:
    """Cut a square around ``centre``, in which one pixel to the right is ``step`` in the image.

    A ``rough`` cut is quicker, and serves a detector where the step is under two pixels.
    """
    resample = Image.Resampling.BILINEAR if rough else Image.Resampling.BICUBIC
    reach = abs(step) * size * _HALF_DIAGONAL + _FILTER_REACH
    box = np.array([centre.real, centre.imag] * 2) + reach * np.array([-1, -1, 1, 1])
    left, top, right, bottom = np.clip(box, 0, image.size * 2).astype(int).tolist()
    # An affine transform samples without smoothing, so shrink the neighbourhood first.
    shrink = 1.0 if rough else max(1.0, abs(step))
    width, height = (max(1, round(extent / shrink)) for extent in (right - left, bottom - top))
    part = image.crop((left, top, right, bottom)).resize((width, height), resample)
    corner = centre - step * size / 2 * (1 + 1j) - complex(left, top)
    across, down = width / (right - left), height / (bottom - top)
    overhang = max(0, *-box[:2], *(box[2:] - image.size))
    margin = min(math.ceil(overhang * max(across, down)), size)
    matrix = (
        *(across * step.real, -across * step.imag, across * corner.real + margin),
        *(down * step.imag, down * step.real, down * corner.imag + margin),
    )
    if margin:  # The outermost pixels are repeated.
        pixels = np.asarray(part)
        sides = [(margin, margin), (margin, margin), (0, 0)][: pixels.ndim]
        part = Image.fromarray(np.pad(pixels, sides, mode="edge"))
    return part.transform((size, size), Image.Transform.AFFINE, matrix, resample)


def cut(photo: Photo, centre: complex, side: complex, size: int, *, rough: bool = False) -> Array:
    """Return ``size`` x ``size`` pixels of the square whose top edge is the vector ``side``."""
    view, shrink = photo.view(abs(side) / size)
    return np.asarray(warp(view, centre / shrink, side / size / shrink, size, rough=rough))


def locate(landmarks: Array, template: str) -> tuple[complex, complex]:
    """Return the centre and top edge of the square that best puts landmarks on a template."""
    target = TEMPLATES[template][: len(landmarks)]
    centred = target - target.mean()
    side = np.vdot(centred, landmarks) / np.vdot(centred, centred)
    return complex(landmarks.mean() + side * (0.5 + 0.5j - target.mean())), complex(side)


def align(photo: Photo, landmarks: Array, framing: Framing) -> Array:
    """Return the face with these landmarks in a framing."""
    return cut(photo, *locate(landmarks, framing.template), framing.size)


def is_inside(points: Array, size: tuple[int, int]) -> bool:
    x, y = np.real(points), np.imag(points)
    return bool(np.all((x >= 0) & (x <= size[0]) & (y >= 0) & (y <= size[1])))
