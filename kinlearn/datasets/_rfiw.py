"""Recognizing Families in the Wild: the challenge's training, validation and test sets."""

import csv
import os
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from .._pairs.pairs import Pairs
from .._utils.parameters import check_option, own_generator
from .._utils.typing import Array, PathLike, Seed
from ._base import TERMS, crop_paths, get_data_home, number_faces, require
from ._bunch import make_bunch
from ._cells import is_workbook, read_text
from ._columns import label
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
# The names of each subset's parts. Those of 2021's winners come before the organisers'.
_FOLDERS = {"train": ["train-faces"], "validation": ["val-faces"], "test": ["test-faces"]}
_TEST_FAMILIES = "test-fids"
_LISTS = {
    "train": ["train-pairs.csv"],
    "validation": ["val_choose.txt", "val-pairs.csv"],
    "test": ["test.txt", "test_reference.csv", "ref.csv", "test-pairs.csv"],
}
_TRIPLES = {
    "train": ["train*triples*.csv"],
    "validation": ["val_triples.txt", "val*triples*.csv"],
    "test": ["test*triples*ref*.csv", "test*triples*.csv"],
}
_QUESTIONS = "test_competition.csv"
_SEARCH_DEPTH, _ENOUGH_BYTES = 4, 4096
_SIBLINGS = {"mm": "bb", "ff": "ss", "mf": "sibs", "fm": "sibs"}
_ELDER, _YOUNGER = {"m": "f", "f": "m"}, {"m": "s", "f": "d"}

Links = dict[tuple[str, str], str]


def _search(start: Path, pattern: str) -> Path | None:
    """Copies are laid out in several ways, so take the nearest file or folder of that name."""
    folders = [start]
    for _ in range(_SEARCH_DEPTH):
        if found := [path for folder in folders for path in sorted(folder.glob(pattern))]:
            return found[0]
        unsearched = (f for f in folders if not f.name.endswith(("-faces", _TEST_FAMILIES)))
        folders = sorted(path for f in unsearched for path in f.iterdir() if path.is_dir())
    return None


def _find(home: Path, patterns: list[str], beside: Path | None = None) -> Path:
    """Find a part. Each track numbers its own test faces, so those nearest to the list count."""
    starts = [folder for folder in beside.parents if folder.is_relative_to(home)] if beside else []
    for pattern, start in product(patterns, [*starts, require(home, "RFIW", PAGE)]):
        if found := _search(start, pattern):
            return found
    return require(home / patterns[-1], f"RFIW's {' or '.join(patterns)}", PAGE)


def _read_list(home: Path, path: Path) -> PairTable:
    """Read a list. One that holds only the test's labels gets its pairs from the questions."""
    with path.open("rb") as file:
        start = file.read(_ENOUGH_BYTES).lower()
    if b".jpg" in start or b"mid" in start or is_workbook(path):
        return read_pair_table(path)
    table = read_pair_table(_find(home, [_QUESTIONS], path))
    rows = [
        row
        for row in csv.reader(read_text(path).splitlines())
        if row and label(row[-1]) is not None
    ]
    labels = {row[0] if len(row) > 1 else str(i): label(row[-1]) for i, row in enumerate(rows)}
    if table.ids is None or labels.keys() != set(table.ids):
        raise ValueError(f"{path} must hold one label for each index in {table.path}.")
    return replace(table, path=path, kin=np.array([labels[name] for name in table.ids]))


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
    rows = slice(None) if table.kin is None else table.kin
    for (a, b), relation in zip(table.index[rows], table.relation[rows].tolist(), strict=True):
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

    A list of images stays as it is published. The organisers' training and validation lists link
    persons, so pairs of their images are drawn, with one non-kin pair for each.

    Parameters
    ----------
    subset : {"train", "validation", "test"}
        The three share no family.
    triples : bool, default=False
        Load the triples of father, mother and child. ``Bunch.triples`` then
        holds the row of the father's pair and the row of the mother's pair for each.
    spouses : bool, default=False
        For "train", add the couples in ``mid.csv`` as non-kin pairs of the relation "spouses".
    different_photos : bool, default=True
        For a list of persons, draw no pair whose faces were cut from one photograph.
    pairs_per_link : int or None, default=10
        For a list of persons, the most image pairs to draw for two persons. None takes all.
    pair_list : path, default=None
        The list's path, or its name under ``RFIW`` in the data home, such as "val-pairs.csv".
        None takes the first that is there of :ref:`the usual lists <rfiw>`.
    root : path, default=None
        The folder of the faces. None looks there for ``train-faces``, ``val-faces`` or
        ``test-faces``.
    data_home : path, default=None
        The folder that holds ``RFIW``, as in :func:`fetch_kinfacew`.
    random_state : int, RandomState or None, default=0
        For a list of persons, seeds the image pairs, the folds and the non-kin pairs.

    Returns
    -------
    Bunch
        The fields of :ref:`every data set <bunch>`, with paths as faces. ``persons`` gives each
        face's person, such as "F0001/MID1", and ``genders`` gives "f" or "m". Both hold "" where
        that is unknown, as for all test faces. ``pair_list`` names the list, and results state it.

    Examples
    --------
    >>> from kinlearn.datasets import load_rfiw
    >>> len(load_rfiw("test").y)  # doctest: +SKIP
    39743
    """
    check_option("subset", subset, SUBSETS)
    if spouses and subset != "train":
        raise ValueError("Spouses can be added to subset='train' only; the others are fixed lists.")
    home, rng = get_data_home(data_home) / "RFIW", own_generator(random_state)
    if not root:
        _find(home, [_TEST_FAMILIES] * (subset == "test") + _FOLDERS[subset])
    listed = Path(pair_list or "").expanduser().absolute()
    if pair_list is None:
        listed = _find(home, (_TRIPLES if triples else _LISTS)[subset])
    elif not listed.exists() and not os.path.dirname(pair_list):
        listed = _find(home, [listed.name])
    table = _read_list(home, listed)
    families = sorted({*map(family_of, table.names)} - {""})
    folders = [_TEST_FAMILIES] * (subset == "test" and bool(families)) + _FOLDERS[subset]
    images = Path(root).expanduser().absolute() if root else _find(home, folders, listed)
    genders, ties = read_members(require(images, "RFIW", PAGE), families)
    facts: dict[str, Any] = {
        "name": f"RFIW {subset}",
        "description": f"Recognizing Families in the Wild (Robinson et al., 2020). {TERMS}",
        "benchmark": "RFIW",
    }

    if all(person_of(name) == name for name in table.names):
        if table.triples is not None:
            raise ValueError(f"{listed} names persons, but a list of triples must name images.")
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
    data.pair_list = listed.name
    data.persons = np.array([*map(person_of, data.paths)])
    data.genders = np.array([genders.get(person, "") for person in data.persons])
    return data
