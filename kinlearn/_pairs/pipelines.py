"""Looking inside pipelines."""

from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .steps import ImageTransformer


def final_step(estimator: Any) -> Any:
    """Return the estimator that decides, through pipelines and fitted searches."""
    if isinstance(estimator, Pipeline):
        return final_step(estimator[-1])
    return (
        final_step(estimator.best_estimator_)
        if hasattr(estimator, "best_estimator_")
        else estimator
    )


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
        estimator, X = estimator[1:], step.transform(X)
    return estimator, X
