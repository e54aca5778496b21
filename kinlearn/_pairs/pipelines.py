"""Looking inside pipelines."""

from copy import copy
from itertools import takewhile
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._utils.workers import using_workers
from .steps import ImageTransformer


def unwrapped(estimator: Any) -> Any:
    """Return the model that a frozen estimator or a fitted search stands for."""
    if isinstance(estimator, FrozenEstimator):
        return unwrapped(estimator.estimator)
    if hasattr(estimator, "best_estimator_"):
        return unwrapped(estimator.best_estimator_)
    return estimator


def flat_steps(estimator: Any, whole: Any = ()) -> list[Any]:
    """List the steps that the data passes, through nested pipelines, searches and freezing.

    An instance of the class ``whole`` is not taken apart.
    """
    estimator = unwrapped(estimator)
    if isinstance(estimator, whole):
        return [estimator]
    if isinstance(estimator, Pipeline):
        steps = (step for _, step in estimator.steps if step not in (None, "passthrough"))
        return [inner for step in steps for inner in flat_steps(step, whole)]
    return [estimator]


def final_step(estimator: Any) -> Any:
    """Return the estimator that decides."""
    return flat_steps(estimator)[-1]


def _members(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [member for item in value for member in _members(item)]
    return [value] if isinstance(value, BaseEstimator) else []


def entry_steps(estimator: Any) -> list[Any]:
    """List the steps that get the data first, of which a fusion or a union has several."""
    first = flat_steps(estimator)[0]
    members = _members(list(first.get_params(deep=False).values()))
    return [step for member in members for step in entry_steps(member)] or [first]


def count_image_steps(estimator: Any, *, croppers_only: bool = False) -> int:
    """Count the image steps with which a pipeline starts."""
    steps = estimator.steps[:-1] if isinstance(estimator, Pipeline) else []

    def counts(step: Any) -> bool:
        return isinstance(step, ImageTransformer) and (step.gives_crops or not croppers_only)

    return len(list(takewhile(counts, (step for _, step in steps))))


def fit_image_steps(estimator: Any, X: Any, n_jobs: int | None = None) -> tuple[list[Any], Any]:
    """Apply copies of a pipeline's leading image steps, and return them, named, with the result.

    They learn nothing, so doing this once before cross-validation lets nothing leak. A pipeline
    that states ``needs_crops`` keeps the steps after its cropper.
    """
    count = count_image_steps(estimator, croppers_only=getattr(estimator, "needs_crops", False))
    steps = [(name, clone(step)) for name, step in estimator.steps[:count]] if count else []
    with using_workers(n_jobs):
        for _, step in steps:
            X = step.fit_transform(X)
    return steps, X


def hoist_image_steps(estimator: Any, X: Any, n_jobs: int | None = None) -> tuple[Any, Any]:
    """Like ``fit_image_steps``, but return the rest of the estimator with the result."""
    steps, X = fit_image_steps(estimator, X, n_jobs)
    return estimator[len(steps) :] if steps else estimator, X


def with_steps_before(steps: list[Any], estimator: Any) -> Any:
    """Return a pipeline of some named steps and then the estimator, flat and as fitted as it is."""
    if not isinstance(estimator, Pipeline):
        return Pipeline([*steps, ("classifier", estimator)]) if steps else estimator
    longer = copy(estimator)
    longer.steps = [*steps, *estimator.steps]
    return longer
