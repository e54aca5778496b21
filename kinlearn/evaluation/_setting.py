"""Stating how a model was trained, from what its estimators declare."""

from typing import Any

from sklearn import config_context
from sklearn.base import BaseEstimator

from .._classifiers.base import PairClassifier
from .._pairs.pipelines import all_parts, entry_steps, split_croppers, unwrapped

_LONGEST_DESCRIPTION = 100_000


def uses_outside_weights(estimator: Any) -> bool:
    """Tell whether any part of a model says, by ``outside_weights``, that it was pretrained."""
    model = unwrapped(estimator)
    entries = entry_steps(split_croppers(model)[1])
    # A classifier that could take images has no backbone where other steps come before it.
    parts = (p for p in all_parts(model) if p in entries or not isinstance(p, PairClassifier))
    return any(getattr(part, "outside_weights", False) for part in parts)


def training_setting(estimator: Any, *, on_images: bool) -> list[str]:
    """Name what the field asks a result to state, as far as the model declares it."""
    negatives = {part.negatives for part in all_parts(estimator) if hasattr(part, "negatives")}
    facts = []
    if negatives:
        listed = negatives == {"listed"}
        facts = ["restricted (listed pairs only)" if listed else "unrestricted (negatives mined)"]
    if not on_images:
        return [*facts, "on given features"]
    return [*facts, f"{'with' if uses_outside_weights(estimator) else 'no'} outside weights"]


def describe(estimator: Any) -> str:
    """Return the model with every parameter that differs from its default, on one line."""
    with config_context(print_changed_only=True):
        shortens = type(estimator).__repr__ is BaseEstimator.__repr__
        text = estimator.__repr__(_LONGEST_DESCRIPTION) if shortens else repr(estimator)
    return " ".join(text.split())
