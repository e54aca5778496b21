"""Finding the faces that are one picture: copied, linked or saved again."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from scipy.ndimage import gaussian_filter

from .._pairs.digests import digests
from .._pairs.families import chain, find_families
from .._pairs.pairs import Pairs, split_number
from .._pairs.validation import holds_images
from .._utils.arrays import blocks, components, lengths, thinned
from .._utils.typing import Array
from .decoding import attempt
from .face_map import map_faces
from .images import Photo

_SIDE = 32
# Two pictures are compared by the correlation of their coarse shapes, and then of their detail.
# Among FIW's faces, 44 pairs from two families pass the first test, and none both. A picture
# that was saved again is CERTAIN; one that was cut out again, a little apart, is only LIKELY.
_SAME_SHAPES = 0.95
LIKELY, CERTAIN = 0.7, 0.9
_DETAIL_SIGMA = 1.5
# A picture that matches more than this many shares a backdrop or a margin with them, perhaps
# nothing else. It is a copy only of those whose every pixel lies within a few grey levels.
_CROWD, _GREY_LEVELS = 3, 8
# Larger sets are cut into cells of at most this size, along random directions, several times.
_CELL, _ALL_AT_ONCE, _N_CUTTINGS = 512, 4096, 8
_BLOCK, _SAMPLED_NUMBERS = 4096, 64
# What is shorter than this is the rounding noise of a blank picture.
_BLANK = 1e-6


def _thumbnail(face: Any) -> Array:
    """Shrink a face's whole photo. One that cannot be read is blank, for a later step to report."""
    if isinstance(photo := attempt(Photo, split_number(face)[0]), str):
        return np.zeros((_SIDE, _SIDE), dtype=np.uint8)
    return np.asarray(photo.image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BOX))


def _unit_rows(pictures: Array) -> Array:
    rows = pictures.reshape(len(pictures), -1)
    return rows / np.maximum(lengths(rows), _BLANK)


def _mean_picture(rows: Array) -> Array:
    """All aligned faces correlate, so pictures are told apart by what is left without this.

    It is shrunk a little, or nothing would be left of a set that holds two copies alone.
    """
    return rows.sum(axis=0) / (len(rows) + 1)


def _shapes(thumbnails: Array) -> Array:
    half = _SIDE // 2
    small = thumbnails.reshape(-1, half, 2, half, 2).mean(axis=(2, 4), dtype=np.float32)
    rows = _unit_rows(small - small.mean(axis=(1, 2), keepdims=True))
    return _unit_rows(rows - _mean_picture(rows))


def _detail(thumbnails: Array) -> Array:
    pixels = thumbnails.astype(np.float32)
    return _unit_rows(pixels - gaussian_filter(pixels, (0, _DETAIL_SIGMA, _DETAIL_SIGMA)))


def _cells(shapes: Array, rows: Array, rng: np.random.RandomState) -> Iterator[Array]:
    """Halve the rows again and again. Two copies seldom fall on two sides of a cut."""
    if len(rows) <= _CELL:
        yield rows
        return
    first, second = shapes[rng.choice(rows, 2, replace=False)]
    for half in np.array_split(rows[np.argsort(shapes[rows] @ (first - second))], 2):
        yield from _cells(shapes, half, rng)


def _same_shapes(shapes: Array) -> Array:
    everything, rng = np.arange(len(shapes)), np.random.RandomState(0)
    cells = [everything]
    if len(shapes) > _ALL_AT_ONCE:
        cells = [cell for _ in range(_N_CUTTINGS) for cell in _cells(shapes, everything, rng)]
    found = []
    for rows in cells:
        part = shapes[rows]
        likeness = part @ part.T
        np.fill_diagonal(likeness, 0)
        # The nearest few of each picture suffice to link a group, and bound the work.
        matched = np.flatnonzero(likeness.max(axis=1) > _SAME_SHAPES)
        nearest = np.argsort(-likeness[matched], axis=1)[:, : _CROWD + 1]
        row, place = np.nonzero(likeness[matched[:, None], nearest] > _SAME_SHAPES)
        found.append(rows[np.column_stack([matched[row], nearest[row, place]])])
    return np.unique(np.sort(np.vstack(found)), axis=0)


def _near_copies(thumbnails: Array, sureness: float) -> Array:
    candidates = _same_shapes(_shapes(thumbnails))
    if not len(candidates):
        return candidates
    mean = _mean_picture(_detail(thinned(thumbnails, _BLOCK)))
    in_crowd: Any = (np.bincount(candidates.ravel()) > _CROWD)[candidates].any(axis=1)
    confirmed = []
    for rows in blocks(len(candidates), _BLOCK):
        first, second = thumbnails[candidates[rows].T]
        ours, theirs = (_unit_rows(_detail(side) - mean) for side in (first, second))
        close = np.abs(first.astype(np.int16) - second).max(axis=(1, 2)) <= _GREY_LEVELS
        alike = (ours * theirs).sum(axis=1) > sureness
        confirmed.append(alike & (close | ~in_crowd[rows]))
    return candidates[np.concatenate(confirmed)]


def _exact_copies(faces: Array) -> tuple[Array, Array]:
    """Return the pairs of equal faces, and one row for each distinct face.

    A constant face stands for one that is missing, and is left out of both.
    """
    flat = faces.reshape(len(faces), -1)
    rows = np.flatnonzero(flat.max(axis=1) != flat.min(axis=1))
    # Only faces that agree in a few of their numbers need to be hashed.
    sums = thinned(flat.T, _SAMPLED_NUMBERS).sum(axis=0, dtype=float)[rows]
    _, code, counts = np.unique(sums, return_inverse=True, return_counts=True)
    suspects = rows[counts[code] > 1]
    if not len(suspects):
        return np.empty((0, 2), dtype=np.intp), rows
    edges = chain(suspects, [digests(faces[i : i + 1])[0] for i in suspects])
    edges = edges[edges[:, 0] != edges[:, 1]]
    return edges[:, ::-1], np.setdiff1d(rows, edges[:, 0])


def _prints(pairs: Pairs) -> Array:
    """Return what faces are compared by: a thumbnail of an image, or a vector as it is."""
    return map_faces(pairs, _thumbnail, key="thumbnail") if holds_images(pairs) else pairs.faces


def find_copies(*sets: Pairs, sureness: float = CERTAIN) -> Array:
    """Return pairs of faces that are one picture, numbered through all the sets in turn.

    Vectors count where they are equal. The cost grows little faster than the number of faces.
    """
    prints = [_prints(pairs) for pairs in sets]
    if len({faces.shape[1:] for faces in prints}) > 1:
        return np.empty((0, 2), dtype=np.intp)
    faces = np.concatenate(prints) if len(prints) > 1 else prints[0]
    copies, distinct = _exact_copies(faces)
    if holds_images(sets[0]) and len(distinct) > 1:
        copies = np.vstack([copies, distinct[_near_copies(faces[distinct], sureness)]])
    return copies


def families_with_copies(pairs: Pairs, kin: Array, groups: ArrayLike | None = None) -> Array:
    """Like ``find_families``, with families that share a picture counting as one."""
    return find_families(pairs, kin, groups, links=find_copies(pairs))


def distinct_rows(pairs: Pairs) -> Array:
    """Return the first row of each set of faces that are equal, or are one picture."""
    rows = np.arange(len(pairs.faces))
    links = np.vstack([find_copies(pairs), chain(rows, [*map(repr, digests(pairs.faces))])])
    picture = components(links, len(rows))
    return np.sort(np.unique(picture, return_index=True)[1])
