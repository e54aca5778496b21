"""Users' own pairs, from and to a list."""

import os
import unicodedata
import warnings
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np

from .._pairs.balance import fair_rows
from .._pairs.families import find_families, name_families
from .._pairs.pairs import Pairs, object_array, split_number
from .._utils.files import check_output, write_text
from .._utils.parameters import own_generator
from .._utils.spreadsheets import CSV_SUFFIXES, csv_text, text_cell
from .._utils.typing import Array, PathLike, Seed
from ._albums import read_family_folders
from ._base import crop_paths, number_faces
from ._bunch import join_copies, make_bunch
from ._data import KinshipData
from ._members import family_of
from ._table import PairTable, check_contradictions, read_pair_table

_SAVED_COLUMNS = ("parent", "child", "label", "relation", "family", "fold")


def _as_the_system_opens(path: str) -> str:
    """Tidy a path. After a link to a folder, ``..`` leads up from where the link points."""
    climb, step, rest = path.rpartition(f"{os.sep}..{os.sep}")
    return os.path.normpath(os.path.join(os.path.realpath(climb + step), rest) if step else path)


def _exists(path: str) -> bool:
    return os.path.exists(split_number(path)[0])


def _locate(name: str, root: Path) -> str:
    """Return the file's path. macOS stores accents and Korean decomposed, and lists composed."""
    path = _as_the_system_opens(os.path.join(root, name))
    if name.isascii() or _exists(path):
        return path
    spellings = (os.path.join(root, unicodedata.normalize(form, name)) for form in ("NFC", "NFD"))
    return _as_the_system_opens(next(filter(_exists, spellings), path))


def locate_files(table: PairTable, root: PathLike | None) -> tuple[Array, Array]:
    """Return a list's files as absolute paths, and the place among them of each of its names."""
    folder = Path(table.path.parent if root is None else root).expanduser().absolute()
    paths, file_of = number_faces([_locate(name, folder)] for name in table.names)
    return object_array(paths), file_of[:, 0]


def _face_families(X: Pairs, table: PairTable, kin: Array) -> Array:
    """Label the faces by the column ``family`` and by FIW's folders, where there are any."""
    names = object_array([*map(family_of, X.faces)])
    folders = np.where(names != "", names, np.arange(len(names))).astype(str)
    groups = None
    if table.family is not None:
        # A non-kin row may be filed under either of its families, so it links nobody.
        filed = kin & (table.family != "")
        groups = np.where(filed, table.family, np.char.add("\n", np.arange(len(X)).astype(str)))
        unnamed = filed & (names[X.index[:, 0]] == "")
        names[X.index[unnamed, 0]] = table.family[unnamed]
    return name_families(find_families(Pairs(X.faces, X.index, folders), kin, groups), names)


def _read_list(path: Path, root: PathLike | None) -> tuple[Pairs, Array, PairTable, list[str]]:
    table = read_pair_table(path)
    files, file_of = locate_files(table, root)
    X = Pairs(files, file_of[table.index])
    kin = np.ones(len(X), dtype=bool) if table.kin is None else table.kin
    if not kin.any():
        raise ValueError(f"{path} lists no kin pairs.")
    notes = check_contradictions(table, X.index)
    return Pairs(X.faces, X.index, _face_families(X, table, kin)), kin, table, notes


def load_pairs(
    path: PathLike,
    *,
    root: PathLike | None = None,
    cropped: bool = False,
    balance: bool = True,
    random_state: Seed = 0,
) -> KinshipData:
    """Load a list of image pairs, or a folder of families.

    A list has the columns ``parent`` and ``child``, and may have ``label``, ``relation``,
    ``family`` and ``fold``. :doc:`/lists` describes both layouts. Families that share a picture
    become one. Where all pairs are kin, non-kin pairs are drawn. A warning and ``Bunch.notes``
    say what was joined, drawn or left out.

    Parameters
    ----------
    path : path
        The list or the folder.
    root : path, default=None
        The folder that a list's paths start from. None means the list's own folder.
    cropped : bool, default=False
        Whether every image is a face crop already, so that none is checked or cropped again.
    balance : bool, default=True
        Keep a random part of the pairs of any family that would outweigh the rest. A list with
        its own folds, or of labelled triples, always stays whole.
    random_state : int, RandomState or None, default=0
        Seeds that part, and the folds and the non-kin pairs, where the list has none.

    Returns
    -------
    Bunch
        The fields of :ref:`every data set <bunch>`, with paths as faces.

    Examples
    --------
    >>> from pathlib import Path
    >>> from kinlearn.datasets import load_pairs
    >>> _ = Path("pairs.csv").write_text("Parent;Child;Kin\\na.jpg;b.jpg;yes\\na.jpg;c.jpg;no")
    >>> load_pairs("pairs.csv").y
    array([1, 0])
    """
    path, rng = Path(path).expanduser(), own_generator(random_state)
    if path.is_dir():
        X, notes = read_family_folders(path.absolute())
        kin, relation = np.ones(len(X), dtype=bool), np.full(len(X), "all")
        fold = triples = None
    else:
        X, kin, table, notes = _read_list(path, root)
        relation, fold, triples = table.relation, table.fold, None if kin.all() else table.triples
    X, copies = join_copies(X[:], kin)
    notes += copies
    if balance and fold is None and triples is None:
        rows = fair_rows(X.index, kin, find_families(X, kin), rng)
        if len(rows) < len(X):
            notes.append(
                f"{len(X) - len(rows):,} of {len(X):,} pairs were left out at random from the "
                "largest families, which would outweigh the rest."
            )
            X, kin, relation = X[rows], kin[rows], relation[rows]
    data = make_bunch(
        X.with_faces(crop_paths(X.faces)) if cropped else X,
        None if kin.all() else kin.astype(int),
        relation=relation,
        fold=fold,
        name=path.absolute().name,
        description=f"The pairs of {path}.",
        random_state=rng,
        notes=notes,
    )
    if triples is not None:
        data.triples = triples
    if data.notes:
        start = f"{path} holds kin pairs only." if kin.all() else f"{path}:"
        warnings.warn(" ".join([start, *data.notes]), stacklevel=2)
    return data


def save_pairs(data: KinshipData, path: PathLike) -> None:
    """Write a data set's pairs, with labels and folds, as a list that ``load_pairs`` reads.

    Parameters
    ----------
    data : Bunch
        What a loader returned.
    path : path
        The CSV file to write. Image paths in it are relative to its folder.

    Examples
    --------
    >>> from pathlib import Path
    >>> from kinlearn.datasets import load_pairs, save_pairs
    >>> _ = Path("in.csv").write_text("parent,child,label\\na.jpg,b.jpg,1\\na.jpg,c.jpg,0")
    >>> save_pairs(load_pairs("in.csv"), "out.csv")
    >>> Path("out.csv").read_text("utf-8-sig").splitlines()[:2]
    ['parent,child,label,relation,family,fold', './a.jpg,./b.jpg,1,all,0,1']
    """
    if data.paths is None:
        raise ValueError(f"The faces of {data.name} are not files, so no list can name them.")
    folder, real = Path(path).expanduser().absolute().parent.resolve(), cache(os.path.realpath)
    files = (os.path.join(real(head), name) for head, name in map(os.path.split, data.paths))
    # The leading "./" also keeps a spreadsheet from reading a name as a formula.
    names = [f"./{Path(os.path.relpath(file, folder)).as_posix()}" for file in files]
    families = data._families[data.X.index[:, 0]]
    columns = zip(data.X.index, data.y, data.relation, families, data.fold, strict=True)
    rows = (
        (names[a], names[b], int(label), text_cell(relation), text_cell(family), fold)
        for (a, b), label, relation, family, fold in columns
    )
    check_output(path, data.paths, CSV_SUFFIXES)
    write_text(path, csv_text(chain([_SAVED_COLUMNS], rows)), "utf-8-sig")
