"""Families in the Wild."""

import os
import re
from pathlib import Path

import numpy as np

from .._pairs.pairs import Pairs
from .._utils.parameters import own_generator
from .._utils.typing import PathLike, Seed
from ._base import TERMS, crop_paths, get_data_home, require
from ._bunch import join_copies, make_bunch
from ._data import KinshipData
from ._members import PAGE, image_pairs, in_different_photos, sample_links
from ._table import check_contradictions, read_pair_table


def _family(name: str) -> str:
    return next((part for part in name.split("/") if re.fullmatch(r"F\d+", part)), "")


def load_fiw(
    pair_list: PathLike | None = None,
    *,
    root: PathLike | None = None,
    different_photos: bool = False,
    pairs_per_link: int | None = 10,
    data_home: PathLike | None = None,
    random_state: Seed = 0,
) -> KinshipData:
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
    rows, notes = np.arange(len(index)), check_contradictions(table, index)
    lists_members = not any(os.path.splitext(name)[1] for name in names)
    if lists_members:
        names, index, rows = image_pairs(index, names, images)
    kin = np.ones(len(rows), dtype=bool) if table.kin is None else table.kin[rows]
    if different_photos and len(index):
        keep = ~kin | in_different_photos(names, index)
        index, rows, kin = index[keep], rows[keep], kin[keep]
    if lists_members:
        keep = sample_links(rows, pairs_per_link, rng)
        index, rows, kin = index[keep], rows[keep], kin[keep]
    if not kin.any():
        raise ValueError(f"No listed kin pair has images under {images}.")
    families = [_family(name) or str(i) for i, name in enumerate(names)]
    name = "FIW, different photos" if different_photos else "FIW"
    X = Pairs(crop_paths([f"{images}/{name}" for name in names]), index, families)[:]
    X, copies = join_copies(X, kin) if table.fold is None else (X, [])
    return make_bunch(
        X,
        None if kin.all() else kin.astype(int),
        relation=table.relation[rows],
        fold=None if table.fold is None else table.fold[rows],
        name=name,
        description=f"Families in the Wild (Robinson et al., 2018). {TERMS}",
        random_state=rng,
        notes=[*notes, *copies],
    )
