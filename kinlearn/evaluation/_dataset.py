"""The data that is evaluated on, and the checks that keep families on one side."""

from itertools import combinations
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .._faces.copies import find_copies
from .._pairs.digests import digests
from .._pairs.families import find_families, is_name
from .._pairs.pairs import Pairs
from .._pairs.validation import as_labels, as_pairs
from .._utils.parameters import check_option
from .._utils.typing import Array, Split
from ..datasets._base import first_few
from ..model_selection import KinshipKFold
from ._weights import HEADLINES

_DEFAULT_FOLDS = 5


class Dataset(NamedTuple):
    """A loader's ``Bunch`` or a plain ``(X, y)``, validated.

    ``images`` is ``X``, unless embeddings have taken the images' place there.
    """

    X: Pairs
    images: Pairs
    kin: Array
    relation: Array
    family: Array
    splits: Any
    fold: Array
    name: str
    benchmark: str | None
    headline: str
    notes: tuple[str, ...]

    @classmethod
    def of(cls, data: Any) -> "Dataset":
        if isinstance(data, cls):
            return data
        fields = dict(zip("Xy", data, strict=True)) if isinstance(data, tuple) else data
        X = as_pairs(fields["X"])
        kin, _ = as_labels(fields["y"], len(X))
        columns = {"relation": np.full(len(X), "all"), "fold": np.ones(len(X), dtype=int)}
        for name, default in columns.items():
            columns[name] = np.asarray(fields.get(name, default))
            if columns[name].shape != kin.shape:
                raise ValueError(f"X holds {len(X)} pairs, but {name} {columns[name].size} labels.")
        check_option("headline", headline := fields.get("headline", "balanced"), HEADLINES)
        return cls(
            X=X,
            images=fields["X"].with_faces(fields["images"])[:] if "images" in fields else X,
            kin=kin,
            relation=columns["relation"],
            family=find_families(X, kin),
            splits=fields.get("cv"),
            fold=columns["fold"],
            name=fields.get("name", ""),
            benchmark=fields.get("benchmark"),
            headline=headline,
            notes=tuple(fields.get("notes", ())),
        )


def given_sets(**sets: Any) -> dict[str, Dataset]:
    return {role: Dataset.of(data) for role, data in sets.items() if data is not None}


def checked_splits(data: Dataset, cv: Any) -> list[Split]:
    cv = next(choice for choice in (cv, data.splits, _DEFAULT_FOLDS) if choice is not None)
    cv = KinshipKFold(int(cv)) if isinstance(cv, Integral) else cv
    rows, splits = np.arange(len(data.X)), []
    # Our splitters look for copies, which embeddings no longer show.
    seen = data.images if isinstance(cv, KinshipKFold) else data.X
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


def _family_names(data: Dataset) -> dict[str, str]:
    labels = data.X.families
    names = [] if labels is None else labels[is_name(labels)].tolist()
    return {name.lower(): name for name in names}


def _count_shared_faces(first: Dataset, second: Dataset) -> int:
    ours, theirs = first.images, second.images
    if shared := set(digests(ours.faces)) & set(digests(theirs.faces)):
        return len(shared)
    if first.benchmark is not None and first.benchmark == second.benchmark:
        return 0  # A benchmark's subsets stay as they are published.
    n_ours = len(ours.faces)
    copies = find_copies(ours, theirs)
    return int(np.count_nonzero((copies < n_ours).sum(axis=1) == 1))


def check_apart(sets: dict[str, Dataset]) -> None:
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
