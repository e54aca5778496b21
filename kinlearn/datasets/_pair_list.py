"""Users' own pairs, from and to a list."""

import csv
import os
import unicodedata
import warnings
from pathlib import Path

import numpy as np
from sklearn.utils import Bunch

from .._pairs.families import find_families
from .._pairs.pairs import Pairs, object_array
from .._utils.files import atomic_write, text_cell
from .._utils.typing import Array, PathLike, Seed
from ._base import crop_paths, make_bunch, number_faces
from ._folders import read_family_folders
from ._table import PairTable, check_contradictions, read_pair_table


def _locate(name: str, root: Path) -> str:
    """Return the file's path. macOS stores accents and Korean decomposed, and lists composed."""
    path = os.path.normpath(os.path.join(root, name))
    if name.isascii() or os.path.exists(path):
        return path
    spellings = (os.path.join(root, unicodedata.normalize(form, name)) for form in ("NFC", "NFD"))
    return os.path.normpath(next(filter(os.path.exists, spellings), path))


def read_listed_files(path: PathLike, root: PathLike | None) -> tuple[Pairs, PairTable]:
    """Return a list's pairs of absolute paths, in its order, and its other columns."""
    table = read_pair_table(path)
    folder = Path(Path(path).parent if root is None else root).expanduser().absolute()
    paths, face_of = number_faces([_locate(name, folder)] for name in table.names)
    return Pairs(object_array(paths), face_of[table.index, 0]), table


def _face_families(X: Pairs, table: PairTable, kin: Array) -> Array:
    """Spread the family column of the kin rows to the faces."""
    if table.family is None:
        return find_families(X, kin)
    # A non-kin row may be filed under either of its families, so it links nobody.
    alone = np.char.add("\n", table.line.astype(str))
    return find_families(X, kin, np.where(kin & (table.family != ""), table.family, alone))


def load_pairs(
    path: PathLike,
    *,
    root: PathLike | None = None,
    cropped: bool = False,
    random_state: Seed = 0,
) -> Bunch:
    """Load a CSV or TSV list of image pairs, or a folder of families.

    A list has the columns ``parent`` and ``child``, and may have ``label``, ``relation``,
    ``family`` and ``fold``. :ref:`own-photos` describes both layouts. Where all pairs are kin,
    non-kin pairs are drawn, and a warning says so. Images are read when a step needs them.

    Parameters
    ----------
    path : path
        The list or the folder.
    root : path, default=None
        The folder that a list's paths start from. None means the list's own folder.
    cropped : bool, default=False
        Vouch that every image is a face crop, so that none is checked or cropped again.
    random_state : int, RandomState or None, default=0
        Seeds the folds and the non-kin pairs, where the list has none.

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
    path = Path(path).expanduser()
    if path.is_dir():
        rows = read_family_folders(path.absolute())
        paths, index = number_faces((str(a), str(b)) for _, a, b in rows)
        families = np.empty(len(paths), dtype=object)
        families[index.T] = [family for family, _, _ in rows]
        X, kin = Pairs(object_array(paths), index, families), np.ones(len(rows), dtype=bool)
        relation, fold = np.full(len(rows), "all"), None
    else:
        X, table = read_listed_files(path, root)
        kin = np.ones(len(X), dtype=bool) if table.kin is None else table.kin
        if not kin.any():
            raise ValueError(f"{path} lists no kin pairs.")
        check_contradictions(table, X.index)
        X = Pairs(X.faces, X.index, _face_families(X, table, kin))
        relation, fold = table.relation, table.fold
    data = make_bunch(
        X.with_faces(crop_paths(X.faces)) if cropped else X,
        None if kin.all() else kin.astype(int),
        relation=relation,
        fold=fold,
        name=path.absolute().name,
        description=f"The pairs of {path}.",
        random_state=random_state,
    )
    if kin.all():
        warnings.warn(
            f"{path} holds kin pairs only, so {len(kin)} non-kin pairs were drawn across families.",
            stacklevel=2,
        )
    return data


def save_pairs(data: Bunch, path: PathLike) -> None:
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
    folder = Path(path).absolute().parent
    # The leading "./" also keeps a spreadsheet from reading a name as a formula.
    names = [f"./{Path(os.path.relpath(file, folder)).as_posix()}" for file in data.paths]
    families = data.X.families[data.X.index[:, 0]]
    rows = zip(data.X.index, data.y, data.relation, families, data.fold, strict=True)
    with atomic_write(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["parent", "child", "label", "relation", "family", "fold"])
        writer.writerows(
            (names[a], names[b], int(label), text_cell(relation), text_cell(family), fold)
            for (a, b), label, relation, family, fold in rows
        )
