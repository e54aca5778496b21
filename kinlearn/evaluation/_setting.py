"""Stating how a model was trained, from what its estimators declare."""

from collections.abc import Iterable

from sklearn import config_context
from sklearn.base import BaseEstimator

from .._scoring.parts import ModelParts
from .._scoring.scorer import PairClassifier
from ..datasets._data import KinshipData

_LONGEST_DESCRIPTION = 100_000


def uses_outside_weights(estimator: BaseEstimator) -> bool:
    """Tell whether any part of a model says, by ``outside_weights``, that it was pretrained."""
    steps = ModelParts(estimator).estimators
    # A classifier that could take images has no backbone where features are extracted before it.
    if any(getattr(step, "role", None) == "extract" for step in steps):
        entries = ModelParts(estimator).entry_steps
        steps = [step for step in steps if step in entries or not isinstance(step, PairClassifier)]
    return any(getattr(step, "outside_weights", False) for step in steps)


def training_setting(estimator: BaseEstimator, *, on_images: bool) -> list[str]:
    """Name what the field asks a result to state, as far as the model declares it."""
    negatives = {
        part.negatives for part in ModelParts(estimator).estimators if hasattr(part, "negatives")
    }
    facts = []
    if negatives:
        listed = negatives == {"listed"}
        facts = ["restricted (listed pairs only)" if listed else "unrestricted (negatives mined)"]
    if not on_images:
        return [*facts, "on given features"]
    return [*facts, f"{'with' if uses_outside_weights(estimator) else 'no'} outside weights"]


def lists_used(sets: Iterable[KinshipData]) -> list[str]:
    """Name the lists of a benchmark that has several."""
    names = [data.pair_list for data in sets if "pair_list" in data]
    return [f"pairs from {' and '.join(names)}"] if names else []


def describe(estimator: BaseEstimator) -> str:
    """Return the model with every parameter that differs from its default, on one line."""
    with config_context(print_changed_only=True):
        shortens = type(estimator).__repr__ is BaseEstimator.__repr__
        text = estimator.__repr__(_LONGEST_DESCRIPTION) if shortens else repr(estimator)
    return " ".join(text.split())
