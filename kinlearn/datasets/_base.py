"""What every loader shares: the data home and the returned ``Bunch``."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._faces.crops import read_crops
from .._pairs.families import count_families, deal_families, find_families, hold_out
from .._pairs.negatives import draw_negatives
from .._pairs.pairs import CropPath, Pairs, object_array, vouched
from .._utils.parameters import check_option, own_generator
from .._utils.typing import Array, PathLike, Seed

N_FOLDS = 5
RELATIONS = ("fd", "fs", "md", "ms")
TERMS = "The images are for non-commercial research only, and may not be passed on."


def get_data_home(data_home: PathLike | None) -> Path:
    home = data_home or os.environ.get("KINLEARN_DATA") or "~/kinlearn_data"
    return Path(home).expanduser().absolute()


def require(path: Path, name: str, page: str) -> Path:
    if not path.exists():
        raise FileNotFoundError(
            f"{name} was not found. Get it from {page} and unpack it so that {path} exists."
        )
    return path


def chosen_relations(relation: str | None, options: tuple[str, ...] = RELATIONS) -> list[str]:
    check_option("relation", relation, (None, "all", *options))
    return list(options) if relation is None or relation == "all" else [relation]


def number_faces(rows: Any) -> tuple[list[Any], Array]:
    """Return the distinct items of a table, and the table as indices into them."""
    seen: dict[Any, int] = {}
    index = [[seen.setdefault(item, len(seen)) for item in row] for row in rows]
    return list(seen), np.array(index, dtype=np.intp)


def crop_paths(paths: Any) -> Array:
    return object_array([CropPath(path) for path in paths])


def make_bunch(
    X: Pairs,
    y: Array | None,
    *,
    relation: Any,
    fold: Any,
    name: str,
    description: str,
    random_state: Seed = 0,
    load_images: bool = False,
    benchmark: str | None = None,
    headline: str = "balanced",
    notes: Iterable[str] = (),
) -> Bunch:
    """Complete a data set. Without ``y`` the pairs are kin, and without ``fold`` it deals folds."""
    rng = own_generator(random_state)
    relation = np.asarray(relation)
    if fold is None:
        fold = _deal_folds(X, np.ones(len(X), dtype=bool) if y is None else y == 1, rng)
    fold = np.asarray(fold)
    if y is None:
        X, y = draw_negatives(X, fold=fold, relation=relation, random_state=rng)
        fold, relation = np.tile(fold, 2), np.tile(relation, 2)
        description += " One non-kin pair was drawn for each kin pair, inside its fold."
    X = X[:]
    family = find_families(X, y == 1)
    paths = X.faces if X.faces.dtype == object else None
    faces = read_crops(X, 64) if load_images else X.faces
    labels = family if X.families is None else X.families
    return Bunch(
        X=Pairs(faces, X.index, labels, cropped=paths is None or all(vouched(X))),
        y=y,
        relation=relation,
        fold=fold,
        cv=[hold_out(X.index, family, fold == k) for k in np.unique(fold[fold >= 0])],
        paths=paths,
        name=name,
        DESCR=description,
        benchmark=benchmark,
        headline=headline,
        notes=list(notes),
    )


def _deal_folds(X: Pairs, kin: Array, rng: np.random.RandomState) -> Array:
    """Number the folds from 1, with -1 for pairs that are never tested."""
    family = find_families(X, kin)
    n_families = count_families(family, X.index[kin])
    # A fold needs two families to hold a non-kin pair, so no family may count for a whole one.
    owner = family[X.index[:, 0]]
    order = np.argsort(owner, kind="stable")
    place = np.arange(len(X)) - np.searchsorted(owner[order], owner[order])
    counted = order[(place <= len(X) // (2 * N_FOLDS)) | ~kin[order]]
    for n_folds in range(min(N_FOLDS, n_families // 2), 1, -1):
        shares = [1 / n_folds] * n_folds
        first, second = deal_families(X.index[counted], kin[counted], family, shares, rng)[
            X.index.T
        ]
        if min(count_families(family, X.index[first == k]) for k in range(n_folds)) < 2:
            continue
        kept = sum(len(hold_out(X.index, family, first == k)[0]) for k in range(n_folds))
        # Where non-kin pairs link most families, testing them all would leave nothing to train on.
        affordable = kept >= 0.6 * (n_folds - 1) * len(X)
        return np.where(affordable | (first == second), first + 1, -1)
    return np.ones(len(X), dtype=np.intp)
