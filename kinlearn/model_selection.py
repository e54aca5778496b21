"""Splitters that keep every face, its copies and its family on one side of a split."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import _safe_indexing, check_consistent_length, check_scalar

from ._faces.copies import families_with_copies
from ._pairs.folds import deal_families, hold_out, uncut_folds
from ._pairs.pairs import PairsLike
from ._pairs.validation import as_labels, as_pairs
from ._utils.parameters import check_count, own_generator
from ._utils.typing import Array, Seed, Split

__all__ = ["KinshipKFold", "KinshipShuffleSplit", "kinship_train_test_split"]


class _KinshipSplitter(BaseCrossValidator):
    n_splits: int
    # Under metadata routing, groups reach the splitter without being asked for.
    __metadata_request__split: ClassVar = {"groups": True}

    def get_n_splits(
        self,
        X: PairsLike | None = None,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> int:
        """Return the number of splits."""
        return self.n_splits

    def split(
        self, X: PairsLike, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Iterator[Split]:
        """Yield the training and test rows of each split.

        Parameters
        ----------
        X : Pairs or array-like
            The pairs.
        y : array-like of shape (n_pairs,), default=None
            The labels. Without them, every pair counts as kin.
        groups : array-like of shape (n_pairs,), default=None
            The family of each pair's first face, if ``X`` does not carry it.
        """
        pairs = as_pairs(X)
        kin, _ = as_labels(np.ones(len(pairs)) if y is None else y, len(pairs), need_both=False)
        check_consistent_length(kin, groups)
        family = families_with_copies(pairs, kin, groups)
        for train, test in self._split(pairs.index, kin, family):
            if len(test) == 0 or len(np.unique(kin[train])) < len(np.unique(kin)):
                raise ValueError(
                    f"{self!r} cannot separate these {family.max() + 1} families: a split is left "
                    f"with {len(test)} test pairs, and {kin[train].sum()} kin and "
                    f"{(~kin[train]).sum()} non-kin training pairs. Use more families or fewer "
                    "splits. If non-kin pairs link most families to each other, use "
                    "KinshipShuffleSplit, or replace those pairs with kinlearn.draw_negatives."
                )
            yield train, test

    def _split(self, index: Array, kin: Array, family: Array) -> Iterator[Split]:
        raise NotImplementedError


class KinshipKFold(_KinshipSplitter):
    """K folds, balanced in size and class, with no family on both sides.

    Every pair is tested once. Where a non-kin test pair reaches into another fold's family,
    that family's pairs are dropped from the training side.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds.
    shuffle : bool, default=False
        Whether to deal the families in random order.
    random_state : int, RandomState or None, default=None
        Seeds the shuffle.

    Examples
    --------
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.model_selection import KinshipKFold
    >>> data = make_kin_faces(40, random_state=0)
    >>> [len(test) for _, test in KinshipKFold(4).split(data.X, data.y)]
    [20, 20, 20, 20]
    """

    def __init__(
        self, n_splits: int = 5, *, shuffle: bool = False, random_state: Seed = None
    ) -> None:
        self.n_splits = check_count("n_splits", n_splits, least=2)
        if random_state is not None and not shuffle:
            raise ValueError("random_state has no effect unless shuffle=True.")
        self.shuffle = shuffle
        self.random_state = random_state

    def _split(self, index: Array, kin: Array, family: Array) -> Iterator[Split]:
        rng = own_generator(self.random_state) if self.shuffle else None
        shares = [1 / self.n_splits] * self.n_splits
        fold = deal_families(index, kin, family, shares, rng)[index[:, 0]]
        for k in range(self.n_splits):
            yield hold_out(index, family, fold == k)


class KinshipShuffleSplit(_KinshipSplitter):
    """Random splits with no family on both sides.

    A non-kin pair with one face on each side is left out of that split.

    Parameters
    ----------
    n_splits : int, default=5
        The number of splits.
    test_size : float or int, default=0.2
        The share or number of test pairs, met as closely as whole families allow.
    random_state : int, RandomState or None, default=None
        Seeds the splits.

    Examples
    --------
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.model_selection import KinshipShuffleSplit
    >>> data = make_kin_faces(50, random_state=0)
    >>> train, test = next(KinshipShuffleSplit(random_state=0).split(data.X, data.y))
    >>> set(data.X[train].families) & set(data.X[test].families)
    set()
    """

    def __init__(
        self, n_splits: int = 5, *, test_size: float = 0.2, random_state: Seed = None
    ) -> None:
        self.n_splits = check_count("n_splits", n_splits)
        self.test_size = check_scalar(test_size, "test_size", Real)
        self.random_state = random_state

    def _split(self, index: Array, kin: Array, family: Array) -> Iterator[Split]:
        share = self.test_size / (len(kin) if isinstance(self.test_size, Integral) else 1)
        if not 0 < share < 1:
            raise ValueError(
                f"test_size must be a share between 0 and 1 or a number of pairs below "
                f"{len(kin)}, not {self.test_size}."
            )
        rng = own_generator(self.random_state)
        for _ in range(self.n_splits):
            side = uncut_folds(index, deal_families(index, kin, family, [1 - share, share], rng))
            yield np.flatnonzero(side == 0), np.flatnonzero(side == 1)


def kinship_train_test_split(
    X: PairsLike, y: ArrayLike, *arrays: Any, test_size: float = 0.25, random_state: Seed = None
) -> list[Any]:
    """Split pairs once, with no family on both sides.

    Parameters
    ----------
    X : Pairs or array-like
        The pairs.
    y : array-like of shape (n_pairs,)
        The labels.
    *arrays : array-like of shape (n_pairs, ...)
        More columns to split in the same way.
    test_size : float or int, default=0.25
        The share or number of test pairs.
    random_state : int, RandomState or None, default=None
        Seeds the split.

    Returns
    -------
    list
        The training and test parts of ``X``, of ``y``, then of each array.

    Examples
    --------
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.model_selection import kinship_train_test_split
    >>> data = make_kin_faces(40, random_state=0)
    >>> X_train, X_test, y_train, y_test = kinship_train_test_split(data.X, data.y)
    >>> len(X_train) > len(X_test)
    True
    """
    check_consistent_length(X, y, *arrays)
    splitter = KinshipShuffleSplit(1, test_size=test_size, random_state=random_state)
    sides = next(splitter.split(X, y))
    return [_safe_indexing(array, rows) for array in (X, y, *arrays) for rows in sides]
