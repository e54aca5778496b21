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
# The closer looks at a box: their tilts in degrees, whether they mirror, and the votes to pass.
_LOOKS = (((0,), True, 2), ((-15, 0, 15), False, 3), ((-20, -10, 0, 10, 20), True, _MIN_VOTES))
# The widths of the windows in a patch, and how far from its middle they count, in face widths.
_PATCH_WINDOWS, _OFF_CENTRE = (27, 52), 0.25
# How windows grow from one scale to the next, and their stride, in a patch and in the whole photo.
_FINE_SEARCH, _COARSE_SEARCH = (1.1, 1), (1.15, 1.6)
# Windows are one box if they are this near, in widths, and in the logarithm of their width.
_SAME_PLACE, _SAME_SIZE = 0.3, 0.5
# An image that may be all face is shown at these tilts, and at this side within the patch.
_CROP_TILTS, _CROP_IN_PATCH = (0, -15, 15, -30, 30), 44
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
            view = ImageOps.mirror(patch) if flip else patch
            for place, size in _windows(view, *_PATCH_WINDOWS, *_FINE_SEARCH):
                offset = place - _PATCH / 2 * (1 + 1j)
                offset = -offset.conjugate() if flip else offset
                if abs(offset) < _OFF_CENTRE * _FACE_IN_PATCH:
                    votes.append((face.centre + offset * step, size * abs(step), tilt))
    if not votes:
        return face._replace(votes=0)
    place, size, tilt = np.mean(votes, axis=0)
    return Face(complex(place), float(size.real), float(tilt.real), len(votes))


def _confirmed(grey: Image.Image, face: Face) -> Face | None:
    for tilts, mirror, least_votes in _LOOKS:
        if (face := _look_closer(grey, face, tilts, mirror=mirror)).votes < least_votes:
            return None
    return face


def _candidates(grey: Image.Image, side: int) -> Iterator[Face]:
    """Yield clusters of windows, from a coarse search of the upright and the tilted photo."""
    scale = min(side / max(grey.size), 2)
    small = grey.resize([max(_WINDOW + 1, round(scale * extent)) for extent in grey.size])
    found = []
    for degrees in _SEARCH_TILTS:
        turned = small.rotate(degrees, Image.Resampling.BILINEAR, expand=True)
        tilt = np.radians(degrees)
        for place, size in _windows(turned, _WINDOW, min(small.size), *_COARSE_SEARCH):
            offset = (place - complex(*turned.size) / 2) * np.exp(1j * tilt) / scale
            centre = complex(*grey.size) / 2 + offset
            if 0 < centre.real < grey.width and 0 < centre.imag < grey.height:
                found.append((centre, size / scale, tilt))
    windows = np.array(found, dtype=complex).reshape(-1, 3)
    places, widths = windows[:, 0], windows[:, 1].real
    near = np.abs(places[:, None] - places) < _SAME_PLACE * widths[:, None]
    near &= np.abs(np.log(widths[:, None] / widths)) < _SAME_SIZE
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

    for box in filter(is_new, _candidates(grey, side)):
        if (face := _confirmed(grey, box)) and is_new(face):
            faces.append(face)
    return sorted(faces, key=lambda face: -face.width)


def face_fills(image: Image.Image) -> bool:
    """Tell, in a few milliseconds, whether one face spans more than half of the image."""
    grey, votes = image.convert("L"), 0
    for tilt in np.radians(_CROP_TILTS):
        # The margin lets a window reach past the edge of a tight crop.
        step = max(grey.size) / _CROP_IN_PATCH * np.exp(1j * tilt)
        patch = warp(grey, complex(*grey.size) / 2, step, _PATCH)
        votes += len(_windows(patch, _WINDOW, _PATCH - 2, *_FINE_SEARCH))
        if votes >= _MIN_VOTES // 3:
            return True
    return False
