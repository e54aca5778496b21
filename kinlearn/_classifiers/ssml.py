"""Sparse similarity metric learning."""

import warnings
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from .._pairs.families import find_families
from .._pairs.pairs import Pairs, PairsLike
from .._solvers import admm
from .._solvers.ssml import Problem
from .._utils.parameters import check_count, check_number, check_option
from .._utils.typing import Array
from .metric import MetricClassifier

# Above this many features, the automatic pull towards the identity grows with their number.
_MANY_FEATURES = 200
# Single precision is twice as fast, and its rounding lies far below a tol of this size.
_SINGLE_PRECISION_TOL = 1e-4


@lru_cache(maxsize=4)
def _square_root(content: bytes, size: int) -> Array:
    values, basis = np.linalg.eigh(np.frombuffer(content).reshape(size, size))
    return (basis * np.sqrt(np.maximum(values, 0))) @ basis.T


class SSMLClassifier(MetricClassifier):
    r"""Sparse similarity metric learning (Fang et al., 2016), solved by ADMM.

    Over positive semidefinite :math:`M`, and on vectors scaled to unit length, it minimises

    .. math::

        \sum_k \frac{w_k}{\delta} \log\left(1 + e^{\delta y_k (\mu - a_k^\top M b_k)}\right)
        + \gamma \sum_i \lVert M_i \rVert_2 + \frac{\lambda}{2} \lVert M - I \rVert_F^2

    Kin pairs weigh 1, and non-kin pairs together weigh as much as the kin pairs. :math:`\mu`
    is the weighted mean similarity at :math:`M = I`. The paper's problem is
    ``identity_weight=0, negatives="listed"``, and its score is ``normalize=False``.

    Parameters
    ----------
    delta : float, default=2.0
        The sharpness of the loss.
    gamma : float, default=0.1
        The strength of the row sparsity. Rows start to drop once it exceeds ``identity_weight``,
        so by default none does.
    identity_weight : float or "auto", default="auto"
        The pull :math:`\lambda` towards the identity. "auto" is the mean number of kin pairs
        that a face is in, because pairs that share a face repeat the same evidence. Above 200
        features it grows in step with their number.
    negatives : {"auto", "all", "listed"}, default="auto"
        "listed" uses the non-kin pairs of ``X``. "all" uses every first face with every second
        face of another family, without building those pairs. "auto" does the same below 512
        faces a side, and above that within random blocks of about 256, so that time is linear.
    normalize : bool or "nearest", default=True
        Standardise each score by the training faces, as in :class:`CosineClassifier`.
    rho : float or "auto", default="auto"
        ADMM's starting penalty, which then adapts. It affects the speed, not the optimum.
    tol : float, default=1e-3
        The relative residual at which ADMM stops.
    max_iter : int, default=1000
        The largest number of ADMM iterations.
    warm_start : bool, default=False
        Start from the solution of the last fit.

    Attributes
    ----------
    metric_ : ndarray of shape (n_features, n_features)
        The matrix :math:`M`, with exact zeros in the dropped rows and columns.
    support_ : ndarray of shape (n_features,)
        Which features are selected.
    mu_, identity_weight_ : float
        The values of :math:`\mu` and :math:`\lambda`.
    history_ : dict of ndarray
        The "objective", "residual" and "rho" of each iteration.
    n_iter_ : int
        The number of iterations.
    classes_, threshold_, slope_
        As in :class:`CosineClassifier`.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from kinlearn import SSMLClassifier
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.features import LBP
    >>> from kinlearn.preprocessing import IntraClassWhitening
    >>> data = make_kin_faces(100, random_state=0)
    >>> model = make_pipeline(LBP(), IntraClassWhitening(30), SSMLClassifier())
    >>> model.fit(data.X, data.y)[-1].metric_.shape
    (30, 30)
    """

    _stored: tuple[str, ...] = (
        "metric_",
        "duals_",
        "history_",
        "n_iter_",
        "mu_",
        "identity_weight_",
    )

    def __init__(
        self,
        delta: float = 2.0,
        gamma: float = 0.1,
        *,
        identity_weight: float | str = "auto",
        negatives: str = "auto",
        normalize: bool | str = True,
        rho: float | str = "auto",
        tol: float = 1e-3,
        max_iter: int = 1000,
        warm_start: bool = False,
    ) -> None:
        self.delta = delta
        self.gamma = gamma
        self.identity_weight = identity_weight
        self.negatives = negatives
        self.normalize = normalize
        self.rho = rho
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start

    @property
    def support_(self) -> Array:
        """Which features are selected."""
        return np.asarray(self.metric_.any(axis=1))

    def fit(
        self, X: PairsLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn the metric and its calibration.

        Parameters
        ----------
        X : Pairs or array-like
            Pairs of feature vectors.
        y : array-like of shape (n_pairs,)
            Labels, of which the larger means kin.
        sample_weight : array-like of shape (n_pairs,), default=None
            How many times each pair counts, in the objective and in the calibration. The non-kin
            pairs still weigh as much in all as the kin pairs, and unlisted ones weigh the same.
        """
        return self._fit(X, y, sample_weight)

    def _learn(self, pairs: Pairs, kin: Array, weight: Array) -> Array:
        return self._solve(pairs, kin, weight, self)

    def _solve(self, pairs: Pairs, kin: Array, weight: Array, settings: SSMLClassifier) -> Array:
        d = pairs.faces.shape[1]
        self._check_room_for(admm.MATRICES_IN_MEMORY)
        check_option("negatives", settings.negatives, ("auto", "all", "listed"))
        check_count("max_iter", settings.max_iter)
        family = find_families(pairs, kin)
        repeats = 2 * weight[kin].sum() / np.count_nonzero(np.bincount(pairs.index[kin].ravel()))
        pull = repeats * max(1, d / _MANY_FEATURES)
        identity_weight = check_number("identity_weight", settings.identity_weight, auto=pull)
        delta = check_number("delta", settings.delta, positive=True)
        gamma, tol = check_number("gamma", settings.gamma), check_number("tol", settings.tol)

        start, duals = np.eye(d), np.zeros((2, d, d))
        if settings.warm_start and getattr(self, "metric_", start[0]).shape == start.shape:
            start, duals = self.metric_, self.duals_
        dtype = np.float32 if tol >= _SINGLE_PRECISION_TOL else np.float64
        faces = self._vectors(pairs.faces).astype(dtype, copy=False)
        problem = Problem(faces, pairs.index, kin, family, delta, settings.negatives, weight)
        guess = admm.first_rho(problem.mean_curvature, gamma, identity_weight)
        rho = check_number("rho", settings.rho, auto=guess, positive=True)
        solution = admm.solve(
            problem.loss,
            start,
            duals,
            curvature=problem.curvature(),
            gamma=gamma,
            identity_weight=identity_weight,
            rho=rho,
            tol=tol,
            max_iter=settings.max_iter,
        )
        self.metric_: Array = solution.metric
        self.duals_: Array = solution.duals
        self.history_, self.n_iter_ = solution.history, len(solution.history["residual"])
        self.mu_, self.identity_weight_ = problem.loss.mu, identity_weight
        residual = self.history_["residual"][-1]
        if residual > tol:
            warnings.warn(
                f"ADMM stopped after {self.n_iter_} iterations with a residual of {residual:.1e}, "
                f"above tol={tol:g}. Raise max_iter, gamma or identity_weight.",
                ConvergenceWarning,
                stacklevel=4,
            )
        return problem.optimism(self.metric_, gamma, identity_weight)

    def _times_metric(self, vectors: Array) -> Array:
        return vectors @ self.metric_

    def _project(self, vectors: Array) -> Array:
        return vectors @ _square_root(self.metric_.astype(float).tobytes(), len(self.metric_))
