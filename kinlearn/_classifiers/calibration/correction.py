"""Learning from a few families without losing what a fitted model knows."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from ..._pairs.families import count_families, find_families
from ..._pairs.pairs import Pairs
from ..._pairs.validation import as_labels, as_pairs
from ..._solvers.logistic import fit_logistic
from ..._utils.arrays import paired_dot
from ..._utils.parameters import check_number
from ..._utils.typing import Array
from ..base import PairClassifier, Scorer
from ..held_out import inner_splits
from .judge import Described, judging_scorer
from .looks import look_alike_strangers
from .pipeline import CalibratedPipeline
from .scale import Rated, Scale

_N_SPLITS = 5


class _Local(NamedTuple):
    """What a collection's faces have in common, and what its relatives share beyond that."""

    centre: Array
    shared: Array

    @classmethod
    def fit(cls, own: Array, kin_pairs: Array, n_families: int) -> Self:
        faces = own[np.unique(kin_pairs)]
        mean = faces.mean(axis=0)
        chance = np.square(faces).sum(axis=1).mean() / n_families  # The mean's length by luck.
        centre = mean * max(0, 1 - chance / max(mean @ mean, 1e-12))
        shared = (own[kin_pairs[:, 0]] - centre).T @ (own[kin_pairs[:, 1]] - centre)
        return cls(centre, (shared + shared.T) / max(float(np.linalg.norm(shared)), 1e-12))

    def centred(self, faces: Described) -> Described:
        return faces._replace(own=faces.own - self.centre)

    def sides(self, centred: Described, weights: Any) -> tuple[Array, Array]:
        """Like ``Described.sides``, for a weighted sum of its score and the local one."""
        first, second = centred.sides()
        first *= weights[0]
        first[:, : len(self.shared)] += weights[1] * centred.own @ self.shared
        return first, second


class CorrectedClassifier(Rated, MetaEstimatorMixin, PairClassifier):
    """A fitted model, corrected by your own families as far as their number justifies.

    It centres the faces on your collection, adds a score for what your relatives share, and
    weighs the two on held-out families. The weights are then shrunk towards the fitted model's.

    Parameters
    ----------
    estimator : FrozenEstimator
        A fitted :class:`CalibratedPipeline` with ``look_alikes``, such as the pretrained model.
    prior_families : float, default=30.0
        With this many families, the result lies halfway between the model and your data.

    Attributes
    ----------
    trust_ : float
        The share that your families have in the result, from 0 to 1.

    Examples
    --------
    >>> from sklearn.frozen import FrozenEstimator
    >>> from kinlearn import CorrectedClassifier, load_pretrained
    >>> from kinlearn.datasets import make_kin_faces
    >>> data = make_kin_faces(10)
    >>> CorrectedClassifier(FrozenEstimator(load_pretrained())).fit(data.X, data.y).trust_
    0.25
    """

    look_alikes = True
    _stored = ("centre_", "shared_", "weights_", "trust_")

    def __init__(self, estimator: Any, *, prior_families: float = 30.0) -> None:
        self.estimator = estimator
        self.prior_families = prior_families

    @property
    def _base(self) -> CalibratedPipeline:
        base = self.estimator.estimator if isinstance(self.estimator, FrozenEstimator) else None
        if not (isinstance(base, CalibratedPipeline) and base.look_alikes):
            raise ValueError(
                "estimator must be a FrozenEstimator of a fitted CalibratedPipeline with "
                "look_alikes=True, such as FrozenEstimator(load_pretrained())."
            )
        return base

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the correction."""
        pairs, base = as_pairs(X), self._base
        kin, classes = as_labels(y, len(pairs))
        faces, family = base.describe(pairs, fitting=True), find_families(pairs, kin)
        n_families = count_families(family, pairs.index[kin])
        self.centre_, self.shared_ = _Local.fit(faces.own, pairs.index[kin], n_families)
        self.weights_, self.trust_ = np.array([base.slope_, 0]), 0.0
        self.scale_ = base.scale_.rescaled(base.slope_)
        scores, is_kin = _held_out(faces, pairs.index, kin, family)
        if len(np.unique(is_kin)) == 2:
            prior = check_number("prior_families", self.prior_families)
            self.trust_ = trust = n_families / (n_families + prior)
            weights, intercept = fit_logistic(scores, is_kin, ridge=1 / n_families)
            self.weights_ += trust * (weights - self.weights_)
            own = Scale.at(-intercept, scores[is_kin] @ weights, scores[~is_kin] @ weights)
            self.scale_ = self.scale_.towards(own, trust)
        self.classes_ = classes
        return self

    def describe(self, pairs: Pairs) -> Described:
        """Return each face's own part, broad looks and condition."""
        check_is_fitted(self, "classes_")
        return _Local(self.centre_, self.shared_).centred(self._base.describe(pairs))

    def sides(self, faces: Described) -> tuple[Array, Array]:
        """Return vectors for first and second faces, whose dot product is ``pair_similarity``."""
        return _Local(self.centre_, self.shared_).sides(faces, self.weights_)

    def pair_similarity(self, X: Any) -> Array:
        """Return each pair's score before calibration. Larger means more alike."""
        pairs = as_pairs(X)
        return paired_dot(*self.sides(self.describe(pairs)), pairs.index)

    def scorer(self, first: Pairs) -> Scorer:
        """Return a function that scores all of ``first``'s faces with all that it is given."""
        return judging_scorer(self, first)

    def embed(self, pairs: Pairs) -> Array:
        """Return a vector for each face, such that relatives' vectors point the same way."""
        return self.describe(pairs).own


def _held_out(faces: Described, index: Array, kin: Array, family: Array) -> tuple[Array, Array]:
    """Return the two scores of held-out relatives and look-alike strangers, and which is which."""
    scores, labels = [np.empty((0, 2))], [np.empty(0, dtype=bool)]
    for train, test in inner_splits(index, kin, family, _N_SPLITS):
        learned, tested = index[train[kin[train]]], index[test[kin[test]]]
        if len(tested):
            local = _Local.fit(faces.own, learned, count_families(family, learned))
            rows = np.vstack([tested, look_alike_strangers(faces.places, tested, family)])
            sides = (local.sides(local.centred(faces), weights) for weights in np.eye(2))
            scores.append(np.column_stack([paired_dot(*both, rows) for both in sides]))
            labels.append(np.arange(len(rows)) < len(tested))
    return np.vstack(scores), np.concatenate(labels)
