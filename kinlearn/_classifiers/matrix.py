"""Scoring all faces of one set against all faces of another."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .._pairs.pairs import Pairs, unpaired
from .._pairs.pipelines import flat_steps
from .._pairs.steps import PairTransformer
from .._utils.typing import Array
from .base import PairClassifier, Scorer, score_combinations


def scorer_for(estimator: Any, first: Array | Pairs) -> Callable[[Array | Pairs], Array]:
    """Return a function that scores every face in ``first`` with every face that it is given.

    The work on ``first`` is done once, however many blocks of faces follow. Faces in single
    precision may be scored in single precision.
    """
    *steps, last = flat_steps(estimator)
    if not all(isinstance(step, PairTransformer) for step in steps):
        steps, last = [], estimator

    def mapped(faces: Array | Pairs) -> Pairs:
        pairs = unpaired(faces)
        for step in steps:
            pairs = step.transform_quickly(pairs)
        return pairs

    score: Scorer
    if isinstance(last, PairClassifier):
        score = last.scorer(mapped(first))
    else:
        score = partial(score_combinations, last, mapped(first))
    return lambda second: score(mapped(second))
