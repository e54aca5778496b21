"""How a face scores against a cohort of training faces."""

import numpy as np

from .._utils.arrays import blocks
from .._utils.typing import Array

COHORT_SIZE = 2048
_NEAREST_SHARE, _FEWEST_NEAREST = 0.03, 20
_STRIP = 40
# The QR of a matrix with this many rows for each column is slow.
_TALL = 10


def covariance_root(centred: Array) -> Array:
    """Return a lower triangular root, with no more columns than there are rows or features."""
    root = centred
    if len(centred) > _TALL * centred.shape[1]:
        values, basis = np.linalg.eigh(centred.T @ centred)
        root = (basis * np.sqrt(np.maximum(values, 0))).T
    return np.transpose(np.linalg.qr(root, mode="r")) / np.sqrt(len(centred))


def score_variances(vectors: Array, root: Array) -> Array:
    """Return the squared length of each row of ``vectors @ root``, skipping the root's zeros."""
    total = np.zeros(len(vectors), vectors.dtype)
    for columns in blocks(root.shape[1], _STRIP):
        part = vectors[:, columns.start :] @ root[columns.start :, columns]
        total += np.einsum("ij,ij->i", part, part)
    return total


def nearest_means(vectors: Array, cohort: Array) -> Array:
    """Return the mean of each face's best scores against the cohort."""
    count = min(len(cohort), max(_FEWEST_NEAREST, round(_NEAREST_SHARE * len(cohort))))
    columns = cohort.T.astype(vectors.dtype)
    scores = (vectors[rows] @ columns for rows in blocks(len(vectors), COHORT_SIZE))
    return np.concatenate([np.partition(part, -count)[:, -count:].mean(axis=1) for part in scores])
