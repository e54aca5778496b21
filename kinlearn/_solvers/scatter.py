"""How much the two faces of a pair differ."""

import numpy as np
from scipy import sparse

from .._utils.typing import Array


def difference_covariance(faces: Array, index: Array) -> Array:
    """Return the mean of ``(a - b)(a - b)'``, through the graph Laplacian of the pairs."""
    n = len(faces)
    links = sparse.csr_matrix((np.ones(len(index)), index.T), shape=(n, n))
    degree = np.bincount(index.ravel(), minlength=n)
    return faces.T @ (degree[:, None] * faces - (links + links.T) @ faces) / len(index)


def whitening_matrix(covariance: Array, shrinkage: float, scale: float) -> Array:
    """Return the map that whitens the shrunk covariance. ``scale`` is a typical variance."""
    variances, basis = np.linalg.eigh(covariance)
    variances = (1 - shrinkage) * variances + shrinkage * variances.mean()
    return (basis / np.sqrt(np.maximum(variances, 1e-10 * scale or 1.0))).T[::-1]
