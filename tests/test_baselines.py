"""The baselines of the benchmarks, against cvxpy."""

import runpy
from pathlib import Path

import cvxpy as cp
import numpy as np
from numpy.testing import assert_allclose

from .helpers import vector_pairs

BASELINES = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "baselines.py"))
X, Y = vector_pairs(40, 5, heritable=2)


def distances(gaps, metric):
    return cp.sum(cp.multiply(gaps @ metric, gaps), axis=1)


def test_gsml_reaches_the_optimum_and_has_a_low_rank():
    near, far = BASELINES["triplets"](X, Y == 1)
    metric = cp.Variable((5, 5), PSD=True)
    losses = cp.logistic(1 + distances(near, metric) - distances(far, metric))
    cp.Problem(cp.Minimize(cp.mean(losses) + 0.003 * cp.trace(metric))).solve(cp.CLARABEL)
    ours = BASELINES["GSML"](0.003, tol=1e-5).fit(X, Y).metric_
    assert_allclose(ours, metric.value, atol=5e-3)
    assert 0 < np.linalg.matrix_rank(ours, tol=1e-3) < 5


def test_ldml_gives_the_log_odds_of_the_likeliest_distance():
    gaps = BASELINES["differences"](X)
    metric, bias = cp.Variable((5, 5), symmetric=True), cp.Variable()
    log_odds = bias - distances(gaps, metric)
    loss = cp.sum(cp.logistic(cp.multiply(1 - 2 * Y, log_odds))) + cp.sum_squares(metric) / 2
    cp.Problem(cp.Minimize(loss)).solve(cp.CLARABEL)
    ours = BASELINES["ldml"]().estimator.fit(X, Y).decision_function(X)
    assert ours.std() > 0.1
    assert_allclose(ours, log_odds.value, atol=0.01)
