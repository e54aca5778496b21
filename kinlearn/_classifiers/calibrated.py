"""A pipeline whose probabilities hold for families that it has not seen."""

import warnings
from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._faces.framing import Framing, framing_for
from .._pairs.families import count_families, find_families
from .._pairs.folds import inner_splits
from .._pairs.leakage import warn_if_learned_on
from .._pairs.pairs import Pairs, PairsLike
from .._pairs.validation import as_labels, as_pairs, holds_images
from .._scoring.calibration import Calibration
from .._scoring.parts import ModelParts, log_odds
from .._scoring.scorer import PairScorer
from .._scoring.templates import Persons, Templates
from .._utils.typing import Array
from .normalization.copies import DegradedCopies
from .normalization.normalizer import LinearMap, ScoreNormalizer, normalized_scores
from .normalization.quality import statistics_of
from .normalization.strangers import against_look_alikes
from .normalization.weighing import fit_normalizer

# A model, the rows that it was fitted on, and those that it is tested on.
Fold = tuple[Pipeline, Array, Array]
_USUAL_SPLITS, _MOST_SPLITS, _FEW_FAMILIES, _FAMILIES_PER_FOLD = 3, 8, 100, 3


def compare_settings(classifier: BaseEstimator) -> dict[str, object]:
    """Return the defaults of the parameters that are set, and that ``look_alikes`` leaves out."""
    if not (names := getattr(classifier, "_compare_params", ())):
        return {}
    defaults, given = type(classifier)().get_params(), classifier.get_params().items()
    return {k: defaults.get(k) for k, v in given if k.startswith(names) and v != defaults.get(k)}


def _embedded(steps: Pipeline, pairs: Pairs) -> Pairs:
    parts = ModelParts(steps)
    if "embedding" not in (templates := parts.encode(pairs)):
        raise ValueError(
            "look_alikes needs an embedding of each face, and so a model that ends in a classifier "
            f"of kinlearn, not in {type(parts.final_step).__name__}, or whose encode gives one."
        )
    return pairs.with_faces(templates.embedding)


class CalibratedPipeline(PairScorer, Pipeline):
    """A pipeline that sets its threshold and probabilities on held-out families.

    Fitted steps favour their own training pairs, so a plain pipeline is too sure of itself. This
    one also fits its steps on inner folds, and corrects its log-odds by how those copies score the
    families that they have not seen. :doc:`/calibration` explains the method.

    Parameters
    ----------
    steps : list of (str, estimator)
        As in :class:`~sklearn.pipeline.Pipeline`. To wrap a pipeline, pass its ``steps``.
    look_alikes : bool, default=False
        Judge each pair against strangers who look broadly alike, in pictures of like condition.
        Without it, two strangers who share what most training faces lack are called kin. The
        last step then only gives each face's embedding, as all of kinlearn's classifiers can.
    n_splits : int or "auto", default="auto"
        The number of inner folds. "auto" is three, and up to eight for under 100 families, where
        a fold's model would otherwise be much weaker. On large data only the first is needed.
    memory, verbose
        As in :class:`~sklearn.pipeline.Pipeline`.

    Attributes
    ----------
    slope_, threshold_ : float
        The log-odds are ``slope_ * (pair_similarity - threshold_)``, but large ones are bent so
        that they stay within what the number of families can bear out.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from kinlearn import CalibratedPipeline, CosineClassifier
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.features import HOG
    >>> from kinlearn.preprocessing import IntraClassWhitening
    >>> data = make_kin_faces(60)
    >>> mine = make_pipeline(HOG(), IntraClassWhitening(), CosineClassifier())
    >>> CalibratedPipeline(mine.steps).fit(data.X, data.y).predict_proba(data.X[:3]).shape
    (3, 2)
    """

    steps: list[tuple[str, BaseEstimator]]
    normalizer_: ScoreNormalizer | None = None
    _stored = ("normalizer_",)

    def __init__(
        self,
        steps: Sequence[tuple[str, BaseEstimator]],
        *,
        look_alikes: bool = False,
        n_splits: int | str = "auto",
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, memory=memory, verbose=verbose)
        self.look_alikes = look_alikes
        self.n_splits = n_splits

    def fit(self, X: PairsLike, y: ArrayLike | None = None, **params: Any) -> Self:
        """Fit the steps on all the pairs, and calibrate on inner folds."""
        self.__dict__.pop("calibration_", None)
        pairs = as_pairs(X)
        kin, y = as_labels(y, len(pairs))[0], np.asarray(y).ravel()
        if self.look_alikes and (ignored := compare_settings(ModelParts(self).final_step)):
            warnings.warn(
                f"With look_alikes=True the classifier only embeds each face, so "
                f"{', '.join(ignored)} has no part in the score.",
                stacklevel=2,
            )
        crops, family = ModelParts(self).crop(pairs)[1], find_families(pairs, kin)
        features = self._fit_image_steps(crops)
        n_families = count_families(family, pairs.index[kin])

        def fitted(steps: Pipeline, rows: Array | slice) -> Pipeline:
            cut = {
                k: np.asarray(v)[rows] if np.shape(v)[:1] == y.shape else v
                for k, v in params.items()
            }
            return steps.fit(features[rows], y[rows], **cut)

        splits = inner_splits(pairs.index, kin, family, self._n_splits(n_families))
        folds = [(fitted(clone(self._learners), train), train, test) for train, test in splits]
        self.steps = [*self.steps[: self._n_imaging], *fitted(self._learners, slice(None)).steps]
        # Without held-out families, the training pairs stand in for them.
        everything = np.arange(len(kin))
        folds = folds or [(self._learners, everything, everything)]
        if self.look_alikes:
            features = features.with_families(family)
            scores, kin = self._fit_normalizer(crops, features, kin, folds, weigh=bool(splits))
        else:
            self.normalizer_, kin = None, np.concatenate([kin[test] for *_, test in folds])
            scores = np.concatenate([log_odds(model, features[test]) for model, _, test in folds])
        self.calibration_ = (
            Calibration.held_out(scores, kin, n_families)
            if splits
            else Calibration.untested(scores, kin)
        )
        return self

    def calibrate(self, X: PairsLike, y: ArrayLike) -> Self:
        """Set the threshold and probabilities anew, on families that ``fit`` has not seen."""
        check_is_fitted(self)
        rest, crops = ModelParts(self).crop(X)
        kin, index = as_labels(y, len(crops))[0], crops.index
        faces, family = rest.encode(crops), find_families(crops, kin)
        if self.normalizer_ is not None and count_families(family, index[kin]) > 1:
            index, kin = against_look_alikes(faces, index[kin], family)
        n_families = count_families(family, crops.index)
        found = Calibration.held_out(self.compare(faces, faces, index), kin, n_families)
        self.calibration_ = found._replace(same_person=self.calibration_.same_person)
        return self

    def encode(self, pairs: Pairs) -> Templates:
        """Take each face through the steps, and return its template."""
        check_is_fitted(self)
        warn_if_learned_on([step for _, step in self.steps], pairs)
        if self.normalizer_ is None:
            return ModelParts(self._plain()).encode(pairs)
        crops = self._through(slice(self._extracting.start), pairs)
        features = self._described(crops, self.normalizer_.traits)
        return self.normalizer_.encode(_embedded(self._learners, features))

    def compare(self, first: Templates, second: Templates, index: Array | None = None) -> Array:
        """Return the similarities of the templates in ``index``, or of all against all."""
        if self.normalizer_ is None:
            return ModelParts(self._plain()).compare(first, second, index)
        return normalized_scores(first, second, index)

    def predict_log_proba(self, X: PairsLike) -> Array:
        """Return the logarithm of ``predict_proba``."""
        return np.log(self.predict_proba(X))

    score = ClassifierMixin.score

    def fit_transform(self, X: PairsLike, y: ArrayLike | None = None, **params: object) -> Any:
        """Fit, and transform by all the steps."""
        return self.fit(X, y, **params).transform(X)

    def __getitem__(self, index: Any) -> Any:
        """Return a step, or some steps, which stay calibrated if they include the last."""
        part = self._plain()[index]
        if not (isinstance(index, slice) and part.steps and part.steps[-1] is self.steps[-1]):
            return part
        rest = copy(self)
        rest.steps = part.steps
        return rest

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "calibration_")

    def _n_splits(self, n_families: int) -> int | str:
        if self.n_splits != "auto":
            return self.n_splits
        most = _MOST_SPLITS if n_families < _FEW_FAMILIES else _USUAL_SPLITS
        return int(np.clip(n_families // _FAMILIES_PER_FOLD, 2, most))

    def _plain(self, start: int = 0) -> Pipeline:
        return Pipeline(self.steps[start:], memory=self.memory, verbose=self.verbose)

    def _pool(self, persons: Persons) -> Templates | None:
        return None if self.normalizer_ is None else self.normalizer_.mean_faces(persons)

    @property
    def _n_imaging(self) -> int:
        return ModelParts(self).count_leading("crop", "extract")

    @property
    def _extracting(self) -> slice:
        return slice(ModelParts(self).count_leading("crop"), self._n_imaging)

    @property
    def _learners(self) -> Pipeline:
        return self._plain(self._n_imaging)

    @property
    def _framing(self) -> Framing:
        """The crops that the steps after the cropper read."""
        return framing_for(ModelParts(self._plain(self._extracting.start)).entry_steps)

    def _through(self, steps: slice, pairs: Pairs) -> Pairs:
        for _, step in self.steps[steps]:
            pairs = step.transform(pairs)
        return pairs

    def _fit_image_steps(self, crops: Pairs) -> Pairs:
        """Fit the steps after the cropper that learn nothing, and return their features."""
        # A pipeline's memory leaves out its last step, so one is added.
        span, steps = self._extracting, list(self.steps)
        imaging = self._plain().set_params(steps=[*steps[span], ("end ", "passthrough")])
        features = imaging.fit_transform(crops)
        steps[span] = imaging.steps[:-1]
        self.steps = steps
        return features

    def _described(
        self, crops: Pairs, traits: LinearMap | None, features: Pairs | None = None
    ) -> Pairs:
        """Return the crops' features, with the extras that the normaliser reads."""
        features = self._through(self._extracting, crops) if features is None else features
        if not holds_images(crops):
            return features
        extras = {**features._extras, "statistics": statistics_of(crops, self._framing.size)}
        if traits is not None:
            extras["traits"] = traits(extras.pop("untuned", features.faces))
        return features._changed(extras)

    def _fit_normalizer(
        self, crops: Pairs, features: Pairs, kin: Array, folds: list[Fold], *, weigh: bool
    ) -> tuple[Array, Array]:
        """Return the held-out scores of relatives and of look-alikes, and which is which."""
        family, traits, copies = np.asarray(features.families), None, None
        if holds_images(crops) and not holds_images(features):
            traits = LinearMap.of_traits(features._extras.get("untuned", features.faces))
        describe = partial(self._described, traits=traits)
        if holds_images(crops):
            copies = DegradedCopies.of(crops, kin, family, self._framing).mapped(describe)
        features = describe(crops, features=features)
        embedders = [(partial(_embedded, model), train, test) for model, train, test in folds]
        normalizer, scores, kin = fit_normalizer(
            partial(_embedded, self._learners), features, kin, copies, embedders, weigh=weigh
        )
        self.normalizer_ = normalizer._replace(traits=traits)
        return scores, kin
