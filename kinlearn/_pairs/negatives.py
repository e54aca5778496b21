"""Drawing non-kin pairs."""

import numpy as np
from numpy.typing import ArrayLike

from .._utils.parameters import own_generator
from .._utils.typing import Array, Seed
from .families import find_families, label_codes
from .pairs import Pairs, PairsLike
from .validation import as_pairs

_FAMILIES_IN_A_CIRCLE = 8


def _circles(family: Array, fold: Array, rng: np.random.RandomState) -> Array:
    """Gather each fold's families in small circles, none of which one family dominates."""
    circle = np.empty(len(family), dtype=np.intp)
    n_circles = 0
    for value in range(fold.max() + 1):
        rows = np.flatnonzero(fold == value)
        _, member, sizes = np.unique(family[rows], return_inverse=True, return_counts=True)
        circle_of = np.empty(len(sizes), dtype=np.intp)
        first_circle = n_circles
        waiting: list[int] = []
        total = largest = 0
        for i in rng.permutation(len(sizes)):
            waiting.append(i)
            total, largest = total + sizes[i], max(largest, sizes[i])
            if len(waiting) >= _FAMILIES_IN_A_CIRCLE and total >= 3 * largest:
                circle_of[waiting] = n_circles
                n_circles, waiting, total, largest = n_circles + 1, [], 0, 0
        circle_of[waiting] = max(first_circle, n_circles - 1)
        n_circles = max(n_circles, first_circle + 1)
        circle[rows] = circle_of[member]
    return circle


def _rotate(family: Array, pool: Array, rng: np.random.RandomState) -> Array:
    """Permute the rows of each pool so that few or none meet their own family.

    With each family's rows side by side, a shift by the largest family's size clears them all.
    """
    rank = rng.permutation(family.max() + 1)[family]
    order = np.lexsort((rng.random_sample(len(pool)), rank, pool))
    cell = label_codes(pool * (family.max() + 1) + family)
    sizes = np.bincount(pool)
    largest = np.zeros_like(sizes)
    np.maximum.at(largest, pool, np.bincount(cell)[cell])
    shift = rng.randint(largest, np.maximum(sizes - largest, largest) + 1)
    owner = pool[order]
    start = (np.cumsum(sizes) - sizes)[owner]
    donor = np.empty_like(order)
    place = np.arange(len(order)) - start
    shifted = (place + shift[owner]) % sizes[owner]
    donor[order] = order[start + shifted]
    return donor


def _redraw(donor: Array, family: Array, pool: Array, rng: np.random.RandomState) -> None:
    """Give each row whose donor is a relative another, from the other families of its pool."""
    key = pool * (family.max() + 1) + family
    order = np.argsort(key, kind="stable")
    rows = np.flatnonzero(family[donor] == family)
    pool_start, pool_end = (np.searchsorted(pool[order], pool[rows], s) for s in ("left", "right"))
    own_start, own_end = (np.searchsorted(key[order], key[rows], s) for s in ("left", "right"))
    n_others = (pool_end - pool_start) - (own_end - own_start)
    place = pool_start + (rng.random_sample(len(rows)) * n_others).astype(np.intp)
    place += np.where(place >= own_start, own_end - own_start, 0)
    donor[rows[n_others > 0]] = order[place[n_others > 0]]


def draw_negatives(
    X: PairsLike,
    *,
    fold: ArrayLike | None = None,
    relation: ArrayLike | None = None,
    random_state: Seed = 0,
) -> tuple[Pairs, Array]:
    """Add one non-kin pair for each kin pair.

    Each new pair keeps a first face and takes the second face of another family's pair. Second
    faces are swapped, so a face is as frequent among non-kin as among kin pairs and gives
    nothing away by itself. Swaps stay within small random circles of families, which lets a
    splitter divide the result without dropping pairs.

    Parameters
    ----------
    X : Pairs or array-like
        Kin pairs.
    fold : array-like of shape (n_pairs,), default=None
        Both faces of a new pair come from one fold.
    relation : array-like of shape (n_pairs,), default=None
        Both faces come from one relation, if another family in the fold has that relation.
    random_state : int, RandomState or None, default=0
        Seeds the draw.

    Returns
    -------
    X : Pairs
        The kin pairs, then the new pairs. Row ``n_pairs + i`` has the first face, fold and
        relation of row ``i``.
    y : ndarray of shape (2 * n_pairs,)
        1 for kin and 0 for non-kin.

    Examples
    --------
    >>> from kinlearn import draw_negatives
    >>> X, y = draw_negatives([["mum_a.jpg", "son_a.jpg"], ["dad_b.jpg", "son_b.jpg"]])
    >>> X[2].tolist(), y
    (['mum_a.jpg', 'son_b.jpg'], array([1, 1, 0, 0]))
    """
    pairs, rng = as_pairs(X), own_generator(random_state)
    n = len(pairs)
    for name, labels in (("fold", fold), ("relation", relation)):
        if labels is not None and np.shape(labels)[:1] != (n,):
            raise ValueError(f"X holds {n} pairs, but {name} holds {np.size(labels)} labels.")
    family = find_families(pairs, np.ones(n, dtype=bool))[pairs.index[:, 0]]
    folds, kinds = (label_codes(np.zeros(n) if a is None else a) for a in (fold, relation))
    n_kinds = kinds.max() + 1
    circle = label_codes(_circles(family, folds, rng) * n_kinds + kinds)
    donor = _rotate(family, circle, rng)
    for pool in (circle, folds * n_kinds + kinds, folds):
        _redraw(donor, family, pool, rng)
    stuck = np.flatnonzero(family[donor] == family)
    if len(stuck):
        where = "X" if fold is None else f"Fold {np.asarray(fold)[stuck[0]]}"
        raise ValueError(f"{where} holds one family only, so it has no non-kin pair to draw.")
    negatives = np.column_stack([pairs.index[:, 0], pairs.index[donor, 1]])
    index = np.vstack([pairs.index, negatives])
    return pairs.with_index(index), np.repeat([1, 0], n)
