"""Looking inside pipelines."""

from copy import copy
from itertools import takewhile
from typing import Any, NamedTuple

from sklearn.base import clone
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
    return [value] if hasattr(value, "get_params") and not isinstance(value, type) else []


def _own_members(estimator: Any) -> list[Any]:
    return _members(list(estimator.get_params(deep=False).values()))


def all_parts(estimator: Any) -> list[Any]:
    """List an estimator and all those among its parameters, however deep."""
    return [estimator, *(part for member in _own_members(estimator) for part in all_parts(member))]


def entry_steps(estimator: Any) -> list[Any]:
    """List the steps that get the data first, of which a fusion or a union has several."""
    first = flat_steps(estimator)[0]
    return [step for member in _own_members(first) for step in entry_steps(member)] or [first]


def count_image_steps(estimator: Any, *, croppers_only: bool = False) -> int:
    """Count the image steps with which a pipeline starts."""
    steps = estimator.steps[:-1] if isinstance(estimator, Pipeline) else []

    def counts(step: Any) -> bool:
        return isinstance(step, ImageTransformer) and (step.gives_crops or not croppers_only)

    return len(list(takewhile(counts, (step for _, step in steps))))


def split_croppers(estimator: Any) -> tuple[list[Any], Any]:
    """Return the croppers with which a pipeline starts, and the rest of it."""
    if count := count_image_steps(estimator, croppers_only=True):
        return [step for _, step in estimator.steps[:count]], estimator[count:]
    return [], estimator


def crop_first(estimator: Any, X: Any) -> tuple[Any, Any]:
    """If a model starts by cropping, do that, and return the rest of it with the crops."""
    croppers, rest = split_croppers(estimator)
    for cropper in croppers:
        X = cropper.fit_transform(X)
    return rest, X


class Hoisted(NamedTuple):
    """A model's leading image steps, named and fitted, the rest of it, and what the steps gave."""

    steps: list[tuple[str, Any]]
    rest: Any
    X: Any


def hoist_image_steps(estimator: Any, X: Any, n_jobs: int | None = None) -> Hoisted:
    """Apply copies of a pipeline's leading image steps.

    They learn nothing, so doing this once before cross-validation lets nothing leak. A pipeline
    that states ``needs_crops`` keeps the steps after its cropper.
    """
    count = count_image_steps(estimator, croppers_only=getattr(estimator, "needs_crops", False))
    if not count:
        return Hoisted([], estimator, X)
    steps = [(name, clone(step)) for name, step in estimator.steps[:count]]
    with using_workers(n_jobs):
        for _, step in steps:
            X = step.fit_transform(X)
    return Hoisted(steps, estimator[count:], X)


def as_steps(estimator: Any) -> list[tuple[str, Any]]:
    """Return a pipeline's named steps, or any other estimator as the only step."""
    return estimator.steps if isinstance(estimator, Pipeline) else [("classifier", estimator)]


def with_steps_before(steps: list[Any], estimator: Any) -> Any:
    """Return a pipeline of some named steps and then the estimator, flat and as fitted as it is."""
    if not steps:
        return estimator
    longer = copy(estimator) if isinstance(estimator, Pipeline) else Pipeline([])
    longer.steps = [*steps, *as_steps(estimator)]
    return longer
