"""Putting vectors from another face model in the place of a data set's images."""

import os
import posixpath
import unicodedata
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from .._utils.arrays import float_type
from .._utils.typing import Array
from ._base import first_few
from ._data import KinshipData

_MISSING_SHOWN = 10


def _read_arrays(path: Path) -> dict[str, Any]:
    try:
        if path.suffix.lower() == ".mat":
            with path.open("rb") as file:
                found = loadmat(file, squeeze_me=True)
            return {name: value for name, value in found.items() if not name.startswith("__")}
        with np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except (ValueError, TypeError, EOFError, NotImplementedError, MatReadError) as error:
        raise ValueError(
            f"{path} cannot be read as embeddings ({error}). Save an .npz file whose names are "
            "plain strings, or a .mat file of version 7 or earlier."
        ) from None


def _is_text(values: Array) -> bool:
    return values.ndim == 1 and len(values) > 0 and isinstance(values[0], str | os.PathLike)


def _from_arrays(arrays: Mapping[Any, Any]) -> tuple[Any, Any]:
    """Take one vector for each name, or else one array of names beside one matrix."""
    values = [np.asarray(value) for value in arrays.values()]
    if not (texts := [value for value in values if _is_text(value)]):
        return list(arrays), [value.ravel() for value in values]
    names = texts[0]
    matrices = [value for value in values if value.ndim == 2 and len(names) in value.shape]
    if len(texts) > 1 or len(matrices) != 1:
        raise ValueError(
            "The embeddings must hold one array of names and one matrix with a row for each, "
            f"but hold {first_few(list(arrays), _MISSING_SHOWN)}."
        )
    # MATLAB code keeps one face in each column as often as in each row.
    return names, matrices[0] if len(matrices[0]) == len(names) else matrices[0].T


def _from_frame(frame: Any) -> tuple[Any, Any]:
    if frame.ndim == 2 and not _is_text(frame.index.to_numpy()):
        texts = [name for name in frame.columns if _is_text(frame[name].to_numpy())]
        if len(texts) != 1:
            raise ValueError("The DataFrame must have the file names as its index.")
        frame = frame.set_index(texts[0])
    values = frame.to_numpy()
    holds_vectors = values.dtype == object and np.ndim(values.flat[0]) == 1
    return frame.index, values.ravel().tolist() if holds_vectors else values


def _names_and_vectors(source: Any) -> tuple[list[str], Array]:
    if isinstance(source, str | os.PathLike):
        source = _read_arrays(Path(source).expanduser())
    names, vectors = _from_arrays(source) if isinstance(source, Mapping) else _from_frame(source)
    try:
        matrix = np.asarray(vectors)
        matrix = matrix.astype(float_type(matrix), copy=False)
    except ValueError, TypeError:
        matrix = np.empty(0)
    if matrix.ndim != 2 or matrix.dtype.kind != "f" or len(matrix) != len(names):
        raise ValueError("The embeddings must be numbers, and as many for each name.")
    return [_plain(name) for name in names], matrix


def _plain(path: object) -> str:
    return unicodedata.normalize("NFC", str(path)).strip().replace("\\", "/")


def _rows_by_name(names: list[str]) -> dict[str, int]:
    """Index the names without the folders that all share, which may be another machine's."""
    folders = zip(*(name.split("/")[:-1] for name in names), strict=False)
    shared = sum(len(level[0]) + 1 for level in takewhile(lambda f: len(set(f)) == 1, folders))
    rows: dict[str, int] = {}
    for row, name in enumerate(names):
        for spelling in {name, name[shared:]}:
            if rows.setdefault(spelling, row) != row:
                raise ValueError(f"The embeddings hold the name {name!r} twice.")
    return rows


def _row_of(path: str, rows: dict[str, int]) -> int:
    """Find the longest name that the path ends in, with or without its suffix."""
    parts = _plain(path).split("/")
    tails = ("/".join(parts[start:]) for start in range(len(parts)))
    names = (name for tail in tails for name in (tail, posixpath.splitext(tail)[0]))
    return next((rows[name] for name in names if name in rows), -1)


def with_embeddings(data: KinshipData, embeddings: Any) -> KinshipData:
    """Return a data set whose faces are your own vectors, matched by file name.

    A name matches a face whose path ends in it, with or without the suffix. Folders that all
    the names start with are ignored, and so are names that match no face.

    Parameters
    ----------
    data : Bunch
        What a loader returned.
    embeddings : path, mapping or DataFrame
        An ``.npz`` or ``.mat`` file, or a mapping, that holds either one vector under each name,
        or one array of names beside one matrix. A DataFrame has the names as its index.

    Returns
    -------
    Bunch
        The same pairs, folds and relations. ``images`` keeps the former faces for the audit.

    Examples
    --------
    >>> from pathlib import Path
    >>> from kinlearn.datasets import load_pairs, with_embeddings
    >>> _ = Path("pairs.csv").write_text("parent,child,label\\na.jpg,b.jpg,1\\na.jpg,c.jpg,0")
    >>> vectors = {"a.jpg": [1.0, 0.0], "b.jpg": [0.9, 0.1], "c.jpg": [0.0, 1.0]}
    >>> with_embeddings(load_pairs("pairs.csv"), vectors).X.shape
    (2, 2, 2)
    """
    if data.paths is None:
        raise ValueError(f"The faces of {data.name} are not files; use data.X.with_faces(vectors).")
    names, vectors = _names_and_vectors(embeddings)
    by_name = _rows_by_name(names)
    rows = np.array([_row_of(path, by_name) for path in data.paths])
    if len(missing := data.paths[rows < 0]):
        raise ValueError(
            f"{len(missing):,} of {len(rows):,} faces have no embedding: "
            f"{first_few(missing, _MISSING_SHOWN)}. The embeddings' names look like {names[0]!r}."
        )
    if (uses := np.bincount(rows)).max() > 1:
        raise ValueError(
            f"The name {names[uses.argmax()]!r} fits {first_few(data.paths[rows == uses.argmax()])}"
            ". Give the names with their folders."
        )
    return KinshipData(**data).with_vectors(vectors[rows])
