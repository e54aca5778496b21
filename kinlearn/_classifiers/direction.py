"""Noticing labels that are the wrong way round."""

import numpy as np

from .._utils.arrays import paired_dot, unit_length
from .._utils.typing import Array

# Labels look swapped if, with enough pairs of each class, the non-kin pairs are more alike by this
# many standard errors, and by this many standard deviations.
_FEWEST_PAIRS, _ENOUGH_PAIRS, _SURE_ERRORS, _CLEAR_GAP = 10, 20_000, 4, 0.25


def check_direction(vectors: Array, index: Array, kin: Array) -> None:
    """Object to swapped labels, which is what a meta-estimator makes of "kin" and "non-kin"."""
    if min(kin.sum(), (~kin).sum()) < _FEWEST_PAIRS:
        return
    every = max(1, len(kin) // _ENOUGH_PAIRS) | 1
    centred = unit_length(vectors - vectors.mean(axis=0))
    ours, others = (paired_dot(centred, centred, index[rows][::every]) for rows in (kin, ~kin))
    gap = others.mean() - ours.mean()
    error = np.sqrt(ours.var() / len(ours) + others.var() / len(others))
    spread = np.sqrt((ours.var() + others.var()) / 2)
    if gap > max(_SURE_ERRORS * error, _CLEAR_GAP * spread, 1e-9):
        raise ValueError(
            f"The pairs labelled kin are clearly less alike than the others (mean cosine "
            f"{ours.mean():.2f} against {others.mean():.2f}), so the labels look swapped. "
            "The larger label must mean kin: use 1 for kin and 0 for non-kin."
        )
