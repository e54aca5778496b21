"""Scoring all faces of one set against all faces of another."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._core.base import PairTransformer
from .._core.pairs import Pairs, unpaired
from .._core.typing import Array
from .base import pair_scores

_PAIRS_AT_ONCE = 2**16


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


def score_matrix(estimator: Any, first: Array, second: Array) -> Array:
    """Return the decision function of every face in ``first`` with every face in ``second``."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    if isinstance(estimator, Pipeline):
        step = estimator[0]
        if len(estimator) == 1:
            return score_matrix(step, first, second)
        if isinstance(step, PairTransformer):
            first, second = (step.transform(unpaired(faces)).faces for faces in (first, second))
            return score_matrix(estimator[1:], first, second)
    if hasattr(estimator, "_decision_matrix"):
        return np.asarray(estimator._decision_matrix(first, second))
    return _score_listed(estimator, first, second)
