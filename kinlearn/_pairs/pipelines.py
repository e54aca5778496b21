"""Looking inside pipelines."""

from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .steps import ImageTransformer


def flat_steps(estimator: Any) -> list[Any]:
    """List the steps that the data passes, through nested pipelines, searches and freezing."""
    if isinstance(estimator, FrozenEstimator):
        return flat_steps(estimator.estimator)
    if isinstance(estimator, Pipeline):
        steps = (step for _, step in estimator.steps if step not in (None, "passthrough"))
        return [inner for step in steps for inner in flat_steps(step)]
    if hasattr(estimator, "best_estimator_"):
        return flat_steps(estimator.best_estimator_)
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


def hoist_image_steps(estimator: Any, X: Any, n_jobs: int | None = None) -> tuple[Any, Any]:
    """Apply a pipeline's leading image steps to ``X``, and return the rest with the result.

    They learn nothing, so doing this once before cross-validation lets nothing leak.
    """
    while isinstance(estimator, Pipeline) and len(estimator) > 1:
        if not isinstance(estimator[0], ImageTransformer):
            break
        step = clone(estimator[0])
        if n_jobs is not None and "n_jobs" in step.get_params():
            step.set_params(n_jobs=n_jobs)
        estimator, X = estimator[1:], step.fit_transform(X)
    return estimator, X
