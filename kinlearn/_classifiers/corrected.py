"""Learning from a few families without losing what a fitted model knows."""

from collections.abc import Callable
from copy import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from .._pairs.families import count_families, find_families
from .._pairs.folds import inner_splits
from .._pairs.leakage import remember_training, warn_if_scored_on_training
from .._pairs.pairs import Pairs, PairsLike
from .._pairs.validation import as_labels, as_pairs
from .._scoring.calibration import Calibration
from .._scoring.parts import ModelParts
from .._scoring.scorer import PairClassifier
from .._scoring.templates import Persons, Templates
from .._solvers.logistic import fit_logistic
from .._utils.arrays import dot_products
from .._utils.parameters import check_number
from .._utils.typing import Array
from .calibrated import CalibratedPipeline
from .normalization.normalizer import normalized_scores
from .normalization.strangers import against_look_alikes

_N_SPLITS = 5


def _centred(faces: Templates, centre: Array) -> Templates:
    embedding, nuisance = np.split(centre, [faces.embedding.shape[1]])
    return faces.replace(embedding=faces.embedding - embedding, nuisance=faces.nuisance - nuisance)


def _local_traits(faces: Templates, kin_pairs: Array, family: Array) -> tuple[Array, Array]:
    """Return what a collection's faces have in common, and what its relatives share beyond that."""
    vectors = np.hstack([faces.embedding, faces.nuisance])[np.unique(kin_pairs)]
    mean = vectors.mean(axis=0)
    # This is the mean's squared length by luck alone.
    chance = np.square(vectors).sum(axis=1).mean() / count_families(family, kin_pairs)
    centre = mean * max(0, 1 - chance / max(mean @ mean, 1e-12))
    first, second = faces.embedding[kin_pairs.T] - centre[: faces.embedding.shape[1]]
    shared = first.T @ second
    return centre, (shared + shared.T) / max(float(np.linalg.norm(shared)), 1e-12)


def _two_scores(first: Templates, second: Templates, index: Array | None, shared: Array) -> Array:
    """Return the fitted model's scores and the local ones, along the last axis."""
    local = dot_products(first.embedding @ shared, second.embedding, index)
    return np.stack([normalized_scores(first, second, index), local], axis=-1)


class CorrectedClassifier(MetaEstimatorMixin, PairClassifier):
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

    def __init__(self, estimator: BaseEstimator, *, prior_families: float = 30.0) -> None:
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

    def fit(self, X: PairsLike, y: ArrayLike) -> Self:
        """Learn the correction."""
        pairs, base = as_pairs(X), self._base
        kin, classes = as_labels(y, len(pairs))
        rest, crops = ModelParts(base).crop(pairs)
        faces, family = rest.encode(crops), find_families(pairs, kin)
        self.centre_, self.shared_ = _local_traits(faces, pairs.index[kin], family)
        self.weights_, self.trust_ = np.array([base.slope_, 0]), 0.0
        # In these units a similarity is the fitted model's log-odds, apart from its threshold.
        calibration = base.calibration_._replace(threshold=0.0, limit=np.inf).for_log_odds()
        calibration = calibration._replace(
            threshold=base.slope_ * base.threshold_, limit=base.calibration_.limit
        )
        scores, is_kin = _held_out(faces, pairs.index, kin, family)
        if len(np.unique(is_kin)) == 2:
            n_families = count_families(family, pairs.index[kin])
            prior = check_number("prior_families", self.prior_families)
            self.trust_ = trust = n_families / (n_families + prior)
            weights, intercept = fit_logistic(scores, is_kin, ridge=1 / n_families)
            self.weights_ += trust * (weights - self.weights_)
            local = Calibration(1.0, -intercept).with_rates(scores @ weights, is_kin)
            calibration = calibration.towards(local, trust)
        self.calibration_, self.classes_ = calibration, classes
        remember_training(self, pairs)
        return self

    def encode(self, pairs: Pairs) -> Templates:
        """Return the fitted model's templates, centred on your collection."""
        check_is_fitted(self, "classes_")
        warn_if_scored_on_training(self, pairs)
        return _centred(self._base.encode(pairs), self.centre_)

    def compare(self, first: Templates, second: Templates, index: Array | None = None) -> Array:
        """Return the similarities of the templates in ``index``, or of all against all."""
        return _two_scores(first, second, index, self.shared_) @ self.weights_

    def _pool(self, persons: Persons) -> Templates | None:
        return self._base._pool(persons)

    def _with_members(self, change: Callable[[BaseEstimator], BaseEstimator]) -> Self:
        return copy(self).set_params(estimator=FrozenEstimator(change(self.estimator)))


def _held_out(faces: Templates, index: Array, kin: Array, family: Array) -> tuple[Array, Array]:
    """Return the two scores of held-out relatives and look-alike strangers, and which is which."""
    scores, labels = [np.empty((0, 2))], [np.empty(0, dtype=bool)]
    for train, test in inner_splits(index, kin, family, _N_SPLITS):
        learned, tested = index[train[kin[train]]], index[test[kin[test]]]
        if len(tested):
            centre, shared = _local_traits(faces, learned, family)
            centred = _centred(faces, centre)
            rows, is_kin = against_look_alikes(faces, tested, family)
            scores.append(_two_scores(centred, centred, rows, shared))
            labels.append(is_kin)
    return np.vstack(scores), np.concatenate(labels)
