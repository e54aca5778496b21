"""Testing whether two methods differ."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from ._intervals import uncertainty_over_seeds
from ._runs import Runs, as_runs, check_paired, contributions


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
