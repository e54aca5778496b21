"""Finding faces and their eyes with the frontal-face cascade that scikit-image bundles.

The cascade alone gives more false boxes than faces. So each box is looked at again, enlarged and
turned through several angles. A real face fires many windows there, and their mean gives its
position, size and tilt more exactly than any one window.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps, ImageStat

from .._utils.typing import Array
from .framing import warp

_WINDOW = 24
_PATCH, _FACE_IN_PATCH = 64, 36
_SEARCH_TILTS = (0, -20, 20)
_MIN_CONTRAST = 6
_MIN_VOTES = 45
# The eyes, from the centre of a window of width 1.
_EYES = np.array([-0.183 - 0.13j, 0.183 - 0.13j])


class Face(NamedTuple):
    """Points are complex numbers, ``x + iy`` in pixels, so that turning is multiplying."""

    centre: complex
    width: float
    tilt: float
    votes: int

    @property
    def eyes(self) -> Array:
        """The left and the right eye, as the viewer sees them."""
        return self.centre + self.width * np.exp(1j * self.tilt) * _EYES


@cache
def _cascade() -> Any:
    from skimage.data import lbp_frontal_face_cascade_filename
    from skimage.feature import Cascade

    return Cascade(lbp_frontal_face_cascade_filename())


def _windows(
    image: Image.Image, smallest: int, largest: int, growth: float, stride: float
) -> Array:
    """Return the centre and width of every window that fires, unmerged."""
    found = _cascade().detect_multi_scale(
        np.asarray(image),
        growth,
        stride,
        (smallest, smallest),
        (largest, largest),
        min_neighbor_number=1,
        intersection_score_threshold=2,
    )
    rows = [(complex(w["c"], w["r"]) + w["width"] / 2 * (1 + 1j), w["width"]) for w in found]
    return np.array(rows, dtype=complex).reshape(-1, 2)


def _look_closer(grey: Image.Image, face: Face, tilts: Sequence[float], *, mirror: bool) -> Face:
    votes = []
    for tilt in face.tilt + np.radians(tilts):
        step = face.width / _FACE_IN_PATCH * np.exp(1j * tilt)
        patch = warp(grey, face.centre, step, _PATCH)
        if ImageStat.Stat(ImageOps.crop(patch, _PATCH // 4)).stddev[0] < _MIN_CONTRAST:
            break  # The cascade ignores contrast, and sees faces in the noise of a wall.
        for flip in (False, True) if mirror else (False,):
            for place, size in _windows(ImageOps.mirror(patch) if flip else patch, 27, 52, 1.1, 1):
                offset = place - _PATCH / 2 * (1 + 1j)
                offset = -offset.conjugate() if flip else offset
                if abs(offset) < 0.25 * _FACE_IN_PATCH:
                    votes.append((face.centre + offset * step, size * abs(step), tilt))
    if not votes:
        return face._replace(votes=0)
    place, size, tilt = np.mean(votes, axis=0)
    return Face(complex(place), float(size.real), float(tilt.real), len(votes))


def _candidates(grey: Image.Image, side: int) -> Iterator[Face]:
    """Yield clusters of windows, from a coarse search of the upright and the tilted photo."""
    scale = min(side / max(grey.size), 2)
    small = grey.resize([max(_WINDOW + 1, round(scale * extent)) for extent in grey.size])
    found = []
    for degrees in _SEARCH_TILTS:
        turned = small.rotate(degrees, Image.Resampling.BILINEAR, expand=True)
        tilt = np.radians(degrees)
        for place, size in _windows(turned, _WINDOW, min(small.size), 1.15, 1.6):
            offset = (place - complex(*turned.size) / 2) * np.exp(1j * tilt) / scale
            centre = complex(*grey.size) / 2 + offset
            if 0 < centre.real < grey.width and 0 < centre.imag < grey.height:
                found.append((centre, size / scale, tilt))
    windows = np.array(found, dtype=complex).reshape(-1, 3)
    places, widths = windows[:, 0], windows[:, 1].real
    near = np.abs(places[:, None] - places) < 0.3 * widths[:, None]
    near &= np.abs(np.log(widths[:, None] / widths)) < 0.5
    left = np.ones(len(windows), dtype=bool)
    for i in np.argsort(-near.sum(axis=1), kind="stable"):
        if left[i]:
            place, size, tilt = windows[near[i] & left].mean(axis=0)
            yield Face(complex(place), float(size.real), float(tilt.real), int(near[i].sum()))
            left &= ~near[i]


def find_faces(image: Image.Image, side: int = 720) -> list[Face]:
    """Return the faces, largest first. None narrower than ``24 / side`` of the photo is found."""
    grey = image.convert("L")
    faces: list[Face] = []

    def is_new(face: Face) -> bool:
        return all(abs(face.centre - f.centre) > 0.5 * max(face.width, f.width) for f in faces)

    for face in filter(is_new, _candidates(grey, side)):
        if (face := _look_closer(grey, face, (0,), mirror=True)).votes < 2:
            continue
        if (face := _look_closer(grey, face, (-15, 0, 15), mirror=False)).votes < 3:
            continue
        face = _look_closer(grey, face, range(-20, 21, 10), mirror=True)
        if face.votes >= _MIN_VOTES and is_new(face):
            faces.append(face)
    return sorted(faces, key=lambda face: -face.width)


def face_fills(image: Image.Image) -> bool:
    """Tell, in a few milliseconds, whether one face spans more than half of the image."""
    grey, votes = image.convert("L"), 0
    for tilt in np.radians([0, -15, 15, -30, 30]):
        # The margin lets a window reach past the edge of a tight crop.
        step = max(grey.size) / 44 * np.exp(1j * tilt)
        patch = warp(grey, complex(*grey.size) / 2, step, _PATCH)
        votes += len(_windows(patch, _WINDOW, _PATCH - 2, 1.1, 1))
        if votes >= _MIN_VOTES // 3:
            return True
    return False
