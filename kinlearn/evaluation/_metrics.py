"""Verification metrics of scores and boolean labels."""

from typing import Any

import numpy as np
from scipy import stats
from sklearn.metrics import auc, roc_curve

from .._pairs.families import label_codes
from .._utils.typing import Array


def cell_codes(*columns: Array) -> Array:
    """Give rows one number where they agree in every column."""
    codes = np.zeros(len(columns[0]), dtype=np.intp)
    for column in columns:
        values = label_codes(column)
        codes = codes * (values.max() + 1) + values
    return label_codes(codes)


def row_weights(kin: Array, cell: Array) -> Array:
    """Weigh rows so that the classes count the same, and the cells the same within a class."""
    group = 2 * cell + kin
    weights = 1 / np.bincount(group)[group]
    weights /= np.bincount(kin, weights)[1 * kin]
    return weights / weights.sum()


def family_variance(values: Array, weights: Array, families: Array) -> float:
    """Return the variance of a weighted mean, where pairs that share a family are dependent.

    This is the dyadic cluster-robust estimator (Aronow, Samii and Assenova, 2015). It is kept
    from falling below the variance of independent pairs.
    """
    residual = weights * (values - weights @ values)
    low, high = np.sort(families, axis=1).T
    across, size = low != high, high.max() + 1
    by_family = np.bincount(low, residual, size) + np.bincount(high[across], residual[across], size)
    counted_twice = np.bincount(label_codes(low * size + high), residual * across)
    return float(max(by_family @ by_family - counted_twice @ counted_twice, residual @ residual))


def sampling_law(families: Array) -> Any:
    return stats.t(max(len(np.unique(families)) - 1, 1))


def accuracy_interval(correct: Array, weights: Array, families: Array) -> tuple[float, float]:
    """Return Wilson's 95% interval, at the number of independent pairs that the data is worth."""
    p, z = float(np.clip(weights @ correct, 0, 1)), float(sampling_law(families).ppf(0.975))
    if correct.all() or not correct.any():
        n = float(len(np.unique(families)))
    else:
        n = p * (1 - p) / family_variance(correct, weights, families)
    centre = (p + z**2 / (2 * n)) / (1 + z**2 / n)
    half = z * np.sqrt(p * (1 - p) / n + z**2 / (4 * n**2)) / (1 + z**2 / n)
    return max(float(centre - half), 0.0), min(float(centre + half), 1.0)


def roc(kin: Array, scores: Array) -> tuple[Array, Array]:
    """Return the false and true accept rates, which are NaN without both classes."""
    if kin.all() or not kin.any():
        return np.full(2, np.nan), np.full(2, np.nan)
    false_accepts, true_accepts, _ = roc_curve(kin, scores, drop_intermediate=False)
    return false_accepts, true_accepts


def ranking_metrics(kin: Array, scores: Array, far: float) -> dict[str, float]:
    false_accepts, true_accepts = roc(kin, scores)
    if np.isnan(false_accepts[0]):
        return dict.fromkeys(("auc", "eer", "tar"), np.nan)
    return {
        "auc": float(auc(false_accepts, true_accepts)),
        "eer": float(np.interp(1, false_accepts + true_accepts, false_accepts)),
        "tar": float(true_accepts[false_accepts <= far].max()),
    }


def best_threshold_accuracy(kin: Array, scores: Array, cell: Array) -> float:
    """Cut each cell where its own labels say is best. This flatters, and matches the papers."""
    curves = (roc(kin[cell == c], scores[cell == c]) for c in np.unique(cell))
    best = [(1 + (hits - false).max()) / 2 for false, hits in curves if not np.isnan(hits[0])]
    return float(np.mean(best)) if best else np.nan


def calibration_error(kin: Array, probabilities: Array) -> float:
    """Return the expected calibration error over ten equal bins, at an even prior."""
    if np.isnan(probabilities).any() or kin.all() or not kin.any():
        return np.nan
    weights = row_weights(kin, np.zeros(len(kin), dtype=np.intp))
    bins = np.minimum(10 * probabilities, 9).astype(int)
    return float(np.abs(np.bincount(bins, weights * (probabilities - kin))).sum())
