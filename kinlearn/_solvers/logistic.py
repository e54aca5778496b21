"""From scores to probabilities."""

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit

from .._utils.typing import Array

_MIN_SLOPE = 1e-3
# The intercept is free, so its bound lies out of reach.
_MIN_INTERCEPT = -100
_MAX_STEPS, _LAST_STEP = 50, 1e-7


def fit_logistic(
    scores: Array, kin: Array, ridge: float = 0.0, counts: Array | None = None
) -> tuple[Array, float]:
    """Return positive weights for the columns of ``scores``, and an intercept.

    The two classes weigh the same, so the result is the log-odds at an even prior. Targets
    are smoothed as by Platt (1999), which keeps it finite where the classes are separable.
    ``ridge`` penalises the weights of the standardised columns. Each row stands for its ``counts``.
    """
    counts = np.ones(len(kin)) if counts is None else counts
    n_kin, n_other = counts[kin].sum(), counts[~kin].sum()
    smoothing = 1 / (min(n_kin, n_other) + 2)
    target = np.where(kin, 1 - smoothing, smoothing)
    weight = counts * np.where(kin, 0.5 / n_kin, 0.5 / n_other)
    mean, spread = weight @ scores, scores.std(axis=0)
    varies = spread > 1e-12 * np.abs(mean)
    spread = np.where(varies, spread, 1)
    design = np.column_stack([(scores - mean) / spread, np.ones(len(scores))])
    penalty = np.append(np.full(scores.shape[1], ridge + 1e-9), 0)
    lower = np.append(np.full(scores.shape[1], _MIN_SLOPE), _MIN_INTERCEPT)
    theta = np.maximum(lower, 0)
    for _ in range(_MAX_STEPS):
        p = expit(design @ theta)
        gradient = design.T @ (weight * (p - target)) + penalty * theta
        hessian = (design.T * (weight * (p * (1 - p) + 1e-6))) @ design + np.diag(penalty)
        # Newton's step within the bounds is a non-negative least-squares problem.
        root = np.linalg.cholesky(hessian).T
        goal = root @ (theta - lower) - np.linalg.solve(root.T, gradient)
        step = lower + nnls(root, goal)[0] - theta
        theta = theta + step / max(1, np.abs(step).max())
        if np.abs(step).max() < _LAST_STEP:
            break
    coef = theta[:-1] / spread
    return coef, float(theta[-1] - coef @ mean)
