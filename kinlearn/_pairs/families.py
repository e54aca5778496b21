"""Who is related to whom."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._utils.arrays import components
from .._utils.typing import Array
from .pairs import Pairs


def in_order_of_use(values: Array) -> tuple[Array, Array]:
    """Return the distinct values in order of first appearance, and each value's place there."""
    distinct, first, codes = np.unique(values, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return distinct[order], np.argsort(order)[codes]


def label_codes(labels: Any) -> Array:
    """Give equal labels one number, counting in order of first appearance."""
    labels = np.asarray(labels)
    return in_order_of_use(labels.astype(str) if labels.dtype == object else labels)[1]


def chain(members: Array, labels: Any) -> Array:
    """Return edges that connect the members with equal labels."""
    codes = label_codes(labels)
    leaders = members[np.unique(codes, return_index=True)[1]]
    return np.column_stack([members, leaders[codes]])


def find_families(
    pairs: Pairs, kin: Array, groups: ArrayLike | None = None, links: Array | None = None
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
    family = components(np.vstack(edges), n_faces)
    first_use = np.full(family.max() + 1, pairs.index.size)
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
