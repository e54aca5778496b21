"""Telling which faces are from one photograph.

A face's *origin* is a row of numbers: a thumbnail of its whole photo, as a vector of length 1, and
then its own place in that photo. Two origins can be compared by themselves, and a copy of a file
that was scaled or saved again has nearly the same thumbnail. An origin of zeros is unknown.
"""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from xxhash import xxh3_64_intdigest

from .._utils.arrays import blocks, components, dot_products, sides_of, unit_length
from .._utils.typing import Array

THUMBNAIL_SIDE = 16
ORIGIN_SIZE = THUMBNAIL_SIDE**2 + 2
# The thumbnails of one photo correlate at least this much.
_SAME_PICTURE = 0.998
# Faces that are nearer than this share of the photo's side stand at one place.
_SAME_PLACE = 0.01
_CORRELATIONS_AT_ONCE = 2**22


def origin_in(thumbnail: Image.Image, x: float, y: float) -> Array:
    """Return the origin of a face whose centre lies at these shares of the photo's sides."""
    grey = np.asarray(thumbnail.convert("L"), float).reshape(1, -1)
    return np.append(unit_length(grey - grey.mean()), [x, y]).astype(np.float32)


def labelled_origins(labels: ArrayLike) -> Array:
    """Return origins that stand for labels of photos: a random thumbnail, and no place."""
    names, photo = np.unique(np.asarray(labels).astype(str), return_inverse=True)
    generators = (np.random.default_rng(xxh3_64_intdigest(name.encode())) for name in names)
    thumbnails = unit_length(np.array([rng.normal(size=THUMBNAIL_SIDE**2) for rng in generators]))
    return np.pad(thumbnails, [(0, 0), (0, 2)], constant_values=np.nan).astype(np.float32)[photo]


def share_photo(first: Array, second: Array, index: Array | None) -> Array:
    """Tell which pairs of origins are two faces of one photo, laid out as by ``dot_products``.

    Faces at one place are one face, or are portraits against one backdrop.
    """
    same_picture = dot_products(first[:, :-2], second[:, :-2], index) > _SAME_PICTURE
    ours, theirs = sides_of(first[:, -2:] @ (1, 1j), second[:, -2:] @ (1, 1j), index)
    return same_picture & ~(np.abs(ours - theirs) < _SAME_PLACE)


def photo_labels(origins: Array) -> Array:
    """Give the faces of one photo one number. A face of unknown origin gets one of its own."""
    known = np.flatnonzero(origins[:, :-2].any(axis=1))
    pictures, picture = np.unique(origins[known, :-2], axis=0, return_inverse=True)
    links = [np.empty((0, 2), np.intp)]
    for rows in blocks(len(pictures), _CORRELATIONS_AT_ONCE // max(len(pictures), 1)):
        first, second = np.nonzero(pictures[rows] @ pictures.T > _SAME_PICTURE)
        links.append(np.column_stack([rows.start + first, second]))
    copies = components(np.vstack(links), len(pictures))
    labels = len(pictures) + np.arange(len(origins))
    labels[known] = copies[picture.ravel()]
    return labels
