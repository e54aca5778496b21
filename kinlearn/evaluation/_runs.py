"""Several runs of one method, which differ in their seeds."""

from collections.abc import Sequence

import numpy as np

from .._utils.parameters import check_option
from .._utils.typing import Array
from ._intervals import share_interval
from ._metrics import auc_contributions
from ._result import Evaluation
from ._weights import balance_classes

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
