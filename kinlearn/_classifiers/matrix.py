"""Scoring all faces of one set against all faces of another."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._pairs.pairs import Pairs
from .._pairs.steps import PairTransformer
from .._utils.typing import Array
from .base import pair_scores

_PAIRS_AT_ONCE = 2**16

Scorer = Callable[[Array], Array]


def join_faces(*groups: Array) -> Any:
    """Concatenate faces, without stacking images of different types or sizes."""
    layouts = {(g.shape[1:], g.dtype if g.ndim != 2 else None) for g in groups}
    return np.concatenate(groups) if len(layouts) == 1 else [f for g in groups for f in g]


def _score_listed(estimator: Any, first: Array, second: Array) -> Array:
    """List the combinations, which works for any pair classifier."""
    blocks = []
    step = max(1, _PAIRS_AT_ONCE // len(first))
    for start in range(0, len(second), step):
        part = second[start : start + step]
        index = np.indices((len(first), len(part))).reshape(2, -1).T + np.array([0, len(first)])
        scores = pair_scores(estimator, Pairs(join_faces(first, part), index))
        blocks.append(scores.reshape(len(first), len(part)))
    return np.hstack(blocks)


def scorer_for(estimator: Any, first: Array) -> Scorer:
    """Return a function that scores every face in ``first`` with every face that it is given.

    The work on ``first`` is done once, however many blocks of faces follow. Faces in single
    precision may be scored in single precision.
    """
    estimator = getattr(estimator, "best_estimator_", estimator)
    if isinstance(estimator, Pipeline):
        step = estimator[0]
        if len(estimator) == 1:
            return scorer_for(step, first)
        if isinstance(step, PairTransformer):
            rest = scorer_for(estimator[1:], step._map_quickly(first))
            return lambda second: rest(step._map_quickly(second))
    if hasattr(estimator, "_scorer_for"):
        return estimator._scorer_for(first)
    return partial(_score_listed, estimator, first)
