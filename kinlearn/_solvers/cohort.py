"""How a face scores against a cohort of training faces."""

import numpy as np

from .._utils.arrays import blocks
from .._utils.typing import Array

COHORT_SIZE = 2048
_NEAREST_SHARE, _FEWEST_NEAREST = 0.03, 20


def covariance_root(centred: Array) -> Array:
    """Return a root of the covariance, with no more columns than there are rows or features."""
    return np.transpose(np.linalg.qr(centred, mode="r")) / np.sqrt(len(centred))


def nearest_means(vectors: Array, cohort: Array) -> Array:
    """Return the mean of each face's best scores against the cohort."""
    count = min(len(cohort), max(_FEWEST_NEAREST, round(_NEAREST_SHARE * len(cohort))))
    columns = cohort.T.astype(vectors.dtype)
    scores = (vectors[rows] @ columns for rows in blocks(len(vectors), COHORT_SIZE))
    return np.concatenate([np.partition(part, -count)[:, -count:].mean(axis=1) for part in scores])
