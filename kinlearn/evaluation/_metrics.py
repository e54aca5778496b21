"""Verification metrics, and how much each tested pair counts in them."""

import numpy as np
from scipy.special import expit
from sklearn.metrics import auc, roc_curve

from .._pairs.balance import fair_size
from .._pairs.families import label_codes
from .._utils.typing import Array

_CALIBRATION_BINS, _CURVE_POINTS = 10, 10_001


def cell_codes(*columns: Array) -> Array:
    """Give rows one number where they agree in every column."""
    codes = np.zeros(len(columns[0]), dtype=np.intp)
    for column in columns:
        values = label_codes(column)
        codes = codes * (values.max() + 1) + values
    return label_codes(codes)


def family_discounts(kin: Array, families: Array) -> Array:
    """Return 1 for each pair, or less for those of a family that would outweigh the rest."""
    discounts = np.ones(len(kin))
    for rows in (kin, ~kin):
        for owner in families[rows].T:
            fair = fair_size(owner) / np.bincount(owner)[owner]
            discounts[rows] = np.minimum(discounts[rows], fair)
    return discounts


def balance_classes(kin: Array, weights: Array) -> Array:
    """Scale weights so that the classes count the same, and all sum to 1."""
    weights = weights / np.bincount(kin, weights)[1 * kin]
    return weights / weights.sum()


def cell_weights(kin: Array, cell: Array) -> Array:
    """Weigh rows so that the classes count the same, and the cells the same within a class."""
    group = 2 * cell_codes(cell) + kin
    return balance_classes(kin, 1 / np.bincount(group)[group])


def roc(kin: Array, scores: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """Return the false and true accept rates, which are NaN without both classes."""
    if kin.all() or not kin.any():
        return np.full(2, np.nan), np.full(2, np.nan)
    curve = roc_curve(kin, scores, sample_weight=weights, drop_intermediate=False)
    return curve[0], curve[1]


def mean_roc(curves: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Average some curves' true accept rates at each false accept rate."""
    if len(curves) == 1:
        return curves[0]
    rates = np.linspace(0, 1, _CURVE_POINTS)
    return np.append(0, rates), np.append(
        0, np.mean([np.interp(rates, *c) for c in curves], axis=0)
    )


def ranking_metrics(kin: Array, scores: Array, weights: Array, far: float) -> dict[str, float]:
    false_accepts, true_accepts = roc(kin, scores, weights)
    if np.isnan(false_accepts[0]):
        return dict.fromkeys(("auc", "eer", "tar"), np.nan)
    return {
        "auc": float(auc(false_accepts, true_accepts)),
        "eer": float(np.interp(1, false_accepts + true_accepts, false_accepts)),
        "tar": float(true_accepts[false_accepts <= far].max()),
    }


def auc_contributions(kin: Array, scores: Array, weights: Array) -> Array:
    """Return each pair's part in the AUC (DeLong et al., 1988), for weights with even classes.

    Their weighted mean is the AUC, and it varies as the AUC does.
    """
    level = np.unique(scores, return_inverse=True)[1]
    ours, others = (np.bincount(level, 2 * weights * rows) for rows in (kin, ~kin))
    below, above = np.cumsum(others) - others / 2, 1 - np.cumsum(ours) + ours / 2
    wins = np.where(kin, below[level], above[level])
    return 2 * wins - weights @ wins


def accept_rates(kin: Array, accepted: Array, weights: Array) -> dict[str, float]:
    return {
        name: float(np.average(accepted[rows], weights=weights[rows])) if rows.any() else np.nan
        for name, rows in (("true_accepts", kin), ("false_accepts", ~kin))
    }


def best_threshold_accuracy(kin: Array, scores: Array, cell: Array) -> float:
    """Cut each cell where its own labels say is best. This flatters, and matches the papers."""
    curves = (roc(kin[cell == c], scores[cell == c]) for c in np.unique(cell))
    best = [(1 + (hits - false).max()) / 2 for false, hits in curves if not np.isnan(hits[0])]
    return float(np.mean(best)) if best else np.nan


def calibration_error(kin: Array, probabilities: Array, weights: Array) -> float:
    """Return the expected calibration error over equal bins, at an even prior."""
    if np.isnan(probabilities).any() or kin.all() or not kin.any():
        return np.nan
    bins = np.minimum(_CALIBRATION_BINS * probabilities, _CALIBRATION_BINS - 1).astype(int)
    errors = balance_classes(kin, weights) * (probabilities - kin)
    return float(np.abs(np.bincount(bins, errors)).sum())


def judged(log_odds: Array) -> Array:
    """Return the rows of scores, probabilities and decisions that log-odds stand for."""
    return np.array([log_odds, expit(log_odds), log_odds > 0])
