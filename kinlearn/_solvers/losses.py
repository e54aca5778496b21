"""SSML's logistic loss, summed over listed pairs or over whole blocks of pairs.

With ``s = a' M b``, a pair with the label ``y = +-1`` costs
``weight / delta * log(1 + exp(delta * y * (mu - s)))``.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from .._utils.typing import Array

# Work is cut into tiles of this many numbers, which fit a core's cache.
_TILE = 2**16
_TILE_WIDTH = 512


def paired_dot(left: Array, right: Array, index: Array) -> Array:
    """Return ``left[i] @ right[j]`` for each row ``(i, j)``, in bounded memory."""
    left, right = np.ascontiguousarray(left), np.ascontiguousarray(right)
    step = max(1, _TILE // left.shape[1])
    chunks = (index[start : start + step].T for start in range(0, len(index), step))
    return np.concatenate([np.vecdot(left.take(a, 0), right.take(b, 0)) for a, b in chunks])


class ListedPairs:
    """Pairs given one by one, sorted by their first face, with a sign and a weight each."""

    def __init__(self, faces: Array, index: Array, sign: Array, weight: Array) -> None:
        self.sign, self.weight = sign, weight
        self._per_face = len(index) > 2 * len(faces)
        if self._per_face:
            # Multiplying by M costs d times more than a dot product, so do it once a face.
            self._index = index
            self._row_starts = np.searchsorted(self._index[:, 0], np.arange(len(faces) + 1))
            self.first = self.second = faces
        else:
            self.first, self.second = faces[index[:, 0]], faces[index[:, 1]]

    def similarities(self, metric: Array) -> Array:
        mapped = self.first @ metric.astype(self.first.dtype, copy=False)
        if self._per_face:
            return paired_dot(mapped, self.second, self._index)
        return np.einsum("ij,ij->i", mapped, self.second)

    def combine(self, coefficients: Array) -> Array:
        """Return the sum of ``coefficient * a b'`` over the pairs."""
        coefficients = coefficients.astype(self.first.dtype, copy=False)
        if not self._per_face:
            return self.first.T @ (coefficients[:, None] * self.second)
        n = len(self.first)
        links = sparse.csr_matrix((coefficients, self._index[:, 1], self._row_starts), (n, n))
        return self.first.T @ (links @ self.second)

    def cosine_sum(self) -> float:
        """Return the weighted sum of the similarities at ``M = I``."""
        return float(self.weight @ self.similarities(np.eye(self.first.shape[1])))

    def __call__(self, metric: Array, mu: float, delta: float) -> tuple[float, Array]:
        margin = delta * self.sign * (mu - self.similarities(metric).astype(float))
        losses = np.maximum(margin, 0) + np.log1p(np.exp(-np.abs(margin)))
        slopes = np.exp(margin - losses)
        return self.weight @ losses / delta, self.combine(-self.sign * self.weight * slopes)


def count_unrelated(first_families: Array, second_families: Array) -> int:
    """Count the combinations of a first and a second face from different families."""
    size = max(first_families.max(initial=0), second_families.max(initial=0)) + 1
    related = np.bincount(first_families, minlength=size) @ np.bincount(
        second_families, minlength=size
    )
    return len(first_families) * len(second_families) - int(related)


class UnrelatedPairs:
    """Every first face against every second face of another family, within each block.

    The pairs are never built: a tile of their similarities is one matrix product.
    """

    def __init__(
        self, faces: Array, family: Array, blocks: Sequence[tuple[Array, Array]], weight: float
    ) -> None:
        family = family.astype(np.int32)
        self._blocks = [(faces[a], family[a], faces[b], family[b]) for a, b in blocks]
        self._weight = weight / sum(count_unrelated(family[a], family[b]) for a, b in blocks)

    def _tiles(self, metric: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
        for first, first_family, second, second_family in self._blocks:
            mapped = first @ metric.astype(first.dtype)
            width = -(-len(second) // -(-len(second) // _TILE_WIDTH))
            for i in range(0, len(first), _TILE // width):
                rows = slice(i, i + _TILE // width)
                for j in range(0, len(second), width):
                    columns = slice(j, j + width)
                    related = first_family[rows, None] == second_family[columns]
                    yield first[rows], second[columns], mapped[rows] @ second[columns].T, related

    def cosine_sum(self) -> float:
        """Return the weighted sum of the similarities at ``M = I``."""
        total = 0.0
        for _, _, similarity, related in self._tiles(np.eye(self._blocks[0][0].shape[1])):
            similarity[related] = 0
            total += similarity.sum(axis=1).sum(dtype=float)
        return self._weight * total

    def __call__(self, metric: Array, mu: float, delta: float) -> tuple[float, Array]:
        value, gradient = 0.0, np.zeros_like(metric)
        for first, second, margin, related in self._tiles(delta * metric):
            margin -= delta * mu
            margin[related] = -50
            if margin.max() > 50:  # Beyond this the loss is linear, and exp would overflow.
                value += np.maximum(margin - 50, 0).sum(dtype=float)
                np.minimum(margin, 50, out=margin)
            odds = np.exp(margin, out=margin)
            total = odds + 1
            odds /= total
            value += np.log(total, out=total).sum(axis=1).sum(dtype=float)
            gradient += first.T @ (odds @ second)
        return self._weight * value / delta, self._weight * gradient


class LogisticLoss:
    """The sum of some terms. Kin and non-kin pairs each weigh ``n_kin`` in all."""

    def __init__(
        self, terms: Sequence[ListedPairs | UnrelatedPairs], n_kin: int, delta: float
    ) -> None:
        self.terms, self.delta = terms, float(delta)
        self.mu = float(sum(term.cosine_sum() for term in terms) / (2 * n_kin))

    def __call__(self, metric: Array) -> tuple[float, Array]:
        """Return the value and the gradient at a symmetric matrix."""
        results = [term(metric, self.mu, self.delta) for term in self.terms]
        gradient = np.asarray(sum(result[1] for result in results), dtype=float)
        return float(sum(result[0] for result in results)), (gradient + gradient.T) / 2
