"""A pipeline whose probabilities hold for families that it has not seen."""

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..._faces.condition import picture_statistics
from ..._faces.crops import map_crops, read_crops
from ..._faces.framing import framing_for
from ..._pairs.families import count_families, find_families
from ..._pairs.pairs import Pairs, unpaired
from ..._pairs.pipelines import as_steps, count_image_steps, entry_steps
from ..._pairs.validation import as_labels, as_pairs, holds_images
from ..._utils.typing import Array
from ..base import PairScorer, Scorer, pair_scores
from ..held_out import inner_splits
from ..matrix import embed_faces, scorer_for
from .allowance import wear_out
from .judge import Described, Judge, WornCopies, judging_scorer
from .looks import look_alike_strangers
from .scale import Rated, Scale

_USUAL_SPLITS, _MOST_SPLITS, _FEW_FAMILIES, _FAMILIES_PER_FOLD = 3, 8, 100, 3


class _Training(NamedTuple):
    """The pairs after the image steps, with all else that the later steps are fitted on."""

    pairs: Pairs
    y: Array
    params: dict[str, Any]
    copies: WornCopies | None

    def subset(self, rows: Array) -> "_Training":
        def cut(value: Any) -> Any:
            return np.asarray(value)[rows] if np.shape(value)[:1] == self.y.shape else value

        params = {name: cut(value) for name, value in self.params.items()}
        return _Training(self.pairs[rows], self.y[rows], params, self.copies)


class CalibratedPipeline(Rated, PairScorer, Pipeline):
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
        last step must be one of kinlearn's classifiers.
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

    steps: list[tuple[str, Any]]
    judge_: Judge | None

    def __init__(
        self,
        steps: Sequence[tuple[str, Any]],
        *,
        look_alikes: bool = False,
        n_splits: int | str = "auto",
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(steps, memory=memory, verbose=verbose)
        self.look_alikes = look_alikes
        self.n_splits = n_splits

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit the steps on all the pairs, and calibrate on inner folds."""
        self.__dict__.pop("scale_", None)
        pairs = as_pairs(X)
        kin = as_labels(y, len(pairs))[0]
        n_cropping, n_imaging = self._stages()
        crops = self._crops(pairs, fitting=True)
        features = self._fit_steps(n_cropping, n_imaging, crops)
        family, copies = find_families(pairs, kin), None
        if self.look_alikes and holds_images(crops):
            copies = self._worn_copies(crops, features, family)
        data = _Training(features, np.asarray(y).ravel(), params, copies)

        n_families = count_families(family, pairs.index[kin])
        rest, held_out = self._plain(n_imaging), []
        for train, test in inner_splits(pairs.index, kin, family, self._n_splits(n_families)):
            inner, judge = self._fit_rest(clone(rest), data.subset(train))
            held_out.append(self._test(inner, judge, features[test], kin[test], crops[test]))
        rest, self.judge_ = self._fit_rest(rest, data)
        self.steps = [*self.steps[:n_imaging], *rest.steps]
        if held_out:
            self.scale_ = Scale.fit(held_out, n_families)
        else:
            self.scale_ = Scale.untested(*self._test(rest, self.judge_, features, kin, crops))
        return self

    def calibrate(self, X: Any, y: Any) -> Self:
        """Set the threshold and probabilities anew, on families that ``fit`` has not seen."""
        check_is_fitted(self)
        crops = self._crops(X, fitting=True)
        kin = as_labels(y, len(crops))[0]
        scores = self._test(self._plain(self._stages()[0]), self.judge_, crops, kin, crops)
        self.scale_ = Scale.fit([scores], count_families(find_families(crops, kin), crops.index))
        return self

    @classmethod
    def _rescaled(cls, model: Any, scale: Scale) -> "CalibratedPipeline":
        """Return a fitted model as one of this class, with a scale on its present log-odds."""
        if isinstance(model, CalibratedPipeline):
            result, scale = copy(model), scale.rescaled(1 / model.slope_)
            result.scale_ = scale._replace(threshold=scale.threshold + model.threshold_)
        else:
            result = cls(as_steps(model))
            result.scale_, result.judge_ = scale, None
        return result

    def pair_similarity(self, X: Any) -> Array:
        """Return each pair's score before calibration. Larger means more alike."""
        check_is_fitted(self)
        if self.judge_ is None:
            return pair_scores(self._plain(), X)
        pairs = as_pairs(X)
        return self.describe(pairs).scores(pairs.index)

    def scorer(self, first: Pairs) -> Scorer:
        """Return a function that scores all of ``first``'s faces with all that it is given."""
        check_is_fitted(self)
        if self.judge_ is None:
            score = scorer_for(self._plain(), first)
            return lambda second: self._log_odds(score(second))
        return judging_scorer(self, first)

    def embed(self, pairs: Pairs) -> Array:
        """Return a vector for each face, such that relatives' vectors point the same way."""
        if self.judge_ is None:
            return embed_faces(self._plain(), pairs)
        return self.describe(pairs).own

    def sides(self, faces: Described) -> tuple[Array, Array]:
        """Return vectors for first and second faces, whose dot product is ``pair_similarity``."""
        return faces.sides()

    @property
    def needs_crops(self) -> bool:
        """Whether the pictures themselves must reach this pipeline, and not only their features."""
        return self.look_alikes

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of ``predict_proba``."""
        return np.log(self.predict_proba(X))

    score = ClassifierMixin.score

    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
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
        return hasattr(self, "scale_")

    def _n_splits(self, n_families: int) -> int | str:
        if self.n_splits != "auto":
            return self.n_splits
        most = _MOST_SPLITS if n_families < _FEW_FAMILIES else _USUAL_SPLITS
        return int(np.clip(n_families // _FAMILIES_PER_FOLD, 2, most))

    def _plain(self, start: int = 0) -> Pipeline:
        return Pipeline(self.steps[start:], memory=self.memory, verbose=self.verbose)

    def _stages(self) -> tuple[int, int]:
        """Return how many leading steps give crops, and how many learn nothing."""
        return count_image_steps(self, croppers_only=True), count_image_steps(self)

    def _fit_steps(self, start: int, stop: int, pairs: Pairs) -> Pairs:
        # A pipeline's memory leaves out its last step, so one is added.
        part = self._plain().set_params(steps=[*self.steps[start:stop], ("end ", "passthrough")])
        result: Pairs = part.fit_transform(pairs)
        self.steps = [*self.steps[:start], *part.steps[:-1], *self.steps[stop:]]
        return result

    def _crops(self, X: Any, *, fitting: bool) -> Pairs:
        """Cut out the faces. While ``fitting``, none is refused for its quality."""
        pairs = as_pairs(X)
        for _, cropper in self.steps[: self._stages()[0]]:
            pairs = cropper.fit_transform(pairs) if fitting else cropper.transform(pairs)
        return pairs

    @property
    def _side(self) -> int:
        return framing_for(entry_steps(self._plain(self._stages()[0]))).size

    def _statistics(self, crops: Pairs) -> Array | None:
        if not holds_images(crops):
            return None
        return map_crops(crops, self._side, picture_statistics, key=("condition", self._side))

    def describe(self, pairs: Pairs, *, fitting: bool = False) -> Described:
        """With ``look_alikes``, return each face's own part, broad looks and condition."""
        assert self.judge_ is not None
        crops = self._crops(pairs, fitting=fitting)
        embeddings = embed_faces(self._plain(self._stages()[0]), crops)
        return self.judge_.describe(embeddings, self._statistics(crops))

    def _worn_copies(self, crops: Pairs, features: Pairs, family: Array) -> WornCopies:
        pixels = read_crops(crops, self._side)
        rows, worn = wear_out(pixels)
        statistics: Any = [self._statistics(p) for p in (worn, worn.with_faces(pixels[rows]))]
        for _, step in self.steps[slice(*self._stages())]:
            worn = step.transform(worn)
        clean = pixels[rows] if holds_images(features) else features.faces[rows]
        return WornCopies(worn.faces, clean, statistics[0], statistics[1], family[rows])

    def _fit_rest(self, rest: Pipeline, data: _Training) -> tuple[Pipeline, Judge | None]:
        rest.fit(data.pairs, data.y, **data.params)
        if not self.look_alikes:
            return rest, None
        copies = data.copies
        if copies is not None:
            worn, clean = (embed_faces(rest, unpaired(f, cropped=True)) for f in copies[:2])
            copies = copies._replace(worn=worn, clean=clean)
        return rest, Judge.fit(embed_faces(rest, data.pairs), copies)

    def _test(
        self, rest: Pipeline, judge: Judge | None, pairs: Pairs, kin: Array, crops: Pairs
    ) -> tuple[Array, Array]:
        """Return the similarities of the kin pairs, and of the strangers to judge them against."""
        if judge is None:
            scores = pair_scores(rest, pairs)
            return scores[kin], scores[~kin]
        faces = judge.describe(embed_faces(rest, pairs), self._statistics(crops))
        kin_pairs = pairs.index[kin]
        strangers = look_alike_strangers(faces.places, kin_pairs, find_families(pairs, kin))
        scores = faces.scores(
            np.vstack([kin_pairs, strangers if len(strangers) else pairs.index[~kin]])
        )
        return scores[: len(kin_pairs)], scores[len(kin_pairs) :]

    def _stored_attributes(self) -> dict[str, Any]:
        judge = getattr(self, "judge_", None)
        return super()._stored_attributes() | {"judge_": judge and judge.to_state()}

    @classmethod
    def _from_stored(cls, state: dict[str, Any]) -> Self:
        judge = state["judge_"] and Judge.from_state(state["judge_"])
        return super()._from_stored(state | {"judge_": judge})
