"""Finding faces of any size and turn with YuNet.

A pass over the photo proposes faces. Each is then looked at again, upright and at one size, so
that its landmarks do not depend on the photo around it.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from .._networks import yunet
from .._networks.files import NetworkFile
from .._utils.typing import Array
from .framing import cut, is_inside, locate
from .images import Photo

# A second face this wide, relative to the largest, could be the one that was meant.
SIMILAR_SIZE = 0.6

# YuNet's scores: for a second look, and for a face that need not be turned.
_PROPOSED, _CLEAR = 0.4, 0.88
# In a second look, seven in eight upright faces score this, and one in a thousand turned ones.
_SURELY_UPRIGHT = 0.91
# The score of a face. Every further turn is a further chance to see one in a cup, so it takes more.
_ACCEPTED_UPRIGHT, _ACCEPTED_TURNED = 0.65, 0.85
# Most photos are the right way up, so a turned face must score higher by this much.
_UPRIGHT_PRIOR = 0.01
# The longer side of the photo in each kind of pass. A crop needs a margin around it.
_CROP_PASS, _FIRST_PASS, _WIDE_PASS, _FINEST_PASS = 96, 256, 640, 4480
# YuNet finds faces from about 20 pixels, so this scale reaches those of 30.
_FINEST_SCALE = 0.7
_CROP_MARGIN = 16
_LARGEST_CROP = 256
# One pass covers faces of several sizes, so the next is finer by a factor between these.
_SCALE_STEP, _WORTH_A_PASS = 3, 1.25
# Below this width in a pass, other faces of the same size may have been missed.
_SURE_WIDTH = 20
# The side of a second look, in pixels and in widths of the face.
_PATCH, _PATCH_WIDTHS = 128, 2.0
# A face in it that is this many times larger or smaller than expected is another one.
_OTHER_SIZE = 2
_GRAIN_RADIUS = 0.3
# The side of the "arcface" square in widths of YuNet's box.
_FRAME_WIDTHS = 1.37
# A face's width and that of its box are seldom further apart than this factor.
_BOX_ERROR = 0.8
# Faces that are turned by up to 20 degrees show half of it in that line, and less in the eyes.
_TILT_SEEN = 0.5
# A smaller correction than this is as likely to be noise.
_TILT_NOISE = np.radians(3)
# The face in a photographic negative scores higher by this much once its tones are reversed.
_BETTER_REVERSED = 0.01
_MIRRORED = [1, 0, 2, 4, 3]
_QUARTERS = (0, 1, 3, 2)


class Face(NamedTuple):
    """A face in a photo. ``across`` is the vector from its left edge to its right one."""

    score: float
    centre: complex
    across: complex
    landmarks: Array

    @property
    def width(self) -> float:
        return abs(self.across)


def _with_full_tilt(landmarks: Array) -> Array:
    """Turn landmarks to the tilt that the line from the eyes to the mouth points to."""
    downwards = landmarks[3:].mean() - landmarks[:2].mean()
    missing = np.angle(downwards / 1j) / _TILT_SEEN - np.angle(locate(landmarks, "arcface")[1])
    missing -= np.clip(missing, -_TILT_NOISE, _TILT_NOISE)
    return landmarks.mean() + (landmarks - landmarks.mean()) * np.exp(1j * missing)


def _placed(found: yunet.Detection, origin: complex, step: complex) -> Face:
    """Move a detection from a view, in which one pixel to the right is ``step``, to the photo."""
    width = min(found.extent.real, found.extent.imag)
    landmarks = origin + step * _with_full_tilt(found.landmarks)
    return Face(found.score, origin + step * found.centre, step * width, landmarks)


def _one_pass(network: NetworkFile, photo: Photo, side: int, quarters: int) -> list[Face]:
    """Propose faces in the photo, scaled to ``side`` and turned anticlockwise by quarters."""
    step = max(photo.size) / side
    pixels = np.rot90(photo.scaled(side), quarters)
    if side == _CROP_PASS:
        pixels = np.pad(pixels, [(_CROP_MARGIN, _CROP_MARGIN)] * 2 + [(0, 0)])
    turned = step * 1j**quarters
    origin = (complex(*photo.size) - turned * complex(*pixels.shape[1::-1])) / 2
    faces = [_placed(found, origin, turned) for found in yunet.detect(network, pixels, _PROPOSED)]
    return [face for face in faces if is_inside(np.array(face.centre), photo.size)]


def _central(network: NetworkFile, patch: Array) -> yunet.Detection | None:
    middle = _PATCH / 2 * (1 + 1j)
    width = _PATCH / _PATCH_WIDTHS
    for found in yunet.detect(network, patch, _PROPOSED, merge=True):
        is_of_that_size = 1 / _OTHER_SIZE < found.extent.real / width < _OTHER_SIZE
        if abs(found.centre - middle) < width / 2 and is_of_that_size:
            return found
    return None


def _quarters_of(face: Face) -> int:
    return round(np.angle(face.across) / (np.pi / 2)) % 4


def _plausibility(face: Face) -> float:
    return face.score + _UPRIGHT_PRIOR * (abs(np.angle(face.across)) < np.pi / 8)


def _is_accepted(face: Face) -> bool:
    return face.score >= (_ACCEPTED_TURNED if _quarters_of(face) else _ACCEPTED_UPRIGHT)


def _patch(photo: Photo, face: Face, centre: complex, side: complex) -> Array:
    """Cut out a second look. What makes a face doubtful is often grain, so that is smoothed."""
    patch = cut(photo, centre, side, _PATCH, rough=True)
    if face.score >= _CLEAR:
        return patch
    return np.asarray(Image.fromarray(patch).filter(ImageFilter.BoxBlur(_GRAIN_RADIUS)))


def _from_four_sides(network: NetworkFile, photo: Photo, face: Face) -> Iterator[Face]:
    centre, side = face.centre, _PATCH_WIDTHS * face.across
    patch = _patch(photo, face, centre, side)
    for quarters in _QUARTERS:
        if found := _central(network, np.rot90(patch, quarters)):
            turned = side * 1j**quarters
            yield _placed(found, centre - turned * (0.5 + 0.5j), turned / _PATCH)


def _best_turn(network: NetworkFile, photo: Photo, face: Face) -> Face | None:
    """Find a face's upright. YuNet also sees faces that are upside down, but less surely."""
    looks = []
    for look in _from_four_sides(network, photo, face):
        if look.score >= _SURELY_UPRIGHT:
            return look
        looks.append(look)
    if looks and max(look.score for look in looks) < _CLEAR:
        looks += _from_four_sides(network, photo, face._replace(across=face.across * 1j**0.5))
    return max(looks, key=_plausibility, default=None)


def _mirror_mean(direct: yunet.Detection, mirrored: yunet.Detection) -> yunet.Detection:
    return yunet.Detection(
        (direct.score + mirrored.score) / 2,
        (direct.centre + _PATCH - mirrored.centre.conjugate()) / 2,
        (direct.extent + mirrored.extent) / 2,
        (direct.landmarks + _PATCH - mirrored.landmarks[_MIRRORED].conjugate()) / 2,
    )


def _settled(network: NetworkFile, photo: Photo, face: Face, *, mirror: bool = True) -> Face | None:
    """Measure the landmarks again, on the levelled face and on its mirror image."""
    centre, frame = locate(face.landmarks, "arcface")
    if not (is_inside(np.array(centre), photo.size) and frame):
        return None
    # Landmarks understate the size of a face that is turned away, so the box sets a floor.
    side = _PATCH_WIDTHS * frame * max(1 / _FRAME_WIDTHS, _BOX_ERROR * face.width / abs(frame))
    patch = _patch(photo, face, centre, side)
    found = _central(network, patch)
    if found and mirror:
        mirrored = _central(network, patch[:, ::-1])
        found = mirrored and _mirror_mean(found, mirrored)
    return found and _placed(found, centre - side * (0.5 + 0.5j), side / _PATCH)


def _confirmed(network: NetworkFile, photo: Photo, face: Face) -> Face | None:
    upright = _best_turn(network, photo, face)
    # A tilt takes two looks to correct.
    nearly = upright and _settled(network, photo, upright, mirror=False)
    return nearly and _settled(network, photo, nearly)


def _sides(photo: Photo) -> list[int]:
    """Return the scales to search, likeliest first, down to faces that are too small to use."""
    longer = max(photo.size)
    if longer <= _LARGEST_CROP:
        return [_CROP_PASS, _FIRST_PASS]
    fine, side = [], min(round(longer * _FINEST_SCALE), _FINEST_PASS)
    while side > _WORTH_A_PASS * _WIDE_PASS:
        fine.append(side)
        side //= _SCALE_STEP
    return [_FIRST_PASS, _CROP_PASS, _WIDE_PASS, *reversed(fine)]


def _likeliest_turns(propose: Callable[[int], list[Face]]) -> Sequence[int]:
    """Order the turns by the best face that each shows, unless the photo is clearly upright."""

    def best(quarters: int) -> float:
        return max(map(_plausibility, propose(quarters)), default=0)

    is_clear = best(0) >= _CLEAR + _UPRIGHT_PRIOR
    return _QUARTERS if is_clear else sorted(_QUARTERS, key=best, reverse=True)


def _passes(
    network: NetworkFile, photo: Photo, found: list[Face]
) -> Iterator[tuple[int, int, list[Face]]]:
    """Yield the side, the turn and the proposals of each pass.

    Once faces are ``found``, only the pass at ``_FIRST_PASS`` pixels tries every turn.
    """
    for number, side in enumerate(_sides(photo)):
        propose = cache(partial(_one_pass, network, photo, side))
        for quarters in _QUARTERS if number else _likeliest_turns(propose):
            if side == _FIRST_PASS or not found or quarters in map(_quarters_of, found):
                yield side, quarters, propose(quarters)


def _coincide(a: Face, b: Face) -> bool:
    return abs(a.centre - b.centre) <= 0.5 * max(a.width, b.width)


def find_faces(network: NetworkFile, photo: Photo, *, every: bool) -> list[Face]:
    """Return the faces, largest first: ``every`` one, or the largest and any of similar size."""
    found: list[Face] = []
    rejected: list[Face] = []

    def is_wanted(face: Face) -> bool:
        largest = max((other.width for other in found), default=0)
        if not every and face.width < _BOX_ERROR * SIMILAR_SIZE * largest:
            return False
        return not any(_coincide(face, other) for other in found)

    def is_new(face: Face) -> bool:
        return not any(_coincide(face, other) and face.score <= other.score for other in rejected)

    for side, quarters, proposals in _passes(network, photo, found):
        for proposed in filter(is_new, filter(is_wanted, proposals)):
            # The faces of one photo are nearly always the same way up.
            is_plain = proposed.score >= _CLEAR and quarters in map(_quarters_of, found)
            face = (_settled if is_plain else _confirmed)(network, photo, proposed)
            if face and _is_accepted(face) and is_wanted(face):
                found.append(face)
            elif found:
                rejected.append(proposed)
        if not every and any(
            face.width * side / max(photo.size) >= _SURE_WIDTH and _quarters_of(face) == quarters
            for face in found
        ):
            break
    return sorted(found, key=lambda face: -face.width)


def is_negative(network: NetworkFile, photo: Photo, face: Face) -> bool:
    """Tell whether a face is clearly more of one with its tones reversed."""
    if face.score >= _SURELY_UPRIGHT:
        return False
    patch = _patch(photo, face, face.centre, _PATCH_WIDTHS * face.across)
    inverse = _central(network, ~patch)
    if inverse is None or inverse.score < _CLEAR:
        return False
    direct = _central(network, patch)
    return direct is None or inverse.score > direct.score + _BETTER_REVERSED


def hides_negative(network: NetworkFile, photo: Photo) -> bool:
    """Tell whether a photo without faces shows one with its tones reversed."""
    inverse = np.pad(~photo.scaled(_FIRST_PASS), [(_CROP_MARGIN, _CROP_MARGIN)] * 2 + [(0, 0)])
    return bool(yunet.detect(network, inverse, _CLEAR))


def find_in_crop(network: NetworkFile, photo: Photo) -> Face | None:
    """Return the face of an image that is known to be a crop, however doubtful it looks."""
    middle, width = complex(*photo.size) / 2, min(photo.size)
    doubtful = []
    for quarters in _QUARTERS:
        for proposed in _one_pass(network, photo, _CROP_PASS, quarters):
            if abs(proposed.centre - middle) < width / 3 and proposed.width > width / 3:
                is_plain = quarters == 0 and proposed.score >= _CLEAR
                if face := (_settled if is_plain else _confirmed)(network, photo, proposed):
                    return face
                doubtful.append(proposed)
    return max(doubtful, key=_plausibility, default=None)
