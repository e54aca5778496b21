"""Recognizing Families in the Wild: the challenge's training, validation and test sets."""

import os
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from .._pairs.pairs import Pairs
from .._utils.parameters import check_option, own_generator
from .._utils.typing import Array, PathLike, Seed
from ._base import TERMS, crop_paths, get_data_home, number_faces, require
from ._bunch import make_bunch
from ._data import KinshipData
from ._members import (
    PAGE,
    family_of,
    image_pairs,
    in_different_photos,
    person_of,
    read_members,
    sample_links,
)
from ._table import PairTable, check_contradictions, read_pair_table

SUBSETS = ("train", "validation", "test")
SPOUSES = "spouses"
_FOLDERS = {"train": "train-faces", "validation": "val-faces", "test": "test-faces"}
_LISTS = {"train": "train-pairs.csv", "validation": "val_choose.txt", "test": "test.txt"}
_TRIPLES = "val_triples.txt"
_SEARCH_DEPTH = 4
_SIBLINGS = {"mm": "bb", "ff": "ss", "mf": "sibs", "fm": "sibs"}
_ELDER, _YOUNGER = {"m": "f", "f": "m"}, {"m": "s", "f": "d"}

Links = dict[tuple[str, str], str]


def _find(home: Path, name: str) -> Path:
    """Copies are laid out in several ways, so take the nearest file or folder of that name."""
    folders = [require(home, "RFIW", PAGE)]
    for _ in range(_SEARCH_DEPTH):
        if found := [folder / name for folder in folders if (folder / name).exists()]:
            return found[0]
        unsearched = (folder for folder in folders if folder.name not in _FOLDERS.values())
        folders = sorted(
            path for folder in unsearched for path in folder.iterdir() if path.is_dir()
        )
    return require(home / name, f"RFIW's {name}", PAGE)


def _relation(tie: str, first: str | None, second: str | None) -> str | None:
    """Name a tie by the genders of its two persons, as the challenge does."""
    if first is None or second is None:
        return None
    if tie == "sibling":
        return _SIBLINGS[first + second]
    prefix = {"parent": "", "grandparent": "g"}.get(tie)
    return None if prefix is None else f"{prefix}{_ELDER[first]}{prefix}{_YOUNGER[second]}"


def _kin_links(table: PairTable, genders: dict[str, str], ties: Links) -> Links:
    """Return each link once, with its relation.

    The list gives every pair of siblings as both "bb" and "ss", and mixes up the genders of
    grandparents, so ``mid.csv`` names the relation wherever it can.
    """
    listed = defaultdict(set)
    order: dict[frozenset[str], tuple[str, str]] = {}
    for (a, b), relation in zip(table.index, table.relation.tolist(), strict=True):
        link = (table.names[a], table.names[b])
        listed[order.setdefault(frozenset(link), link)].add(relation)
    links = {}
    for (a, b), names in listed.items():
        as_listed = min(names) if len(names) == 1 else "sibs" if "sibs" in names else "siblings"
        links[a, b] = _relation(ties.get((a, b), ""), genders.get(a), genders.get(b)) or as_listed
    return links


def _expand(
    links: Links,
    images: Path,
    different_photos: bool,
    pairs_per_link: int | None,
    rng: np.random.RandomState,
) -> tuple[Pairs, Array]:
    members, ends = number_faces(links)
    names, index, link = image_pairs(ends, members, images)
    if different_photos and len(index):
        keep = in_different_photos(names, index)
        index, link = index[keep], link[keep]
    if not len(index):
        raise ValueError(f"No listed pair has images under {images}.")
    keep = sample_links(link, pairs_per_link, rng)
    return _pairs(names, index[keep], images), np.array([*links.values()])[link[keep]]


def _pairs(names: list[str], index: Array, images: Path) -> Pairs:
    """Take each name from its family's folder on, or by itself where there are no families."""
    depth = [3 if person_of(name) else 1 for name in names]
    tails = [name.split("/")[-parts:] for name, parts in zip(names, depth, strict=True)]
    paths, face_of = number_faces([os.path.join(images, *tail)] for tail in tails)
    families = [*map(family_of, paths)]
    return Pairs(crop_paths(paths), face_of[index, 0], families if all(families) else None)


def _with_spouses(data: KinshipData, couples: Pairs, facts: dict[str, Any]) -> KinshipData:
    """Add the couples as non-kin pairs, each in the fold of its family."""
    paths, index = number_faces([*data.paths[data.X.index], *couples.faces[couples.index]])
    families = np.array([*map(family_of, paths)])
    family = families[index[:, 0]]
    fold_of = dict(zip(family[: len(data.y)], data.fold, strict=True))
    return make_bunch(
        Pairs(crop_paths(paths), index, families),
        np.append(data.y, np.zeros(len(couples), dtype=int)),
        relation=np.append(data.relation, [SPOUSES] * len(couples)),
        fold=[fold_of.get(name, -1) for name in family],
        notes=data.notes,
        **facts,
    )


def load_rfiw(
    subset: str,
    *,
    triples: bool = False,
    spouses: bool = False,
    different_photos: bool = True,
    pairs_per_link: int | None = 10,
    pair_list: PathLike | None = None,
    root: PathLike | None = None,
    data_home: PathLike | None = None,
    random_state: Seed = 0,
) -> KinshipData:
    """Load a subset of Recognizing Families in the Wild (RFIW, 2020 and 2021).

    The validation and test lists stay as they are published. The training list links persons,
    so pairs of their images are drawn, with one non-kin pair for each.

    Parameters
    ----------
    subset : {"train", "validation", "test"}
        The three share no family.
    triples : bool, default=False
        For "validation", load the triples of father, mother and child. ``Bunch.triples`` then
        holds the row of the father's pair and the row of the mother's pair for each.
    spouses : bool, default=False
        For "train", add the couples in ``mid.csv`` as non-kin pairs of the relation "spouses".
    different_photos : bool, default=True
        For "train", draw no pair whose faces were cut from one photograph.
    pairs_per_link : int or None, default=10
        For "train", the most image pairs to draw for two persons. None takes all.
    pair_list : path, default=None
        The list. None looks under ``RFIW`` in the data home for ``train-pairs.csv``,
        ``val_choose.txt``, ``val_triples.txt`` or ``test.txt``.
    root : path, default=None
        The folder of the faces. None looks there for ``train-faces``, ``val-faces`` or
        ``test-faces``.
    data_home : path, default=None
        The folder that holds ``RFIW``, as in :func:`fetch_kinfacew`.
    random_state : int, RandomState or None, default=0
        For "train", seeds the image pairs, the folds and the non-kin pairs.

    Returns
    -------
    Bunch
        The fields of :ref:`every data set <bunch>`, with paths as faces. ``persons`` gives each
        face's person, such as "F0001/MID1", and ``genders`` gives "f" or "m". Both hold "" where
        that is unknown, as for all test faces.

    Examples
    --------
    >>> from kinlearn.datasets import load_rfiw
    >>> len(load_rfiw("test").y)  # doctest: +SKIP
    39743
    """
    check_option("subset", subset, SUBSETS)
    if triples and subset != "validation" and pair_list is None:
        raise ValueError("RFIW's labelled triples are those of subset='validation'.")
    if spouses and subset != "train":
        raise ValueError("Spouses can be added to subset='train' only; the others are fixed lists.")
    home, rng = get_data_home(data_home) / "RFIW", own_generator(random_state)
    images = Path(root).expanduser().absolute() if root else _find(home, _FOLDERS[subset])
    table = read_pair_table(pair_list or _find(home, _TRIPLES if triples else _LISTS[subset]))
    families = sorted({*map(family_of, table.names)} - {""})
    genders, ties = read_members(require(images, "RFIW", PAGE), families)
    facts: dict[str, Any] = {
        "name": f"RFIW {subset}",
        "description": f"Recognizing Families in the Wild (Robinson et al., 2020). {TERMS}",
        "benchmark": "RFIW",
    }

    if all(person_of(name) == name for name in table.names):
        options = (images, different_photos, pairs_per_link, rng)
        X, relation = _expand(_kin_links(table, genders, ties), *options)
        data = make_bunch(X, None, relation=relation, fold=None, random_state=rng, **facts)
        if spouses:
            couples = {(min(k), max(k)): SPOUSES for k, tie in ties.items() if tie == "spouse"}
            if not couples:
                raise ValueError(f"No mid.csv under {images} names a pair of spouses.")
            data = _with_spouses(data, _expand(couples, *options)[0], facts)
    else:
        if table.kin is None:
            raise ValueError(f"{table.path} has no labels. 'kinlearn verify' answers such a list.")
        X = _pairs(table.names, table.index, images)
        data = make_bunch(
            X,
            table.kin.astype(int),
            relation=table.relation,
            fold=np.ones(len(X), dtype=int),
            headline="plain",
            notes=check_contradictions(table, X.index),
            **facts,
        )
        if table.triples is not None:
            data.triples = table.triples
    data.persons = np.array([*map(person_of, data.paths)])
    data.genders = np.array([genders.get(person, "") for person in data.persons])
    return data
