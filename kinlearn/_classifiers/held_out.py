"""Folds inside ``fit``, for estimators that weigh or calibrate scores on held-out families."""

from typing import Any

import numpy as np

from .._pairs.families import count_families
from .._pairs.folds import deal_families, uncut_folds
from .._utils.parameters import check_count
from .._utils.typing import Array, Split

# Further folds add little once this many families and kin pairs have been held out.
_ENOUGH_FAMILIES, _ENOUGH_PAIRS = 100, 1000


def inner_splits(index: Array, kin: Array, family: Array, n_splits: Any) -> list[Split]:
    """Return family-disjoint splits, or none where the families are too few.

    Pairs that cross two folds are left out, so this also works where non-kin pairs link all the
    families.
    """
    check_count("n_splits", n_splits, least=2)
    fold = deal_families(index, kin, family, [1 / n_splits] * n_splits, None)
    tested, splits = uncut_folds(index, fold), []
    for k in np.unique(tested[tested >= 0]):
        splits.append((np.flatnonzero((fold[index] != k).all(axis=1)), np.flatnonzero(tested == k)))
        so_far = index[kin & (tested >= 0) & (tested <= k)]
        if len(so_far) >= _ENOUGH_PAIRS and count_families(family, so_far) >= _ENOUGH_FAMILIES:
            break
    parts = [kin[tested >= 0], *(kin[train] for train, _ in splits)]
    return [] if any(len(np.unique(part)) < 2 for part in parts) else splits
