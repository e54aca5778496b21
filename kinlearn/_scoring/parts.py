"""The one place that looks inside pipelines, searches and frozen estimators."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property
from itertools import takewhile

import numpy as np
from scipy.special import logit
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._pairs.pairs import Pairs, PairsLike
from .._pairs.steps import PairTransformer
from .._pairs.validation import as_pairs
from .._utils.typing import Array
from .._utils.workers import using_workers
from .scorer import PairScorer
from .templates import Templates

_LEAST_PROBABILITY = 1e-6

NamedSteps = list[tuple[str, BaseEstimator]]
# Maps a step, and the faces that reach it, to what takes its place.
Change = Callable[[BaseEstimator, Pairs | None], BaseEstimator | None]


def log_odds(model: BaseEstimator, X: PairsLike) -> Array:
    """Return any binary classifier's scores, with kin above 0."""
    if hasattr(model, "decision_function"):
        return np.asarray(model.decision_function(X))
    return logit(model.predict_proba(X)[:, 1].clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))


class _Foreign(PairScorer):
    """A classifier that is not kinlearn's, as a scorer whose similarities are its log-odds."""

    def __init__(self, model: BaseEstimator) -> None:
        self.model = model

    def pair_similarity(self, X: PairsLike) -> Array:
        return log_odds(self.model, X)


def _unwrapped(model: BaseEstimator) -> BaseEstimator:
    """Return the model that a frozen estimator or a fitted search stands for."""
    if isinstance(model, FrozenEstimator):
        return _unwrapped(model.estimator)
    return _unwrapped(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def _flat_steps(model: BaseEstimator, whole: tuple[type, ...] = ()) -> list[BaseEstimator]:
    """List the steps that the data passes. An instance of ``whole`` is not taken apart."""
    model = _unwrapped(model)
    if isinstance(model, whole) or not isinstance(model, Pipeline):
        return [model]
    steps = (step for _, step in model.steps if step not in (None, "passthrough"))
    return [inner for step in steps for inner in _flat_steps(step, whole)]


def _members(value: object) -> list[ModelParts]:
    if isinstance(value, list | tuple):
        return [member for item in value for member in _members(item)]
    is_estimator = hasattr(value, "get_params") and not isinstance(value, type)
    return [ModelParts(value)] if is_estimator else []


def _own_members(model: BaseEstimator) -> list[ModelParts]:
    return _members(list(model.get_params(deep=False).values()))


class ModelParts:
    """Any model, as the steps that map each face by itself and the scorer that follows them."""

    def __init__(self, model: BaseEstimator) -> None:
        self.model = model

    @cached_property
    def _route(self) -> tuple[list[PairTransformer], PairScorer]:
        flat = _flat_steps(self.model, whole=(PairScorer,))
        steps = list(takewhile(lambda step: isinstance(step, PairTransformer), flat[:-1]))
        rest = flat[len(steps) :]
        if len(rest) > 1:
            return steps, _Foreign(Pipeline([(str(i), step) for i, step in enumerate(rest)]))
        return steps, rest[0] if isinstance(rest[0], PairScorer) else _Foreign(rest[0])

    @property
    def scorer(self) -> PairScorer:
        return self._route[1]

    def encode(self, pairs: Pairs) -> Templates:
        """Take each face through a fitted model's steps, and return the scorer's templates."""
        for step in self._route[0]:
            pairs = step.transform(pairs)
        return self.scorer.encode(pairs)

    def compare(self, first: Templates, second: Templates, index: Array | None = None) -> Array:
        """Like the scorer's ``compare``, as log-odds."""
        return self.scorer._calibration.log_odds(self.scorer.compare(first, second, index))

    @property
    def final_step(self) -> BaseEstimator:
        return _flat_steps(self.model)[-1]

    @property
    def entry_steps(self) -> list[BaseEstimator]:
        """The steps that get the data first, of which an ensemble or a union has several."""
        first = _flat_steps(self.model)[0]
        return [step for member in _own_members(first) for step in member.entry_steps] or [first]

    @property
    def estimators(self) -> list[BaseEstimator]:
        """The model and all those among its parameters, however deep."""
        model = _unwrapped(self.model)
        return [model, *(inner for member in _own_members(model) for inner in member.estimators)]

    @property
    def fitted_steps(self) -> list[BaseEstimator]:
        """The steps of a fitted model, and those of the models that it is made of."""
        steps: list[BaseEstimator] = []

        def keep(step: BaseEstimator, _: Pairs | None) -> BaseEstimator:
            steps.append(step)
            return step

        self.changed(keep)
        return steps

    @property
    def named_steps(self) -> NamedSteps:
        return (
            self.model.steps if isinstance(self.model, Pipeline) else [("classifier", self.model)]
        )

    def count_leading(self, *roles: str) -> int:
        """Count the steps with one of these roles with which the pipeline starts."""
        found = (getattr(step, "role", None) for _, step in self.named_steps[:-1])
        return len(list(takewhile(roles.__contains__, found)))

    def crop(self, X: PairsLike) -> tuple[BaseEstimator, Pairs]:
        """Apply the leading croppers as ``fit`` does, and return the rest of the model too."""
        return ModelParts(_unwrapped(self.model)).hoist(X, roles=["crop"])[1:]

    def hoist(
        self, X: PairsLike, n_jobs: int | None = None, roles: Sequence[str] = ("crop", "extract")
    ) -> tuple[NamedSteps, BaseEstimator, Pairs]:
        """Apply copies of the leading image steps. Return them, the rest, and what they gave.

        They learn nothing, so doing this once before cross-validation lets nothing leak. A
        pipeline with ``look_alikes`` needs the pictures, and keeps the steps after its cropper.
        """
        count = self.count_leading(*(["crop"] if getattr(self.model, "look_alikes", 0) else roles))
        steps = [
            (name, copy(step) if step.role == "crop" else clone(step))
            for name, step in self.named_steps[:count]
        ]
        pairs = as_pairs(X)
        with using_workers(n_jobs):
            for _, step in steps:
                pairs = step.fit_transform(pairs)
        return steps, self.model[count:] if count else self.model, pairs

    def with_steps_before(self, steps: NamedSteps) -> BaseEstimator:
        """Return a pipeline of some steps and then the model, flat and as fitted as it is."""
        if not steps:
            return self.model
        longer = copy(self.model) if isinstance(self.model, Pipeline) else Pipeline([])
        longer.steps = [*steps, *self.named_steps]
        return longer

    def changed(self, change: Change, faces: Pairs | None = None) -> BaseEstimator | None:
        """Return a copy of a fitted model with each step changed. What stays is shared with it."""
        model = _unwrapped(self.model)
        if hasattr(model, "_with_members"):
            # What is built on a frozen member relies on how it sees faces, so it is shown none.
            return model._with_members(
                lambda m: ModelParts(m).changed(
                    change, None if isinstance(m, FrozenEstimator) else faces
                )
            )
        if not isinstance(model, Pipeline):
            return change(model, faces)
        result, last = copy(model), model.steps[-1][0]
        result.steps = []
        for name, step in model.steps:
            if (new := ModelParts(step).changed(change, faces)) in (None, "passthrough"):
                continue
            result.steps.append((name, new))
            if faces is not None and name != last:
                faces = new.transform(faces) if isinstance(new, PairTransformer) else None
        return result if result.steps else None
