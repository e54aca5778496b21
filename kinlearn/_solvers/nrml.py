"""Neighbourhood repulsed metric learning (Lu et al., 2014)."""

import numpy as np

from .._core.typing import Array
from .scatter import difference_covariance


def _repelled(points: Array, anchors: Array, partners: Array, family: Array, k: int) -> Array:
    """Pair each anchor with the ``k`` nearest neighbours of its partner in other families."""
    pool, place = np.unique(partners, return_inverse=True)
    vectors, k = points[pool], min(k, len(pool) - 1)
    lengths = np.einsum("ij,ij->i", vectors, vectors)
    nearest = []
    for rows in np.array_split(np.arange(len(pool)), -(-(len(pool) ** 2) // 2**22)):
        distances = lengths - 2 * vectors[rows] @ vectors.T
        distances[family[pool[rows], None] == family[pool]] = np.inf
        nearest.append(pool[np.argpartition(distances, k, axis=1)[:, :k]])
    index = np.column_stack([anchors.repeat(k), np.vstack(nearest)[place].ravel()])
    return index[family[index[:, 0]] != family[index[:, 1]]]


def solve(
    faces: Array, kin_pairs: Array, family: Array, n_components: int, k: int, max_iter: int
) -> tuple[Array, int]:
    """Return orthonormal rows that draw kin together and push their neighbours away."""
    within = difference_covariance(faces, kin_pairs)
    axes, last, iteration = np.eye(faces.shape[1]), None, 0
    while iteration < max_iter:
        points = faces @ axes.T
        repelled = [_repelled(points, a, b, family, k) for a, b in (kin_pairs.T, kin_pairs.T[::-1])]
        if not all(map(len, repelled)):
            raise ValueError("NRML needs kin pairs from at least two families.")
        between = sum(difference_covariance(faces, index) for index in repelled)
        if last is not None and np.allclose(between, last):
            break
        axes = np.linalg.eigh(between - within)[1].T[::-1][:n_components]
        last, iteration = between, iteration + 1
    return np.ascontiguousarray(axes), iteration
