"""Families in the Wild."""

import os
import re
from numbers import Integral
from pathlib import Path

import numpy as np
from sklearn.utils import Bunch, check_scalar

from .._pairs.pairs import Pairs
from .._utils.parameters import own_generator
from .._utils.typing import Array, PathLike, Seed
from ._base import TERMS, crop_paths, get_data_home, make_bunch, require
from ._folders import image_files
from ._table import read_pair_table

PAGE = "https://web.northeastern.edu/smilelab/fiw/"


def _photo_numbers(names: list[str]) -> Array:
    """``P00009_face3.jpg`` was cut from photo 9, and a name without a number counts as -1."""
    matches = (re.match(r"P(\d+)", name.rsplit("/", 1)[-1]) for name in names)
    return np.array([int(match[1]) if match else -1 for match in matches])


def _image_pairs(links: Array, members: list[str], images: Path) -> tuple[list[str], Array, Array]:
    """Expand linked members to all pairs of their images, and tell each pair's link."""
    names: list[str] = []
    faces_of = []
    for member in members:
        files = image_files(images / member) if (images / member).is_dir() else []
        faces_of.append(np.arange(len(names), len(names) + len(files)))
        names += [f"{member}/{file.name}" for file in files]
    grids = [np.stack(np.meshgrid(faces_of[a], faces_of[b]), -1).reshape(-1, 2) for a, b in links]
    return names, np.vstack(grids), np.repeat(np.arange(len(links)), [len(g) for g in grids])


def _sample(link: Array, limit: int, rng: np.random.RandomState) -> Array:
    """Choose up to ``limit`` rows of each link, where ``link`` is sorted."""
    order = np.lexsort((rng.random_sample(len(link)), link))
    return np.sort(order[np.arange(len(link)) - np.searchsorted(link, link) < limit])


def load_fiw(
    pair_list: PathLike | None = None,
    *,
    root: PathLike | None = None,
    different_photos: bool = False,
    pairs_per_link: int | None = 10,
    data_home: PathLike | None = None,
    random_state: Seed = 0,
) -> Bunch:
    """Load Families in the Wild, in five folds with no family in two.

    The Kaggle edition lists related members, in no order of age and with no relation type.
    An RFIW list names images, and keeps its own labels and relations.

    Parameters
    ----------
    pair_list : path, default=None
        An RFIW list, with or without a header. None means the Kaggle edition's
        ``FIW/train_relationships.csv``.
    root : path, default=None
        The folder of the families. None means ``FIW/train`` in the data home.
    different_photos : bool, default=False
        Drop the kin pairs whose faces were cut from one photograph.
    pairs_per_link : int or None, default=10
        For a list of members, the most image pairs to draw for two related members. None
        takes all, and a few much-photographed families then outweigh the rest.
    data_home : path, default=None
        The folder that holds ``FIW``, as in :func:`fetch_kinfacew`.
    random_state : int, RandomState or None, default=0
        Seeds the image pairs, the folds and the non-kin pairs.

    Returns
    -------
    Bunch
        The fields of :ref:`every data set <bunch>`, with paths as faces.

    Examples
    --------
    >>> from kinlearn.datasets import load_fiw
    >>> data = load_fiw(different_photos=True)  # doctest: +SKIP
    """
    folder, rng = get_data_home(data_home) / "FIW", own_generator(random_state)
    images = require(folder / "train" if root is None else Path(root).absolute(), "FIW", PAGE)
    table = read_pair_table(pair_list or require(folder / "train_relationships.csv", "FIW", PAGE))
    names, index = table.names, table.index
    rows = np.arange(len(index))
    lists_members = not any(os.path.splitext(name)[1] for name in names)
    if lists_members:
        names, index, rows = _image_pairs(index, names, images)
    kin = np.ones(len(rows), dtype=bool) if table.kin is None else table.kin[rows]
    if different_photos:
        first, second = _photo_numbers(names)[index.T]
        keep = ~kin | ((first != second) & (first >= 0) & (second >= 0))
        index, rows, kin = index[keep], rows[keep], kin[keep]
    if lists_members and pairs_per_link is not None:
        keep = _sample(
            rows, check_scalar(pairs_per_link, "pairs_per_link", Integral, min_val=1), rng
        )
        index, rows, kin = index[keep], rows[keep], kin[keep]
    if not kin.any():
        raise ValueError(f"No listed kin pair has images under {images}.")
    families = [next((p for p in n.split("/") if re.fullmatch(r"F\d+", p)), n) for n in names]
    name = "FIW, different photos" if different_photos else "FIW"
    return make_bunch(
        Pairs(crop_paths([f"{images}/{name}" for name in names]), index, families),
        None if kin.all() else kin.astype(int),
        relation=table.relation[rows],
        fold=None if table.fold is None else table.fold[rows],
        name=name,
        description=f"Families in the Wild (Robinson et al., 2018). {TERMS}",
        random_state=rng,
    )
