"""An ensemble of pair classifiers."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from .._pairs.families import count_families, find_families
from .._pairs.folds import inner_splits
from .._pairs.pairs import Pairs, PairsLike
from .._pairs.validation import as_labels, as_pairs
from .._scoring.calibration import Calibration, supported_log_odds
from .._scoring.parts import ModelParts, log_odds
from .._scoring.scorer import PairClassifier
from .._scoring.templates import Templates
from .._solvers.logistic import fit_logistic
from .._utils.arrays import lengths, unit_length
from .._utils.typing import Array, Split
from .._utils.workers import using_workers


def _fit_member(
    rest: BaseEstimator, features: Pairs, y: Array, splits: list[Split]
) -> tuple[BaseEstimator, Array]:
    held_out = [
        log_odds(clone(rest).fit(features[train], y[train]), features[test])
        for train, test in splits
    ]
    return clone(rest).fit(features, y), np.concatenate([[], *held_out])


class FusionClassifier(MetaEstimatorMixin, PairClassifier):
    """An ensemble: a weighted sum of classifiers' scores, fitted on held-out families.

    Unlike ``StackingClassifier`` it need not test every pair, so it also works where non-kin
    pairs link all the families. Its weights are positive, and the result is calibrated.

    Parameters
    ----------
    estimators : list of (str, estimator)
        Named pair classifiers or pipelines, whose parameters are set as ``name__parameter``.
    n_splits : int, default=5
        The number of family-disjoint folds that give the held-out scores. On large data only the
        first is needed.
    min_faces : dict, default=None
        Maps an estimator's name to the fewest training faces with which it takes part.
    n_jobs : int, default=None
        The number of workers that extract features, and of estimators to fit at once.

    Attributes
    ----------
    estimators_ : list of estimator
        The estimators that take part, fitted on all the pairs.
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
        self,
        estimators: Sequence[tuple[str, BaseEstimator]],
        *,
        n_splits: int = 5,
        min_faces: Mapping[str, int] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimators = estimators
        self.n_splits = n_splits
        self.min_faces = min_faces
        self.n_jobs = n_jobs

    def _named(self) -> dict[str, Any]:
        try:
            return dict(self.estimators)
        except TypeError, ValueError:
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

    def fit(self, X: PairsLike, y: ArrayLike) -> Self:
        """Fit each estimator, and weigh them by their scores on held-out families."""
        names = list(self._named())
        if not names or len(names) < len(self.estimators):
            raise ValueError("estimators must be a list of (name, estimator), with distinct names.")
        pairs = as_pairs(X)
        kin, classes = as_labels(y, len(pairs))
        family, fewest = find_families(pairs, kin), self.min_faces or {}
        members = [m for name, m in self.estimators if len(pairs.faces) >= fewest.get(name, 0)]
        if not members or fewest.keys() - set(names):
            raise ValueError(f"min_faces must name some of {names}, and leave one to take part.")
        if not (splits := inner_splits(pairs.index, kin, family, self.n_splits)):
            warnings.warn(
                f"{family.max() + 1} families are too few to hold some out, so the ensemble "
                "averages its estimators' scores.",
                stacklevel=2,
            )
        # Extraction comes first and here, where its results stay in the cache for later calls.
        heads = [ModelParts(member).hoist(pairs, self.n_jobs) for member in members]
        results = Parallel(self.n_jobs)(
            delayed(_fit_member)(rest, features, 1 * kin, splits) for _, rest, features in heads
        )
        self.estimators_ = [
            ModelParts(rest).with_steps_before(steps)
            for (steps, *_), (rest, _) in zip(heads, results, strict=True)
        ]
        self.coef_, intercept = np.full(len(members), 1 / len(members)), 0.0
        if splits:
            scores = np.column_stack([scores for _, scores in results])
            tested = kin[np.concatenate([test for _, test in splits])]
            self.coef_, intercept = fit_logistic(scores, tested, ridge=2 / len(tested))
        limit = supported_log_odds(count_families(family, pairs.index[kin]))
        self.calibration_, self.classes_ = Calibration(1.0, -intercept, limit=limit), classes
        return self

    @property
    def n_features_in_(self) -> int:
        """The number of features of one face."""
        return int(self.estimators_[0].n_features_in_)

    def encode(self, pairs: Pairs) -> Templates:
        """Return the estimators' templates of each face, as the fields ``member0`` and so on."""
        check_is_fitted(self, "classes_")
        with using_workers(self.n_jobs):
            members = [ModelParts(model).encode(pairs) for model in self.estimators_]
        fields = {f"member{i}": templates for i, templates in enumerate(members)}
        if all("embedding" in templates for templates in members):
            return Templates(**fields, embedding=self._embedding)
        return Templates(**fields)

    def compare(self, first: Templates, second: Templates, index: Array | None = None) -> Array:
        """Return the weighted sum of the estimators' log-odds."""
        members = zip(
            self.estimators_, self._of_members(first), self._of_members(second), strict=True
        )
        return np.tensordot(
            self.coef_, [ModelParts(m).compare(a, b, index) for m, a, b in members], 1
        )

    def _of_members(self, faces: Templates) -> list[Templates]:
        return [getattr(faces, f"member{i}") for i in range(len(self.estimators_))]

    def _embedding(self, faces: Templates) -> Array:
        """Return the estimators' embeddings, side by side and weighted."""
        parts = [templates.embedding for templates in self._of_members(faces)]
        shares = self.coef_ / self.coef_.sum()
        mean_length = np.exp(np.log(np.hstack([*map(lengths, parts)])) @ shares)[:, None]
        weighted = [
            share**0.5 * unit_length(part) for share, part in zip(shares, parts, strict=True)
        ]
        return mean_length * np.hstack(weighted)

    def _with_members(self, change: Callable[[BaseEstimator], BaseEstimator]) -> Self:
        result = copy(self)
        result.estimators_ = [change(member) for member in self.estimators_]
        return result
