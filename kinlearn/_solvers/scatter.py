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
