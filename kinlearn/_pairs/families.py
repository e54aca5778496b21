"""Who is related to whom, and folds that keep relatives together."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from .._utils.typing import Array, Split
from .pairs import Pairs

# A group of linked families stays whole if it overfills a fold by no more than this share.
_SLACK = 0.08
# A family outweighs the rest if it holds over a tenth of the pairs and three times an even share,
# or if the families count for fewer than a quarter as many equal ones, and fewer than fifty.
_LARGEST_SHARE, _EVEN_SHARES = 0.1, 3
_EFFECTIVE_SHARE, _ENOUGH_FAMILIES = 0.25, 50
# Two parents and six children are an ordinary family in any company.
_ORDINARY_PAIRS = 12


def in_order_of_use(values: Array) -> tuple[Array, Array]:
    """Return the distinct values in order of first appearance, and each value's place there."""
    distinct, first, codes = np.unique(values, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return distinct[order], np.argsort(order)[codes]


def label_codes(labels: Any) -> Array:
    """Give equal labels one number, counting in order of first appearance."""
    labels = np.asarray(labels)
    return in_order_of_use(labels.astype(str) if labels.dtype == object else labels)[1]


def _graph(edges: Array, n_nodes: int) -> Any:
    return sparse.csr_matrix((np.ones(len(edges), dtype=bool), edges.T), shape=(n_nodes, n_nodes))


def chain(members: Array, labels: Any) -> Array:
    """Return edges that connect the members with equal labels."""
    codes = label_codes(labels)
    leaders = members[np.unique(codes, return_index=True)[1]]
    return np.column_stack([members, leaders[codes]])


def find_families(
    pairs: Pairs, kin: Array, groups: Any = None, links: Array | None = None
) -> Array:
    """Give each face its family's number.

    Faces are one family if they share a label in ``pairs.families``, if a kin pair or a row of
    ``links`` joins them, or if they come first in pairs of one group. The numbers follow the
    order of the pairs, so that they do not depend on how the faces are stored.
    """
    n_faces = len(pairs.faces)
    edges = [pairs.index[kin]] if links is None else [pairs.index[kin], links]
    if pairs.families is not None:
        edges.append(chain(np.arange(n_faces), pairs.families))
    if groups is not None:
        edges.append(chain(pairs.index[:, 0], groups))
    count, family = csgraph.connected_components(_graph(np.vstack(edges), n_faces), directed=False)
    first_use = np.full(count, pairs.index.size)
    np.minimum.at(first_use, family[pairs.index.ravel()], np.arange(pairs.index.size))
    return np.argsort(np.argsort(first_use))[family]


def is_name(labels: Array) -> Array:
    """Tell which labels name a family in any data set. A number holds within its own set only."""
    if labels.dtype.kind not in "OUST":
        return np.zeros(len(labels), dtype=bool)
    named = (isinstance(label, str) and label.strip("0123456789") != "" for label in labels)
    return np.fromiter(named, dtype=bool, count=len(labels))


def name_families(family: Array, labels: Array | None) -> Array:
    """Label each face by the first name in its family, or by the family's number if it has none."""
    if labels is None or not len(named := np.flatnonzero(is_name(labels))):
        return family
    names = np.arange(family.max() + 1).astype(str).astype(object)
    numbers, first = np.unique(family[named], return_index=True)
    names[numbers] = labels[named[first]]
    return names.astype(str)[family]


def count_families(family: Any, index: Array) -> int:
    """Count the families that the pairs in ``index`` draw on."""
    return len(np.unique(family[index]))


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
    graph = _graph(links, n_families)
    _, group = csgraph.connected_components(graph, directed=False)
    members_of = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
    group_load = np.column_stack([np.bincount(group, column) for column in load.T])
    priority = group_load.sum(axis=1)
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
