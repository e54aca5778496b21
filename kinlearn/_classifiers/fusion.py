"""Fusing the scores of several pair classifiers."""

import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import check_scalar
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from .._pairs.families import deal_families, find_families, uncut_folds
from .._pairs.pairs import Pairs
from .._pairs.pipelines import hoist_image_steps
from .._pairs.validation import as_labels, as_pairs
from .._solvers.logistic import fit_logistic
from .._utils.typing import Array, Split
from .base import PairClassifier, Scorer, pair_scores
from .matrix import scorer_for


def _fit_member(estimator: Any, pairs: Pairs, y: Array, splits: list[Split]) -> tuple[Any, Array]:
    rest, features = hoist_image_steps(estimator, pairs)
    held_out = [
        pair_scores(clone(rest).fit(features[train], y[train]), features[test])
        for train, test in splits
    ]
    return clone(estimator).fit(pairs, y), np.concatenate([[], *held_out])


class FusionClassifier(MetaEstimatorMixin, PairClassifier):
    """A weighted sum of several classifiers' scores, fitted on held-out families.

    Unlike ``StackingClassifier`` it need not test every pair, so it also works where non-kin
    pairs link all the families. Its weights are positive, and the result is calibrated.

    Parameters
    ----------
    estimators : list of (str, estimator)
        Named pair classifiers or pipelines, whose parameters are set as ``name__parameter``.
    n_splits : int, default=5
        The number of family-disjoint folds that give the held-out scores.
    n_jobs : int, default=None
        The number of estimators to fit at once.

    Attributes
    ----------
    estimators_ : list of estimator
        The estimators, fitted on all the pairs.
    coef_ : ndarray of shape (n_estimators,)
        The weight of each one's score.

    Examples
    --------
    >>> from kinlearn import FusionClassifier, make_verifier
    >>> from kinlearn.datasets import make_kin_faces
    >>> data = make_kin_faces(60)
    >>> members = [(name, make_verifier(name)) for name in ("ssml-lbp", "ssml-hog")]
    >>> FusionClassifier(members).fit(data.X, data.y).coef_.shape
    (2,)
    """

    _stored = ("estimators_", "coef_")

    def __init__(
        self, estimators: Sequence[tuple[str, Any]], *, n_splits: int = 5, n_jobs: int | None = None
    ) -> None:
        self.estimators = estimators
        self.n_splits = n_splits
        self.n_jobs = n_jobs

    def _named(self) -> dict[str, Any]:
        try:
            return dict(self.estimators)
        except (TypeError, ValueError):
            return {}  # Parameters are checked in fit, and not before.

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, with those of the estimators if ``deep``."""
        params: dict[str, Any] = super().get_params(deep=False)
        for name, estimator in self._named().items() if deep else ():
            params[name] = estimator
            params |= {f"{name}__{key}": value for key, value in estimator.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, or replace an estimator by its name."""
        self.estimators = params.pop("estimators", self.estimators)
        if any(name in params for name in self._named()):
            self.estimators = [(name, params.pop(name, old)) for name, old in self.estimators]
        super().set_params(**params)
        return self

    def fit(self, X: Any, y: Any) -> Self:
        """Fit each estimator, and weigh them by their scores on held-out families."""
        names = list(self._named())
        if not names or len(names) < len(self.estimators):
            raise ValueError("estimators must be a list of (name, estimator), with distinct names.")
        pairs = as_pairs(X)
        kin, classes = as_labels(y, len(pairs))
        splits = self._splits(pairs, kin)
        results = Parallel(self.n_jobs)(
            delayed(_fit_member)(estimator, pairs, kin.astype(int), splits)
            for _, estimator in self.estimators
        )
        self.estimators_ = [estimator for estimator, _ in results]
        self.coef_, intercept = np.full(len(names), 1 / len(names)), 0.0
        if splits:
            scores = np.column_stack([scores for _, scores in results])
            tested = kin[np.concatenate([test for _, test in splits])]
            self.coef_, intercept = fit_logistic(scores, tested, ridge=2 / len(tested))
        self.slope_, self.threshold_, self.classes_ = 1.0, -intercept, classes
        return self

    @property
    def n_features_in_(self) -> int:
        """The number of features of one face."""
        return int(self.estimators_[0].n_features_in_)

    def _splits(self, pairs: Pairs, kin: Array) -> list[Split]:
        n_splits = check_scalar(self.n_splits, "n_splits", Integral, min_val=2)
        family = find_families(pairs, kin)
        fold = deal_families(pairs.index, kin, family, [1 / n_splits] * n_splits, None)
        tested = uncut_folds(pairs.index, fold)
        splits = [
            (np.flatnonzero((fold[pairs.index] != k).all(axis=1)), np.flatnonzero(tested == k))
            for k in np.unique(tested[tested >= 0])
        ]
        parts = [kin[tested >= 0], *(kin[train] for train, _ in splits)]
        if any(len(np.unique(part)) < 2 for part in parts):
            warnings.warn(
                f"{family.max() + 1} families are too few to hold some out, so the fusion "
                "averages its estimators' scores.",
                stacklevel=3,
            )
            return []
        return splits

    def pair_similarity(self, X: Any) -> Array:
        """Return the weighted sum of the estimators' scores."""
        check_is_fitted(self, "classes_")
        pairs = as_pairs(X)
        return self.coef_ @ np.array([pair_scores(model, pairs) for model in self.estimators_])

    def scorer(self, first: Pairs) -> Scorer:
        """Return a function that scores all of ``first`` with other faces."""
        members = [scorer_for(model, first) for model in self.estimators_]
        return lambda second: self._log_odds(
            np.tensordot(self.coef_, [score(second) for score in members], 1)
        )
