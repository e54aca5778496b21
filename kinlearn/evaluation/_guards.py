"""The checks that keep each family on one side of a test."""

from itertools import combinations
from numbers import Integral
from typing import Any

import numpy as np

from .._faces.copies import find_copies
from .._pairs.digests import digests
from .._pairs.families import is_name
from .._utils.typing import Split
from ..datasets._base import first_few
from ..datasets._data import DataLike, KinshipData
from ..model_selection import KinshipKFold

_DEFAULT_FOLDS = 5


def given_sets(**sets: DataLike | None) -> dict[str, KinshipData]:
    return {role: KinshipData.checked(data) for role, data in sets.items() if data is not None}


def checked_splits(data: KinshipData, cv: Any) -> list[Split]:
    cv = next(choice for choice in (cv, data.cv, _DEFAULT_FOLDS) if choice is not None)
    cv = KinshipKFold(int(cv)) if isinstance(cv, Integral) else cv
    rows, splits = np.arange(len(data.X)), []
    # Our splitters look for copies, which embeddings no longer show.
    seen = data.pictures if isinstance(cv, KinshipKFold) else data.X
    for number, split in enumerate(cv.split(seen, data.kin) if hasattr(cv, "split") else cv, 1):
        train, test = (rows[side] for side in split)
        shared = np.intersect1d(*(data.family[data.X.index[side]] for side in (train, test)))
        if len(shared):
            raise ValueError(
                f"Split {number} has {len(shared)} families on both sides, which inflates the "
                "score. Use the data set's own cv, or a splitter from kinlearn.model_selection."
            )
        if len(np.unique(data.kin[train])) < 2:
            raise ValueError(
                f"Split {number} leaves {len(train)} training pairs, without both kin and non-kin. "
                f"Cross-validation needs at least two folds of two families each; there are "
                f"{data.family.max() + 1} families. To test on all of them, pass train=."
            )
        splits.append((train, test))
    if not splits:
        raise ValueError("cv yields no splits.")
    return splits


def _family_names(data: KinshipData) -> dict[str, str]:
    labels = data.X.families
    names = [] if labels is None else labels[is_name(labels)].tolist()
    return {name.lower(): name for name in names}


def _count_shared_faces(first: KinshipData, second: KinshipData) -> int:
    ours, theirs = first.pictures, second.pictures
    if shared := set(digests(ours.faces)) & set(digests(theirs.faces)):
        return len(shared)
    if first.benchmark is not None and first.benchmark == second.benchmark:
        return 0  # A benchmark's subsets stay as they are published.
    n_ours = len(ours.faces)
    copies = find_copies(ours, theirs)
    return int(np.count_nonzero((copies < n_ours).sum(axis=1) == 1))


def check_apart(sets: dict[str, KinshipData]) -> None:
    """Refuse data sets that share a family, by its name or by a picture."""
    for (one, first), (other, second) in combinations(sets.items(), 2):
        ours, theirs = _family_names(first), _family_names(second)
        if shared := sorted(ours[name] for name in ours.keys() & theirs.keys()):
            raise ValueError(
                f"{len(shared):,} families are in both {one} and {other} ({first_few(shared)}), "
                "which inflates the score. Remove them from one side."
            )
        if n_faces := _count_shared_faces(first, second):
            raise ValueError(
                f"{n_faces:,} faces are in both {one} and {other}, as they are or saved again, "
                "which inflates the score. Remove their families from one side."
            )
