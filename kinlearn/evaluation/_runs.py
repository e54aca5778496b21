"""Comparing methods, each by one run or by several that differ in their seeds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from .._utils.parameters import check_option
from .._utils.typing import Array
from ._intervals import share_interval, uncertainty_over_seeds
from ._metrics import auc_contributions, balance_classes
from ._result import Evaluation

Runs = Evaluation | Sequence[Evaluation]


def as_runs(runs: Runs) -> list[Evaluation]:
    found = list(runs) if isinstance(runs, Sequence) else [runs]
    if not found or not all(isinstance(run, Evaluation) for run in found):
        raise ValueError(
            "A method's result must be an Evaluation, or a list with one for each seed."
        )
    return found


def _difference(runs: Sequence[Evaluation]) -> str | None:
    """Name a way in which the runs did not test the same pairs, if there is one."""
    for name in ("rows", "kin", "families", "headline"):
        if not all(np.array_equal(getattr(runs[0], name), getattr(run, name)) for run in runs):
            return name
    return None


def check_paired(runs: Sequence[Evaluation]) -> None:
    if name := _difference(runs):
        raise ValueError(f"The evaluations differ in {name}, so they cannot be paired.")


def contributions(runs: Sequence[Evaluation], metric: str) -> tuple[Array, Array]:
    """Return a value for each run and pair, and the weights with which they average to a metric."""
    check_option("metric", metric, ("accuracy", "auc"))
    kin = runs[0].kin
    if metric == "accuracy":
        return np.array([run.accepted == kin for run in runs], dtype=float), runs[0].weights
    if kin.all() or not kin.any():
        raise ValueError("The AUC needs both kin and non-kin pairs.")
    weights = balance_classes(kin, runs[0]._discounts)
    return np.array([auc_contributions(kin, run.scores, weights) for run in runs]), weights


def interval(runs: Sequence[Evaluation], metric: str) -> tuple[float, float]:
    """Return the 95% interval of the runs' mean, or NaN if they tested different pairs."""
    if _difference(runs):
        return np.nan, np.nan
    return share_interval(*contributions(runs, metric), runs[0].kin, runs[0].families)


class Comparison(NamedTuple):
    difference: float
    low: float
    high: float
    p_value: float


def compare(first: Runs, second: Runs, *, metric: str = "accuracy") -> Comparison:
    """Test whether two methods differ on the same pairs, allowing for families and for seeds.

    One run of a method that trains at random can win by the luck of its seed. So give such a
    method as several runs, three at least: the test then allows for how much they differ.

    Parameters
    ----------
    first, second : Evaluation or list of Evaluation
        Results on the same pairs of one data set. A list has one for each seed.
    metric : {"accuracy", "auc"}, default="accuracy"
        What to compare. The area under the ROC curve needs no threshold, and is less noisy.

    Returns
    -------
    namedtuple
        The ``difference`` of the means, first minus second; its 95% interval ``low`` and ``high``;
        and the two-sided ``p_value``. The last three are NaN if one family dominates.

    Examples
    --------
    >>> from kinlearn import make_verifier
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.evaluation import compare, evaluate
    >>> data = make_kin_faces(60)
    >>> lbp, hog = (evaluate(make_verifier(name), data) for name in ("ssml-lbp", "ssml-hog"))
    >>> outcome = compare(lbp, hog)
    >>> outcome.low < outcome.difference < outcome.high
    True
    """
    first, second = as_runs(first), as_runs(second)
    check_paired([*first, *second])
    (ours, weights), (theirs, _) = contributions(first, metric), contributions(second, metric)
    difference = float(weights @ (ours.mean(axis=0) - theirs.mean(axis=0)))
    found = uncertainty_over_seeds([ours, -theirs], weights, first[0].kin, first[0].families)
    error = float(np.sqrt(found.variance))
    half = found.quantile * error
    p_value = float(2 * stats.t.sf(abs(difference) / np.maximum(error, 1e-12), found.freedom))
    return Comparison(difference, difference - half, difference + half, p_value)
