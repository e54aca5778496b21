"""Choosing hard non-kin pairs: strangers who match a parent's real child in some way."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.utils.extmath import randomized_svd

from .._pairs.pairs import Pairs
from .._utils.arrays import thinned
from .._utils.typing import Array
from ..datasets._data import KinshipData
from ..features import LBP

_MAX_PAIRS = 1000  # For each relation of each fold.
_COLOUR_GRID = 8
# Broad appearance is the few axes, among the main ones of colour and texture, that kin share most.
_MAIN_AXES, _FACES_PER_AXIS, _SHARED_AXES = 40, 20, 6


class Strangers(NamedTuple):
    """Some kin rows, and for each the face of another family that takes the child's place."""

    rows: Array
    faces: Array


def kin_groups(data: KinshipData, test: Array) -> list[Array]:
    """Return a test fold's kin rows by relation, thinned evenly where they are many."""
    kin = test[data.kin[test]]
    groups = (kin[data.relation[kin] == name] for name in np.unique(data.relation[kin]))
    return [thinned(rows, _MAX_PAIRS) for rows in groups]


def nearest_strangers(
    data: KinshipData, groups: Iterable[Array], gaps: Callable[[Array, Array], Array]
) -> Strangers:
    """Give each pair the child, of another family in its group, with the least of ``gaps``."""
    kept, strangers = [], []
    for rows in groups:
        parents, children = data.X.index[rows].T
        gap = gaps(parents, children)
        gap[data.family[parents, None] == data.family[children]] = np.inf
        found = np.isfinite(gap.min(axis=1))
        kept += rows[found].tolist()
        strangers += children[gap.argmin(axis=1)[found]].tolist()
    return Strangers(np.array(kept, dtype=np.intp), np.array(strangers, dtype=np.intp))


def _main_axes(features: Array) -> Array:
    """Return the faces' places on the leading principal axes, each with the same spread."""
    n_axes = int(np.clip(len(features) // _FACES_PER_AXIS, 1, _MAIN_AXES))
    return randomized_svd(features - features.mean(axis=0), n_axes, n_iter=3, random_state=0)[0]


def broad_appearance(crops: Pairs, rows: Array) -> Array:
    """Place the faces of these kin rows by what runs in families most. Other faces get zeros.

    It uses no pretrained network and no labels of any group.
    """
    pairs = crops[rows]
    n_faces, block = len(pairs.faces), pairs.faces.shape[1] // _COLOUR_GRID
    cells = pairs.faces.reshape(n_faces, _COLOUR_GRID, block, _COLOUR_GRID, block, 3)
    colours = cells.mean(axis=2, dtype=np.float32).mean(axis=3).reshape(n_faces, -1)
    main = np.hstack([_main_axes(colours), _main_axes(LBP().transform(pairs).faces)])
    shared = main[pairs.index[:, 0]].T @ main[pairs.index[:, 1]]
    strength, axes = np.linalg.eigh(shared + shared.T)
    weights = strength[-_SHARED_AXES:].clip(0)
    weighted = axes[:, -_SHARED_AXES:] * weights
    places = np.zeros((len(crops.faces), weighted.shape[1]))
    places[np.unique(crops.index[rows])] = main @ weighted
    return places


def look_alikes(data: KinshipData, crops: Pairs, groups: list[Array]) -> Strangers:
    """Choose the strangers who are nearest to each real child in broad appearance."""
    places = broad_appearance(crops, np.concatenate(groups))
    return nearest_strangers(data, groups, lambda _, child: cdist(places[child], places[child]))
