"""SSML with its parameters chosen along a warm-started path."""

from collections.abc import Sequence
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils.parallel import Parallel, delayed

from .._pairs.pairs import Pairs
from .._utils.typing import Array, Split
from ..model_selection import KinshipKFold
from .ssml import SSMLClassifier

_PATH_TOL = 1e-2


def _score_path(
    model: SSMLClassifier,
    candidates: list[dict[str, Any]],
    pairs: Pairs,
    y: Array,
    weight: Array,
    split: Split,
    scoring: Any,
) -> list[float]:
    (X_train, y_train), (X_test, y_test) = ((pairs[rows], y[rows]) for rows in split)
    weighed = {"sample_weight": weight[split[1]]} if np.ptp(weight) else {}
    scorer = check_scoring(model, scoring)
    fits = (model.set_params(**p).fit(X_train, y_train, weight[split[0]]) for p in candidates)
    return [scorer(fitted, X_test, y_test, **weighed) for fitted in fits]


class SSMLClassifierCV(SSMLClassifier):
    """:class:`SSMLClassifier` with its parameters chosen by family-disjoint cross-validation.

    On each fold, every candidate starts from the last one's solution. As with
    ``LogisticRegressionCV``, earlier steps of a pipeline are fitted once, not for each fold.

    Parameters
    ----------
    deltas : sequence of float, default=(1.0, 2.0, 5.0)
        The candidates for ``delta``.
    gammas : sequence of float, default=(0.1, 1.0)
        The candidates for ``gamma``.
    identity_weights : sequence, default=("auto",)
        The candidates for ``identity_weight``.
    cv : int, splitter or iterable, default=5
        An integer means that many folds of :class:`~kinlearn.model_selection.KinshipKFold`.
    scoring : str or callable, default="roc_auc"
        What to maximise. The area under the ROC curve is less noisy than accuracy.
    negatives, normalize, tol, max_iter
        As in :class:`SSMLClassifier`. Candidates are ranked at a ``tol`` of at least 0.01.
    n_jobs : int, default=None
        The number of folds to run at once.

    Attributes
    ----------
    best_params_ : dict
        The chosen ``delta``, ``gamma`` and ``identity_weight``.
    cv_results_ : dict
        The "params" of each candidate, its "test_scores" by fold and their "mean_test_score".
    metric_, support_, history_
        As in :class:`SSMLClassifier`, for the fit on all the pairs.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from kinlearn import SSMLClassifierCV
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.features import HOG
    >>> from kinlearn.preprocessing import IntraClassWhitening
    >>> data = make_kin_faces(60)
    >>> model = make_pipeline(HOG(), IntraClassWhitening(), SSMLClassifierCV())
    >>> sorted(model.fit(data.X, data.y)[-1].best_params_)
    ['delta', 'gamma', 'identity_weight']
    """

    _stored = ("best_params_", "cv_results_")

    def __init__(
        self,
        deltas: Sequence[float] = (1.0, 2.0, 5.0),
        gammas: Sequence[float] = (0.1, 1.0),
        *,
        identity_weights: Sequence[float | str] = ("auto",),
        cv: Any = 5,
        scoring: Any = "roc_auc",
        negatives: str = "auto",
        normalize: bool = True,
        tol: float = 1e-3,
        max_iter: int = 1000,
        n_jobs: int | None = None,
    ) -> None:
        self.deltas = deltas
        self.gammas = gammas
        self.identity_weights = identity_weights
        self.cv = cv
        self.scoring = scoring
        self.negatives = negatives
        self.normalize = normalize
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs

    def _learn(self, pairs: Pairs, kin: Array, weight: Array) -> Array:
        grid = product(self.deltas, self.identity_weights, sorted(self.gammas))
        candidates = [{"delta": d, "gamma": g, "identity_weight": w} for d, w, g in grid]
        if not candidates:
            raise ValueError("deltas, gammas and identity_weights must each hold a value.")
        splitter = (
            KinshipKFold(int(self.cv)) if isinstance(self.cv, Integral) else check_cv(self.cv)
        )
        path = self._single(tol=max(self.tol, _PATH_TOL), warm_start=True)
        y = kin.astype(int)
        scores = Parallel(self.n_jobs)(
            delayed(_score_path)(clone(path), candidates, pairs, y, weight, split, self.scoring)
            for split in splitter.split(pairs, y)
            if 0 < y[split[1]].mean() < 1
        )
        if not scores:
            raise ValueError("No test fold holds both kin and non-kin pairs; use fewer folds.")
        means = np.mean(scores, axis=0)
        self.best_params_ = candidates[means.argmax()]
        self.cv_results_ = {
            "params": candidates,
            "test_scores": np.transpose(scores),
            "mean_test_score": means,
        }
        return self._solve(pairs, kin, weight, self._single(tol=self.tol, **self.best_params_))

    def _single(self, **params: Any) -> SSMLClassifier:
        shared = {name: getattr(self, name) for name in ("negatives", "normalize", "max_iter")}
        return SSMLClassifier(**shared, **params)
