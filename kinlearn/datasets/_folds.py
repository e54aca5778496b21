"""Dealing a data set's pairs into folds."""

import numpy as np

from .._pairs.families import count_families
from .._pairs.folds import deal_families, hold_out
from .._pairs.negatives import draw_negatives
from .._pairs.pairs import Pairs
from .._utils.typing import Array, Split

N_FOLDS = 5
UNTESTED = -1
# Each fold's training rows are stored, so many folds of many rows would fill the memory.
_MAX_STORED_ROWS, _ALWAYS_ALLOWED = 2**24, 20
# Testing a non-kin pair across two folds takes a second family out of training. All such pairs
# are tested only if this share of the training rows stays.
_TRAINING_SHARE = 0.6


def deal_folds(index: Array, kin: Array, family: Array, rng: np.random.RandomState) -> Array:
    """Number the folds from 1. Each holds kin pairs of two families or more, if there are two."""
    n_pairs, n_families = len(index), count_families(family, index[kin])
    # A fold needs two families to hold a non-kin pair, so no family may count for a whole one.
    owner = family[index[:, 0]]
    order = np.argsort(owner, kind="stable")
    place = np.arange(n_pairs) - np.searchsorted(owner[order], owner[order])
    counted = order[(place <= n_pairs // (2 * N_FOLDS)) | ~kin[order]]
    for n_folds in range(min(N_FOLDS, n_families // 2), 1, -1):
        shares, folds = [1 / n_folds] * n_folds, range(n_folds)
        first, second = deal_families(index[counted], kin[counted], family, shares, rng)[index.T]
        if min(count_families(family, index[kin & (first == k)]) for k in folds) < 2:
            continue
        trained = [hold_out(index, family, first == k)[0] for k in folds]
        affordable = sum(map(len, trained)) >= _TRAINING_SHARE * (n_folds - 1) * n_pairs
        affordable &= all(set(kin[rows]) == set(kin) for rows in trained)
        return np.where(affordable | (first == second), first + 1, UNTESTED)
    return np.ones(n_pairs, dtype=np.intp)


def fold_splits(index: Array, family: Array, fold: Array) -> list[Split]:
    numbers = np.unique(fold[fold >= 0])
    if len(numbers) > (limit := max(_ALWAYS_ALLOWED, _MAX_STORED_ROWS // len(index))):
        raise ValueError(
            f"The list has {len(numbers):,} folds, above the limit of {limit:,} for "
            f"{len(index):,} pairs. Use fewer, or remove the column 'fold' to have {N_FOLDS} dealt."
        )
    return [hold_out(index, family, fold == k) for k in numbers]


def draw_inside_folds(
    X: Pairs, rows: Array, family: Array, fold: Array, relation: Array, rng: np.random.RandomState
) -> Array:
    """Return the faces of one non-kin pair for each of these kin rows."""
    # Face numbers stand in for the faces, so that they survive the draw.
    numbered = Pairs(np.arange(len(X.faces)), X.index[rows], family)
    drawn, y = draw_negatives(numbered, fold=fold[rows], relation=relation[rows], random_state=rng)
    return drawn.faces[drawn.index[y == 0]]
