"""Neighbourhood repulsed metric learning (Lu et al., 2014)."""

import numpy as np
from scipy import sparse

from .._utils.arrays import count_parts
from .._utils.typing import Array
from .pca import difference_covariance, leading_axes

_DISTANCES_AT_ONCE = 2**18


def _look_alikes(points: Array, family: Array, k: int) -> sparse.sparray:
    """Return a sparse matrix that marks each point's ``k`` nearest points in other families."""
    n, lengths = len(points), np.einsum("ij,ij->i", points, points)
    # With this last column, one product gives distances up to a constant in each row.
    left, right = np.column_stack([-2 * points, np.ones(n)]), np.column_stack([points, lengths])
    rows, columns = [], []
    for part in np.array_split(np.arange(n), min(n, count_parts(n**2, _DISTANCES_AT_ONCE))):
        distances, place = left[part] @ right.T, np.arange(len(part))
        distances[family[part, None] == family] = np.inf
        for _ in range(min(k, n)):  # For a few neighbours, this beats a partition.
            nearest = distances.argmin(axis=1)
            found = np.isfinite(distances[place, nearest])
            distances[place, nearest] = np.inf
            rows.append(part[found])
            columns.append(nearest[found])
    index = np.concatenate(rows), np.concatenate(columns)
    return sparse.csr_array((np.ones(len(index[0])), index), (n, n))


class _Repulsion:
    """How far the anchors lie from their partners' look-alikes, with work by face, not by pair."""

    def __init__(self, faces: Array, anchors: Array, partners: Array) -> None:
        self.pool, place = np.unique(partners, return_inverse=True)
        shape = len(self.pool), len(faces)
        self._links = sparse.csr_array((np.ones(len(place)), (place, anchors)), shape)
        self._faces, self._anchor_sums = faces, self._links @ faces

    def covariance(self, alike: sparse.sparray) -> Array:
        """Return the mean of ``(a - b)(a - b)'`` over each anchor and each such look-alike."""
        faces, others = self._faces, self._faces[self.pool]
        as_anchor, as_other = alike.sum(axis=1) @ self._links, self._links.sum(axis=1) @ alike
        if not as_anchor.any():
            raise ValueError("NRML needs kin pairs from at least two families.")
        cross = self._anchor_sums.T @ (alike @ others)
        squares = (faces.T * as_anchor) @ faces + (others.T * as_other) @ others
        return (squares - cross - cross.T) / as_anchor.sum()


def solve(
    faces: Array, kin_pairs: Array, family: Array, n_components: int, k: int, max_iter: int
) -> tuple[Array, int]:
    """Return orthonormal rows that draw kin together and push their neighbours away."""
    within = difference_covariance(faces, kin_pairs)
    sides = [_Repulsion(faces, *pairs.T) for pairs in (kin_pairs, kin_pairs[:, ::-1])]
    axes, last, iteration = np.eye(faces.shape[1]), None, 0
    while iteration < max_iter:
        points = faces @ axes.T
        between = sum(
            side.covariance(_look_alikes(points[side.pool], family[side.pool], k)) for side in sides
        )
        if last is not None and np.allclose(between, last):
            break
        axes = leading_axes(between - within, n_components)[1]
        last, iteration = between, iteration + 1
    return np.ascontiguousarray(axes), iteration
