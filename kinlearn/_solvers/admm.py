"""ADMM for a smooth loss with a row-sparsity penalty, over positive semidefinite matrices.

The problem is split as in Fang et al. (2016): ``M`` carries the loss, ``W`` the penalty and
``Z`` the cone, with ``M = W = Z``. The iteration runs on ``state = Z + U``, one copy for each
constraint, because ``Z`` is the projection of its mean and the scaled duals ``U`` are the rest.
That makes it a plain fixed-point iteration, which can be accelerated.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from .._utils.typing import Array
from .anderson import Anderson
from .m_step import LBFGS, Curvature, Loss

MATRICES_IN_MEMORY = 64
_RELAXATION = 1.4
_M_STEP_REDUCTION = 0.25
_RHO_PERIOD = 5
# Where the constraints hardly bind, balancing the residuals would sink rho, and leave ever harder
# M-steps. So it does not fall below this share of the smooth part's curvature.
_RHO_FLOOR = 0.6
# It changes by at most the first factor at a time, and not at all between the other two.
_RHO_STEP, _RHO_SLACK = 10.0, (0.55, 1.8)
# A row under this many times tol of the whole may be dropped, if that costs the objective under
# this many times the square of tol.
_DOUBTFUL_ROW, _PRUNING_COST, _PRUNING_TOL = 5, 10, 1e-3
# Norms below this count as zero, on the scale of a problem that starts from M = I.
_SMALL = 1e-3


class Solution(NamedTuple):
    metric: Array
    duals: Array
    history: dict[str, Array]


def _symmetric(matrix: Array) -> Array:
    return (matrix + matrix.T) / 2


def _project_psd(matrix: Array) -> Array:
    matrix = _symmetric(matrix)
    # A pull towards the identity mostly keeps it inside the cone, which is far cheaper to confirm.
    with suppress(np.linalg.LinAlgError):
        np.linalg.cholesky(matrix)
        return matrix
    values, vectors = np.linalg.eigh(matrix)
    positive = values > 0
    factor = vectors[:, positive] * np.sqrt(values[positive])
    return factor @ factor.T


def _shrink_rows(matrix: Array, threshold: float) -> Array:
    norms = np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-300)
    return matrix * np.maximum(1 - threshold / norms, 0)


def first_rho(curvature: float, gamma: float, identity_weight: float) -> float:
    """Guess a good penalty, as a rule of thumb on the stiffness of the objective's three terms."""
    return max(0.5 * curvature + gamma + 0.3 * identity_weight, 0.01)


def _rho_factor(Z: Array, U: Array, last_Z: Array, last_U: Array, least: float) -> float:
    """Return the change in rho that balances the relative primal and dual residuals."""
    primal = np.linalg.norm(U - last_U) / max(float(np.linalg.norm(Z)), _SMALL)
    dual = np.linalg.norm(Z - last_Z) / max(float(np.linalg.norm(U)), 1e-12)
    balancing = np.sqrt(primal / max(float(dual), 1e-300))
    factor = float(np.clip(balancing, np.clip(least, 1 / _RHO_STEP, 1), _RHO_STEP))
    return 1.0 if _RHO_SLACK[0] < factor < _RHO_SLACK[1] else factor


def _keep_rows(matrix: Array, kept: Array) -> Array:
    """Zero the other rows and columns. A principal submatrix stays in the cone."""
    return np.where(np.outer(kept, kept), matrix, 0)


def _prune(metric: Array, objective: Callable[[Array], float], tol: float) -> Array:
    """Drop the rows that are as small as the error, where the objective does not miss them.

    A row that the cone holds at zero, and not the penalty, only fades out in W.
    """
    norms = np.linalg.norm(metric, axis=1)
    doubtful = np.flatnonzero((norms > 0) & (norms < _DOUBTFUL_ROW * tol * np.linalg.norm(metric)))
    if len(doubtful):
        allowed = objective(metric) * (1 + _PRUNING_COST * tol**2)
        for row in doubtful[np.argsort(norms[doubtful])]:
            pruned = _keep_rows(metric, np.arange(len(metric)) != row)
            if objective(pruned) > allowed:
                break
            metric = pruned
    return metric


def solve(
    loss: Loss,
    start: Array,
    duals: Array,
    *,
    curvature: Curvature | None,
    gamma: float,
    identity_weight: float,
    rho: float,
    tol: float,
    max_iter: int,
) -> Solution:
    """Minimise ``loss(M) + gamma * sum_i ||M_i|| + identity_weight / 2 * ||M - I||^2``.

    ``duals`` holds the multipliers of ``M = Z`` and ``W = Z``. The run has converged if the
    last entry of ``history["residual"]`` is at most ``tol``.
    """
    identity = np.eye(len(start))
    Z, U = start, duals / rho
    last_Z, last_U = Z, U
    m_step, accelerate = LBFGS(loss, start, curvature), Anderson(U.size)
    history = []

    def penalty(sparse: Array, dense: Array) -> float:
        distance = np.linalg.norm(dense - identity)
        return gamma * np.linalg.norm(sparse, axis=1).sum() + identity_weight / 2 * distance**2

    for iteration in range(1, max_iter + 1):
        stiffness = rho + identity_weight
        centre = (rho * _symmetric(Z - U[0]) + identity_weight * identity) / stiffness
        M = m_step(centre, stiffness, _M_STEP_REDUCTION)
        # The paper symmetrises W here, which is not the proximal step and misses the optimum.
        W = _shrink_rows(Z - U[1], gamma / rho)
        step = np.stack([M - Z, W - Z])

        size = float(np.linalg.norm(Z))
        dual_size = float(np.linalg.norm(U)) + size * identity_weight / rho
        residual = np.linalg.norm(step) / max(min(size, dual_size), _SMALL)
        history.append((m_step.value + penalty(W, M), residual, rho))
        if residual <= tol or iteration == max_iter:
            break

        # A change of rho would keep a jump that the acceleration is about to take back.
        if iteration % _RHO_PERIOD == 0 and not accelerate.regrets(step):
            least = _RHO_FLOOR * (identity_weight + m_step.flattest) / rho
            if (factor := _rho_factor(Z, U, last_Z, last_U, least)) != 1:
                rho, U = rho * factor, U / factor
                accelerate.reset()
                continue
        last_Z, last_U = Z, U
        state = accelerate(Z + U, _RELAXATION * step)
        Z = _project_psd((state[0] + state[1]) / 2)
        U = state - Z

    metric = _keep_rows(Z, np.linalg.norm(W, axis=1) > 0)  # Only W has exact zeros.
    if gamma > 0:
        metric = _prune(metric, lambda M: loss(M)[0] + penalty(M, M), min(tol, _PRUNING_TOL))
    columns = dict(zip(("objective", "residual", "rho"), np.array(history).T, strict=True))
    return Solution(metric, rho * U, columns)
