"""Fusing the scores of several pair classifiers."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from .._pairs.families import find_families
from .._pairs.pairs import Pairs
from .._pairs.pipelines import hoist_image_steps, with_steps_before
from .._pairs.validation import as_labels, as_pairs
from .._solvers.logistic import fit_logistic
from .._utils.arrays import lengths, unit_length
from .._utils.typing import Array, Split
from .._utils.workers import using_workers
from .base import PairClassifier, Scorer, pair_scores
from .held_out import inner_splits
from .matrix import embed_faces, scorer_for


def _fit_member(rest: Any, features: Pairs, y: Array, splits: list[Split]) -> tuple[Any, Array]:
    held_out = [
        pair_scores(clone(rest).fit(features[train], y[train]), features[test])
        for train, test in splits
    ]
    return clone(rest).fit(features, y), np.concatenate([[], *held_out])


class FusionClassifier(MetaEstimatorMixin, PairClassifier):
    """A weighted sum of several classifiers' scores, fitted on held-out families.

    Unlike ``StackingClassifier`` it need not test every pair, so it also works where non-kin
    pairs link all the families. Its weights are positive, and the result is calibrated.

    Parameters
    ----------
    estimators : list of (str, estimator)
        Named pair classifiers or pipelines, whose parameters are set as ``name__parameter``.
    n_splits : int, default=5
        The number of family-disjoint folds that give the held-out scores. On large data only the
        first is needed.
    n_jobs : int, default=None
        The number of workers that extract features, and of estimators to fit at once.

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
        family = find_families(pairs, kin)
        if not (splits := inner_splits(pairs.index, kin, family, self.n_splits)):
            warnings.warn(
                f"{family.max() + 1} families are too few to hold some out, so the fusion "
                "averages its estimators' scores.",
                stacklevel=2,
            )
        # Extraction comes first and here, where its results stay in the cache for later calls.
        heads = [hoist_image_steps(member, pairs, self.n_jobs) for _, member in self.estimators]
        results = Parallel(self.n_jobs)(
            delayed(_fit_member)(head.rest, head.X, 1 * kin, splits) for head in heads
        )
        self.estimators_ = [
            with_steps_before(head.steps, rest)
            for head, (rest, _) in zip(heads, results, strict=True)
        ]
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

    def pair_similarity(self, X: Any) -> Array:
        """Return the weighted sum of the estimators' scores."""
        check_is_fitted(self, "classes_")
        pairs = as_pairs(X)
        with using_workers(self.n_jobs):
            return self.coef_ @ np.array([pair_scores(model, pairs) for model in self.estimators_])

    def embed(self, pairs: Pairs) -> Array:
        """Return the estimators' vectors of each face, side by side and weighted."""
        with using_workers(self.n_jobs):
            parts = [embed_faces(model, pairs) for model in self.estimators_]
        shares = self.coef_ / self.coef_.sum()
        mean_length = np.exp(np.log(np.hstack([*map(lengths, parts)])) @ shares)[:, None]
        weighted = [
            share**0.5 * unit_length(part) for share, part in zip(shares, parts, strict=True)
        ]
        return mean_length * np.hstack(weighted)

    def scorer(self, first: Pairs) -> Scorer:
        """Return a function that scores all of ``first`` with other faces."""
        with using_workers(self.n_jobs):
            members = [scorer_for(model, first) for model in self.estimators_]

        def score(second: Pairs) -> Array:
            with using_workers(self.n_jobs):
                scores = [member(second) for member in members]
            return self._log_odds(np.tensordot(self.coef_, scores, 1))

        return score
