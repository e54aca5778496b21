"""Testing whether two models differ."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from ._intervals import uncertainty
from ._result import Evaluation


class Comparison(NamedTuple):
    difference: float
    low: float
    high: float
    p_value: float


def compare(first: Evaluation, second: Evaluation) -> Comparison:
    """Test whether two models differ in accuracy on the same pairs, respecting families.

    Parameters
    ----------
    first, second : Evaluation
        Results on the same pairs of one data set.

    Returns
    -------
    namedtuple
        The ``difference``, first minus second; its 95% interval ``low`` and ``high``; and the
        two-sided ``p_value``. The last three are NaN if one family dominates.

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
    for name in ("rows", "kin", "families", "headline"):
        if not np.array_equal(getattr(first, name), getattr(second, name)):
            raise ValueError(f"The two evaluations differ in {name}, so they cannot be paired.")
    gain = 1.0 * (first.accepted == first.kin) - (second.accepted == second.kin)
    weights = first.weights
    difference, found = float(weights @ gain), uncertainty(gain, weights, first.kin, first.families)
    error = float(np.sqrt(found.variance))
    half = found.quantile * error
    p_value = float(2 * stats.t.sf(abs(difference) / np.maximum(error, 1e-12), found.freedom))
    return Comparison(difference, difference - half, difference + half, p_value)
