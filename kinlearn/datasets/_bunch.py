"""Completing a loader's pairs to a data set."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from .._faces.copies import families_with_copies
from .._faces.crops import read_crops
from .._faces.framing import KINFACEW
from .._pairs.families import find_families, name_families
from .._pairs.pairs import Pairs, known_crops
from .._utils.parameters import own_generator
from .._utils.typing import Array, Seed
from ._data import KinshipData
from ._folds import UNTESTED, deal_folds, draw_inside_folds, fold_splits


def join_copies(X: Pairs, kin: Array) -> tuple[Pairs, list[str]]:
    """Give families that share a picture one label, and return a note if any do."""
    before, after = find_families(X, kin), families_with_copies(X, kin)
    if not (n_joined := before.max() - after.max()):
        return X, []
    if after.max() == 0:
        raise ValueError(f"All {n_joined + 1:,} families share pictures, so they are one family.")
    note = f"{n_joined:,} families share a picture with another, and count as part of it."
    return X.with_families(name_families(after, X.families)), [note]


def make_bunch(
    X: Pairs,
    y: Array | None,
    *,
    relation: ArrayLike | None,
    fold: ArrayLike | None,
    name: str,
    description: str,
    random_state: Seed = 0,
    load_images: bool = False,
    benchmark: str | None = None,
    headline: str = "balanced",
    notes: Iterable[str] = (),
) -> KinshipData:
    """Complete a data set. Without ``y`` the pairs are kin, and without ``fold`` it deals folds.

    Non-kin pairs are drawn where there are none: in the whole set, or in a fold that was dealt.
    """
    rng, notes, relation = own_generator(random_state), list(notes), np.asarray(relation)
    X, kin = X[:], np.ones(len(X), dtype=bool) if y is None else y == 1
    family = find_families(X, kin)
    may_draw = y is None or fold is None
    if fold is None:
        fold = deal_folds(X.index, kin, family, rng)
        if n_dropped := np.count_nonzero(fold == UNTESTED):
            notes.append(
                f"{n_dropped:,} of {np.count_nonzero(~kin):,} non-kin pairs join the families of "
                "two folds, and are used for training only."
            )
    fold, index = np.asarray(fold), X.index
    if may_draw and len(rows := np.flatnonzero(~np.isin(fold, fold[~kin]))):
        index = np.vstack([index, draw_inside_folds(X, rows, family, fold, relation, rng)])
        fold, relation = np.append(fold, fold[rows]), np.append(relation, relation[rows])
        kin = np.append(kin, np.zeros(len(rows), dtype=bool))
        where = "inside its fold" if y is None else "in the folds that had none"
        notes.append(f"{len(rows):,} non-kin pairs were drawn, one for each kin pair {where}.")
    faces = read_crops(X, KINFACEW.size) if load_images else X.faces
    paths = X.faces if X.faces.dtype == object else None
    labels = family if X.families is None else X.families
    return KinshipData(
        X=Pairs(faces, index, labels, cropped=paths is None or all(known_crops(X))),
        y=kin.astype(int),
        relation=relation,
        fold=fold,
        cv=fold_splits(index, family, fold),
        paths=paths,
        name=name,
        DESCR=description,
        benchmark=benchmark,
        headline=headline,
        notes=notes,
    )
