"""Keeping a large family from outweighing the rest."""

from bisect import bisect_left

import numpy as np

from .._utils.typing import Array

# A family outweighs the rest if it holds over a tenth of the pairs and three times an even share,
# or if the families count for fewer than a quarter as many equal ones, and fewer than fifty.
_LARGEST_SHARE, _EVEN_SHARES = 0.1, 3
_EFFECTIVE_SHARE, _ENOUGH_FAMILIES = 0.25, 50
# Two parents and six children are an ordinary family in any company.
_ORDINARY_PAIRS = 12


def sample_rows(group: Array, limit: int, rng: np.random.RandomState) -> Array:
    """Return a mask that keeps up to ``limit`` random rows of each group."""
    order = np.lexsort((rng.random_sample(len(group)), group))
    keep = np.empty(len(group), dtype=bool)
    keep[order] = np.arange(len(group)) - np.searchsorted(group[order], group[order]) < limit
    return keep


def fair_size(owner: Array) -> int:
    """Return the most pairs that a family can keep without outweighing the rest.

    ``owner`` holds each pair's family.
    """
    sizes = np.unique(owner, return_counts=True)[1].astype(float)

    def outweighs(limit: int) -> bool:
        kept = np.minimum(sizes, limit)
        share = kept / kept.sum()
        too_large = share.max() > max(_LARGEST_SHARE, _EVEN_SHARES / len(sizes))
        too_few = 1 / (share @ share) < min(_EFFECTIVE_SHARE * len(sizes), _ENOUGH_FAMILIES)
        return bool(too_large or too_few)

    larger = range(_ORDINARY_PAIRS + 1, int(sizes.max(initial=0)) + 1)
    return _ORDINARY_PAIRS + bisect_left(larger, True, key=outweighs)


def fair_rows(index: Array, kin: Array, family: Array, rng: np.random.RandomState) -> Array:
    """Return the rows to keep so that no family outweighs the rest, in either class."""
    kept = []
    for rows in (np.flatnonzero(kin), np.flatnonzero(~kin)):
        for side in (0, 1):
            owner = family[index[rows, side]]
            if np.bincount(owner).max(initial=0) > (limit := fair_size(owner)):
                rows = rows[sample_rows(owner, limit, rng)]
        kept.append(rows)
    return np.sort(np.concatenate(kept))
