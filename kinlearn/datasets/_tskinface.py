"""TSKinFace."""

import re
from pathlib import Path

import numpy as np

from .._pairs.families import find_families
from .._pairs.pairs import Pairs
from .._utils.parameters import own_generator
from .._utils.typing import Array, PathLike, Seed
from ._base import (
    TERMS,
    chosen_relations,
    crop_paths,
    get_data_home,
    number_faces,
    require,
)
from ._bunch import make_bunch
from ._data import KinshipData
from ._folds import N_FOLDS, draw_inside_folds

PAGE = "https://parnec.nuaa.edu.cn/_upload/tpl/02/db/731/template731/pages/xtan/TSKinFace.html"


def _families(folder: Path, kind: str) -> list[dict[str, Path]]:
    """Return each family's file for each role, in the order of the family numbers."""
    found: dict[int, dict[str, Path]] = {}
    for path in require(folder / kind, "TSKinFace", PAGE).iterdir():
        if match := re.fullmatch(rf"{kind}-(\d+)-([FMSD])\.jpg", path.name, re.IGNORECASE):
            found.setdefault(int(match[1]), {})[match[2].upper()] = path
    # A file that is absent stays in the list, to be reported rather than to shift the folds.
    return [
        {
            role: found.get(i, {}).get(role, folder / kind / f"{kind}-{i}-{role}.jpg")
            for role in kind
        }
        for i in range(1, max(found, default=0) + 1)
    ]


def _family_labels(paths: list[Path]) -> list[str]:
    """Name each face's family. Two families that hold one and the same file are one."""
    names = [path.stem.rsplit("-", 1)[0].upper() for path in paths]
    owner: dict[bytes, str] = {}
    alias = {}
    for name, path in zip(names, paths, strict=True):
        if path.exists() and (first := owner.setdefault(path.read_bytes(), name)) != name:
            alias[name] = first
    return [alias.get(name, name) for name in names]


def _with_unrelated_triples(
    X: Pairs, relation: Array, fold: Array, random_state: Seed
) -> tuple[Pairs, Array, Array, Array]:
    """Return the fathers' pairs, kin and drawn, then the mothers' with the same children."""
    father = np.char.startswith(relation, "f")
    family = find_families(X, np.ones(len(X), dtype=bool))
    rng = own_generator(random_state)
    strangers = draw_inside_folds(X, np.flatnonzero(father), family, fold, relation, rng)
    fathers, y = np.vstack([X.index[father], strangers]), np.repeat([1, 0], len(strangers))
    mothers = np.column_stack([np.tile(X.index[~father, 0], 2), fathers[:, 1]])
    rows = np.concatenate([np.tile(np.flatnonzero(side), 2) for side in (father, ~father)])
    X = Pairs(X.faces, np.vstack([fathers, mothers]), X.families)
    return X, np.tile(y, 2), relation[rows], fold[rows]


def load_tskinface(
    relation: str | None = None,
    *,
    triples: bool = False,
    data_home: PathLike | None = None,
    random_state: Seed = 0,
) -> KinshipData:
    """Load TSKinFace, with the official folds and drawn non-kin pairs.

    A family with a son and a daughter can lie in two official folds. ``cv`` therefore drops
    from each training split the pairs of every family under test.

    Parameters
    ----------
    relation : {"fd", "fs", "md", "ms"}, default=None
        None loads all four. With ``triples``, the relations are "fmd" and "fms".
    triples : bool, default=False
        Draw each unrelated child for both parents at once. ``Bunch.triples`` then holds the
        row of the father's pair and the row of the mother's pair for each triple.
    data_home : path, default=None
        The folder that holds ``TSKinFace_Data``, as in :func:`fetch_kinfacew`.
    random_state : int, RandomState or None, default=0
        Seeds the non-kin pairs.

    Returns
    -------
    Bunch
        The fields of :ref:`every data set <bunch>`, with 64 x 64 RGB arrays as faces.

    Examples
    --------
    >>> from kinlearn.datasets import load_tskinface
    >>> data = load_tskinface(triples=True)  # doctest: +SKIP
    >>> data.triples.shape  # doctest: +SKIP
    (2030, 2)
    """
    if triples:
        relations = [p + r[-1] for r in chosen_relations(relation, ("fmd", "fms")) for p in "fm"]
    else:
        relations = chosen_relations(relation)
    folder = get_data_home(data_home) / "TSKinFace_Data" / "TSKinFace_cropped"
    both = _families(folder, "FMSD")
    rows = []
    for name in relations:
        parent, child = name[0].upper(), name[1].upper()
        families = _families(folder, f"FM{child}") + both
        size = max(1, len(families) // N_FOLDS)
        for i, files in enumerate(families):
            rows.append((name, min(i // size + 1, N_FOLDS), (files[parent], files[child])))
    relation_of, fold, pairs = (np.array(column) for column in zip(*rows, strict=True))
    paths, index = number_faces(pairs)
    X = Pairs(crop_paths(paths), index, _family_labels(paths))
    y = None
    if triples:
        X, y, relation_of, fold = _with_unrelated_triples(X, relation_of, fold, random_state)
    data = make_bunch(
        X,
        y,
        relation=relation_of,
        fold=fold,
        name="TSKinFace",
        description=f"TSKinFace (Qin, Tan and Chen, 2015), with its official folds. {TERMS}",
        random_state=random_state,
        load_images=True,
        benchmark="TSKinFace",
        headline="relations",
    )
    if triples:
        data.triples = np.arange(len(X)).reshape(2, -1).T
    return data
