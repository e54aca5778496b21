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

from .._faces.crops import read_crops
from .._faces.framing import framing_for
from .._pairs.families import count_families, find_families
from .._pairs.pairs import Pairs, PairsLike
from .._pairs.validation import as_labels, as_pairs, holds_images
from .._scoring.calibration import Calibration
from .._scoring.parts import ModelParts
from .._scoring.scorer import PairScorer
from .._scoring.templates import Persons, Templates
from .._utils.typing import Array
from .held_out import inner_splits
from .normalization.appearance import look_alike_strangers
from .normalization.normalizer import ScoreNormalizer, mean_faces, normalized_scores
from .normalization.quality import DegradedCopies, statistics_of

_USUAL_SPLITS, _MOST_SPLITS, _FEW_FAMILIES, _FAMILIES_PER_FOLD = 3, 8, 100, 3


def compare_settings(classifier: BaseEstimator) -> dict[str, object]:
    """Return the defaults of the parameters that are set, and that ``look_alikes`` leaves out."""
    if not (names := getattr(classifier, "_compare_params", ())):
        return {}
    defaults, given = type(classifier)().get_params(), classifier.get_params().items()
    return {k: defaults.get(k) for k, v in given if k.startswith(names) and v != defaults.get(k)}


def _embeddings(steps: Pipeline, pairs: Pairs) -> Array:
    parts = ModelParts(steps)
    if "embedding" not in (templates := parts.encode(pairs)):
        raise ValueError(
            "look_alikes needs an embedding of each face, and so a model that ends in a classifier "
            f"of kinlearn, not in {type(parts.final_step).__name__}, or whose encode gives one."
        )
    return templates.embedding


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
        The log-odds are ``slope_ * (pair_similarity - threshold_)``.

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
        features, copies = self._fit_image_steps(crops, family)
        n_imaging = ModelParts(self).count_leading("crop", "extract")
        rest = copy(self)
        rest.steps = self.steps[n_imaging:]

        n_families, held_out = count_families(family, pairs.index[kin]), []
        for train, test in inner_splits(pairs.index, kin, family, self._n_splits(n_families)):
            cut = {
                k: np.asarray(v)[train] if np.shape(v)[:1] == y.shape else v
                for k, v in params.items()
            }
            inner = clone(rest)._fit_scoring(features[train], y[train], cut, copies)
            held_out.append(inner._test(features[test], kin[test], self._statistics(crops[test])))
        rest._fit_scoring(features, y, params, copies)
        self.steps, self.normalizer_ = [*self.steps[:n_imaging], *rest.steps], rest.normalizer_
        if held_out:
            similarity, is_kin = map(np.concatenate, zip(*held_out, strict=True))
            self.calibration_ = Calibration.held_out(similarity, is_kin, n_families)
        else:
            self.calibration_ = Calibration.untested(
                *rest._test(features, kin, self._statistics(crops))
            )
        return self

    def calibrate(self, X: PairsLike, y: ArrayLike) -> Self:
        """Set the threshold and probabilities anew, on families that ``fit`` has not seen."""
        check_is_fitted(self)
        rest, crops = ModelParts(self).crop(X)
        kin = as_labels(y, len(crops))[0]
        n_families = count_families(find_families(crops, kin), crops.index)
        similarity, kin = rest._test(crops, kin, self._statistics(crops))
        found = Calibration.held_out(similarity, kin, n_families)
        self.calibration_ = found._replace(same_person=self.calibration_.same_person)
        return self

    def encode(self, pairs: Pairs) -> Templates:
        """Take each face through the steps, and return its template."""
        check_is_fitted(self)
        n_cropping = ModelParts(self).count_leading("crop")
        for _, cropper in self.steps[:n_cropping]:
            pairs = cropper.transform(pairs)
        return self[n_cropping:]._templates(pairs, self._statistics(pairs))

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
        return None if self.normalizer_ is None else mean_faces(persons)

    @property
    def _side(self) -> int:
        """The side of the crops that the steps after the cropper read."""
        rest = self._plain(ModelParts(self).count_leading("crop"))
        return framing_for(ModelParts(rest).entry_steps).size

    def _statistics(self, crops: Pairs) -> Array | None:
        return (
            statistics_of(crops, self._side) if self.look_alikes and holds_images(crops) else None
        )

    def _templates(self, pairs: Pairs, statistics: Array | None) -> Templates:
        if self.normalizer_ is None:
            return ModelParts(self._plain()).encode(pairs)
        return self.normalizer_.encode(_embeddings(self._plain(), pairs), statistics)

    def _fit_image_steps(self, crops: Pairs, family: Array) -> tuple[Pairs, DegradedCopies | None]:
        """Fit the steps that learn nothing, and return their features of crops and of copies."""
        start, stop = (ModelParts(self).count_leading("crop", *more) for more in ([], ["extract"]))
        # A pipeline's memory leaves out its last step, so one is added.
        steps = self._plain().set_params(steps=[*self.steps[start:stop], ("end ", "passthrough")])
        features = steps.fit_transform(crops)
        self.steps = [*self.steps[:start], *steps.steps[:-1], *self.steps[stop:]]
        if not (self.look_alikes and holds_images(crops)):
            return features, None

        def extract(pairs: Pairs) -> Array:
            for _, step in self.steps[start:stop]:
                pairs = step.transform(pairs)
            return pairs.faces

        return features, DegradedCopies.of(read_crops(crops, self._side), family).mapped(extract)

    def _fit_scoring(
        self, pairs: Pairs, y: Array, params: dict[str, Any], copies: DegradedCopies | None
    ) -> Self:
        """Fit the steps and the normalisation, without calibrating them."""
        plain = self._plain().fit(pairs, y, **params)
        self.steps, self.normalizer_ = plain.steps, None
        if self.look_alikes:
            embed = partial(_embeddings, plain)
            self.normalizer_ = ScoreNormalizer.fit(embed(pairs), copies and copies.mapped(embed))
        return self

    def _test(self, pairs: Pairs, kin: Array, statistics: Array | None) -> tuple[Array, Array]:
        """Score the kin pairs and the strangers to judge them against, and tell which is which."""
        faces, index = self._templates(pairs, statistics), pairs.index
        if self.normalizer_ is not None:
            strangers = look_alike_strangers(
                faces.appearance, index[kin], find_families(pairs, kin)
            )
            if len(strangers):
                index = np.vstack([index[kin], strangers])
                kin = np.arange(len(index)) < kin.sum()
        return self.compare(faces, faces, index), kin
