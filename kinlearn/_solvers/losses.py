"""SSML's logistic loss, summed over listed pairs or over whole blocks of pairs.

With ``s = a' M b``, a pair with the label ``y = +-1`` costs
``weight / delta * log(1 + exp(delta * y * (mu - s)))``.

A product with ``M`` costs ``d`` times as much as one of two faces. So the terms share one such
product for each first face: they get the rows ``a' M`` as ``mapped``, and add their gradients in
those rows to ``pull``.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from .._utils.arrays import TILE, blocks, count_parts, paired_dot
from .._utils.typing import Array

_TILE_WIDTH = 512
# Beyond this margin the loss is zero or linear, and exp would overflow in single precision.
_LARGEST_MARGIN = 50


class ListedPairs:
    """Pairs given one by one, with a sign and a weight each.

    ``index`` holds a row of the first faces, in ascending order, and a row of ``second``.
    """

    def __init__(
        self, n_first: int, second: Array, index: Array, sign: Array, weight: Array
    ) -> None:
        self._second, self._index, self._sign, self._weight = second, index, sign, weight
        row_starts = np.searchsorted(index[:, 0], np.arange(n_first + 1))
        entries = np.zeros(len(index), second.dtype), index[:, 1], row_starts
        self._links = sparse.csr_array(entries, (n_first, len(second)))

    def similarities(self, mapped: Array) -> Array:
        return paired_dot(mapped, self._second, self._index)

    def weighted_sum(self, mapped: Array) -> float:
        return float(self._weight @ self.similarities(mapped))

    def __call__(self, mapped: Array, mu: float, delta: float, pull: Array) -> float:
        margin = delta * self._sign * (mu - self.similarities(mapped).astype(float))
        losses = np.maximum(margin, 0) + np.log1p(np.exp(-np.abs(margin)))
        self._links.data[:] = -self._sign * self._weight * np.exp(margin - losses)
        pull += self._links @ self._second
        return float(self._weight @ losses / delta)


def count_unrelated(first_families: Array, second_families: Array) -> int:
    """Count the combinations of a first and a second face from different families."""
    size = max(first_families.max(initial=0), second_families.max(initial=0)) + 1
    ours, theirs = (np.bincount(side, minlength=size) for side in (first_families, second_families))
    return len(first_families) * len(second_families) - int(ours @ theirs)


class UnrelatedPairs:
    """Every first face against every second face of another family, within each group.

    A group holds rows of the first faces, their families, second faces, and their families. The
    pairs are never built: a tile of their similarities is one matrix product.
    """

    def __init__(self, groups: Sequence[tuple[Array, Array, Array, Array]], weight: float) -> None:
        self._groups = groups
        self._weight = weight / sum(count_unrelated(ours, theirs) for _, ours, _, theirs in groups)

    def _tiles(self, mapped: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
        """Yield rows of first faces, second faces, their similarities, and which are related."""
        for first, first_family, second, second_family in self._groups:
            width = count_parts(len(second), count_parts(len(second), _TILE_WIDTH))
            for rows in blocks(len(first), 2 * TILE // width):
                part = mapped.take(first[rows], axis=0)
                for columns in blocks(len(second), width):
                    related = first_family[rows, None] == second_family[columns]
                    yield first[rows], second[columns], part @ second[columns].T, related

    def weighted_sum(self, mapped: Array) -> float:
        total = 0.0
        for _, _, similarity, related in self._tiles(mapped):
            similarity[related] = 0
            total += similarity.sum(axis=1).sum(dtype=float)
        return self._weight * total

    def __call__(self, mapped: Array, mu: float, delta: float, pull: Array) -> float:
        value = 0.0
        for rows, second, margin, related in self._tiles(mapped):
            margin -= mu
            margin *= delta
            margin[related] = -_LARGEST_MARGIN
            if margin.max() > _LARGEST_MARGIN:
                value += np.maximum(margin - _LARGEST_MARGIN, 0).sum(dtype=float)
                np.minimum(margin, _LARGEST_MARGIN, out=margin)
            odds = np.exp(margin, out=margin)
            total = odds + 1
            odds /= total
            value += np.log(total, out=total).sum(axis=1).sum(dtype=float)
            pull[rows] += self._weight * (odds @ second)
        return self._weight * value / delta


class LogisticLoss:
    """The sum of some terms over the same first faces."""

    def __init__(
        self, first: Array, terms: Sequence[ListedPairs | UnrelatedPairs], mu: float, delta: float
    ) -> None:
        self._first, self._terms, self.mu, self.delta = first, terms, mu, delta

    def mapped(self, metric: Array) -> Array:
        return self._first @ metric.astype(self._first.dtype, copy=False)

    def __call__(self, metric: Array) -> tuple[float, Array]:
        """Return the value and the gradient at a symmetric matrix."""
        mapped, pull = self.mapped(metric), np.zeros_like(self._first)
        value = sum(term(mapped, self.mu, self.delta, pull) for term in self._terms)
        gradient = (self._first.T @ pull).astype(float, copy=False)
        return float(value), (gradient + gradient.T) / 2
