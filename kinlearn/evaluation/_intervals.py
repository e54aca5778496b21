"""The uncertainty of a mean over pairs, where pairs that share a family are dependent."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from .._pairs.families import label_codes
from .._utils.typing import Array

# With more of the weight, or of one class's, in one family, the rest cannot show how far
# families differ. A non-kin pair counts for both of its families.
_LARGEST_SHARE, _LARGEST_SHARE_OF_A_CLASS = 0.5, 0.75
# The correlation between relatives' pairs that the degrees of freedom are worked out for.
_WORKING_CORRELATION = 0.3
# Satterthwaite's figure is too cautious where it is small: in simulation, intervals then covered
# 100% and the test never rejected. benchmarks/intervals.py checks the sum.
_ADDED_FREEDOM = 4


class Uncertainty(NamedTuple):
    """A variance, and its degrees of freedom, which are NaN where it cannot be estimated."""

    variance: float
    freedom: float

    @property
    def quantile(self) -> float:
        """How many standard errors a 95% interval reaches to each side."""
        return float(stats.t.ppf(0.975, self.freedom))


def uncertainty(values: Array, weights: Array, kin: Array, families: Array) -> Uncertainty:
    """Estimate the variance of a weighted mean.

    This is the dyadic cluster-robust estimator (Aronow, Samii and Assenova, 2015), kept from
    falling below the variance of independent pairs. A large family pulls the mean towards itself,
    so its residual is scaled up as leaving it out would. The degrees of freedom are
    Satterthwaite's, and are few where a few families carry most of the variance.
    """
    low, high = np.sort(families, axis=1).T
    across, size = low != high, high.max() + 1

    def by_family(terms: Array) -> Array:
        return np.bincount(low, terms, size) + np.bincount(high[across], terms[across], size)

    share = by_family(weights)
    classes = [rows for rows in (kin, ~kin) if rows.any()]
    pulls = [by_family(weights * rows) / (weights @ rows) for rows in classes]
    if share.max() > _LARGEST_SHARE + 1e-9 or np.max(pulls) > _LARGEST_SHARE_OF_A_CLASS:
        return Uncertainty(np.nan, np.nan)
    # The shares of the two classes are fixed by design, so a gap between them is no luck.
    means = np.bincount(kin, weights * values)[1 * kin] / np.bincount(kin, weights)[1 * kin]
    residual = weights * (values - means)
    left_out = np.sum(
        [
            by_family(residual * rows) / (1 - pull)
            for rows, pull in zip(classes, pulls, strict=True)
        ],
        axis=0,
    )
    counted_twice = np.bincount(label_codes(low * size + high), residual * across)
    variance = max(left_out @ left_out - counted_twice @ counted_twice, residual @ residual)
    expected = _WORKING_CORRELATION * share**2 + (1 - _WORKING_CORRELATION) * by_family(weights**2)
    satterthwaite = expected.sum() ** 2 / (expected @ expected)
    freedom = min(satterthwaite + _ADDED_FREEDOM, np.count_nonzero(share) - 1)
    return Uncertainty(float(variance), float(freedom))


def uncertainty_over_seeds(
    methods: Sequence[Array], weights: Array, kin: Array, families: Array
) -> Uncertainty:
    """Estimate the variance of a sum of methods' means, each over its runs, which are its rows.

    The spread of the runs' figures shows the luck of training. Part of that luck differs from
    family to family, and so is in the families' variance too, from which it is taken out.
    """
    found = uncertainty(
        np.sum([runs.mean(axis=0) for runs in methods], axis=0), weights, kin, families
    )
    seeds, counted_twice = [], 0.0
    for runs in (runs for runs in methods if len(runs) > 1):
        seeds.append(Uncertainty(np.var(runs @ weights, ddof=1) / len(runs), len(runs) - 1))
        own = (
            uncertainty(run, weights, kin, families).variance for run in runs - runs.mean(axis=0)
        )
        counted_twice += sum(own) / len(runs) / (len(runs) - 1)
    if not any(part.variance for part in seeds) or np.isnan(found.variance):
        return found
    parts = [found._replace(variance=max(found.variance - counted_twice, 0)), *seeds]
    variance = sum(part.variance for part in parts)
    return Uncertainty(variance, variance**2 / sum(p.variance**2 / p.freedom for p in parts))


def share_interval(runs: Array, weights: Array, kin: Array, families: Array) -> tuple[float, float]:
    """Return Wilson's 95% interval, at the number of independent pairs that the data is worth."""
    found, values = uncertainty_over_seeds([runs], weights, kin, families), runs.mean(axis=0)
    if np.isnan(found.variance):
        return np.nan, np.nan
    p, z = float(np.clip(weights @ values, 0, 1)), found.quantile
    all_alike = all(len(np.unique(values[rows])) < 2 for rows in (kin, ~kin))
    n = found.freedom + 1 if all_alike else p * (1 - p) / found.variance
    centre = (p + z**2 / (2 * n)) / (1 + z**2 / n)
    half = z * np.sqrt(p * (1 - p) / n + z**2 / (4 * n**2)) / (1 + z**2 / n)
    return max(float(centre - half), 0.0), min(float(centre + half), 1.0)
