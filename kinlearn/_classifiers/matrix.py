"""Scoring all faces of one set against all faces of another."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.pipeline import Pipeline

from .._pairs.pairs import Pairs, unpaired
from .._pairs.pipelines import flat_steps
from .._pairs.steps import PairTransformer
from .._utils.typing import Array
from .base import PairScorer, Scorer, score_combinations


def _through(steps: list[Any], faces: Array | Pairs) -> Pairs:
    pairs = unpaired(faces)
    for step in steps:
        pairs = step.transform_quickly(pairs)
    return pairs


def split_steps(estimator: Any) -> tuple[list[Any], Any]:
    """Return the steps that map each face by itself, and what then scores the pairs."""
    *steps, last = flat_steps(estimator, whole=PairScorer)
    if all(isinstance(step, PairTransformer) for step in steps):
        return steps, last
    return [], estimator


def scorer_for(estimator: Any, first: Array | Pairs) -> Callable[[Array | Pairs], Array]:
    """Return a function that scores every face in ``first`` with every face that it is given.

    The work on ``first`` is done once, however many blocks of faces follow. Faces in single
    precision may be scored in single precision.
    """
    steps, last = split_steps(estimator)
    score: Scorer
    if isinstance(last, PairScorer):
        score = last.scorer(_through(steps, first))
    else:
        score = partial(score_combinations, last, _through(steps, first))
    return lambda second: score(_through(steps, second))


def up_to_scoring(estimator: Any, pairs: Pairs) -> tuple[Any, Pairs]:
    """Apply the steps that map each face by itself, and return what then scores, with its input."""
    steps, last = split_steps(estimator)
    for step in steps:
        pairs = step.transform(pairs)
    return last, pairs


def embed_faces(estimator: Any, pairs: Pairs) -> Array:
    """Return a vector for each face, from the space in which a fitted model compares them."""
    last, pairs = up_to_scoring(estimator, pairs)
    if not isinstance(last, PairScorer):
        name = type(last[-1] if isinstance(last, Pipeline) else last).__name__
        raise ValueError(
            f"This needs a model that ends in a classifier of kinlearn, not in {name}."
        )
    return last.embed(pairs)
