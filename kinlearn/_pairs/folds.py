"""Folds that keep relatives together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csgraph

from .._utils.arrays import graph_of
from .._utils.parameters import check_count
from .._utils.typing import Array, Split
from .families import count_families

# A group of linked families stays whole if it overfills a fold by no more than this share.
_SLACK = 0.08
# Further folds add little once this many families and kin pairs have been held out.
_ENOUGH_FAMILIES, _ENOUGH_PAIRS = 100, 1000


def deal_families(
    index: Array,
    kin: Array,
    family: Array,
    shares: Sequence[float],
    rng: np.random.RandomState | None,
) -> Array:
    """Give each face a fold, so that the folds get ``shares`` of each class.

    A pair counts for the family of its first face. Families that non-kin pairs chain together
    stay together where they fit. Otherwise the chain is cut along a depth-first walk, which
    severs few pairs.
    """
    n_families = family.max() + 1
    if rng is not None:
        family = rng.permutation(n_families)[family]
    links = family[index]
    load = np.column_stack(
        [np.bincount(links[rows, 0], minlength=n_families) for rows in (kin, ~kin)]
    ).astype(float)
    load /= np.maximum(load.sum(axis=0), 1)
    graph = graph_of(links, n_families)
    _, group = csgraph.connected_components(graph, directed=False)
    members_of = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
    group_load = np.column_stack([np.bincount(group, column) for column in load.T])
    priority: Array = group_load.sum(axis=1)
    if rng is not None:
        priority = priority * rng.uniform(0.5, 1, len(priority))

    share = np.asarray(shares, dtype=float)
    filled = np.zeros((len(share), 2))
    fold = np.empty(n_families, dtype=np.intp)
    for g in np.argsort(-priority, kind="stable"):
        members, size, walked = members_of[g], group_load[g], False
        while len(members):
            target = int((filled @ size / share).argmin())
            count = len(members)
            room = share[target] - filled[target]
            if count > 1 and (size > room + _SLACK * share[target])[size > 0].any():
                if not walked:
                    members = csgraph.depth_first_order(graph, members[0], False, False)
                    walked = True
                # The families that bring this fold nearest to its share, and at least one.
                miss = np.abs((np.cumsum(load[members], axis=0) - room) @ size)
                count = int(miss.argmin()) + 1
            fold[members[:count]] = target
            filled[target] += load[members[:count]].sum(axis=0)
            members = members[count:]
            if len(members):
                size = load[members].sum(axis=0)
    return fold[family]


def hold_out(index: Array, family: Array, in_test: Array) -> Split:
    """Return the rows that share no family with the test rows, and the test rows."""
    links = family[index]
    tested = np.zeros(family.max() + 1, dtype=bool)
    tested[links[in_test]] = True
    return np.flatnonzero(~(tested[links[:, 0]] | tested[links[:, 1]])), np.flatnonzero(in_test)


def uncut_folds(index: Array, face_fold: Array) -> Array:
    """Give each pair the fold of its faces, or -1 where they lie in two folds."""
    first, second = face_fold[index].T
    return np.where(first == second, first, -1)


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
