"""The strangers against whom a model with ``look_alikes`` judges relatives."""

import numpy as np

from ..._pairs.families import in_order_of_use
from ..._scoring.templates import Templates
from ..._utils.typing import Array

# A stranger is one of this nearest share of the other families' faces.
_NEAREST_SHARE, _FEWEST_NEAREST = 0.1, 3
_DRAWN_STRANGERS, _MAX_KIN_PAIRS = 10_000, 2000


def _near(places: Array, kin_pairs: Array, family: Array, rng: np.random.Generator) -> Array:
    """Pair each first face with strangers who lie near its relative."""
    candidates = in_order_of_use(kin_pairs.ravel())[0]  # So that ties are broken at random.
    ours, theirs = (places[rows].astype(np.float32) for rows in (kin_pairs[:, 1], candidates))
    distances = np.square(theirs).sum(axis=1) - 2 * ours @ theirs.T
    distances[family[kin_pairs[:, :1]] == family[candidates]] = np.inf
    n_nearest = min(len(candidates), max(_FEWEST_NEAREST, round(_NEAREST_SHARE * len(candidates))))
    nearest = np.sort(np.argpartition(distances, n_nearest - 1)[:, :n_nearest])
    chosen = rng.permuted(nearest, axis=1)[:, : _DRAWN_STRANGERS // len(kin_pairs)]
    rows, columns = np.nonzero(np.isfinite(np.take_along_axis(distances, chosen, 1)))
    return np.column_stack([kin_pairs[rows, 0], candidates[chosen[rows, columns]]])


def against_look_alikes(faces: Templates, kin_pairs: Array, family: Array) -> tuple[Array, Array]:
    """Return the kin pairs and then pairs of strangers, and which rows are kin.

    Each stranger takes the place of a relative whom it matches in ``appearance``, or in ``traits``.
    So the strangers differ in sex and age as the relatives do, and no guess from those can pay.
    """
    rng = np.random.default_rng(0)
    either_way = rng.permutation(np.vstack([kin_pairs, kin_pairs[:, ::-1]]))[:_MAX_KIN_PAIRS]
    views = (places for places in (faces.appearance, faces.traits) if places.size)
    index = np.vstack([kin_pairs, *(_near(places, either_way, family, rng) for places in views)])
    return index, np.arange(len(index)) < len(kin_pairs)
