"""Cornell KinFace."""

import re
from pathlib import Path

import numpy as np

from .._faces.framing import KINFACEW, align
from .._faces.images import Photo
from .._pairs.pairs import Pairs
from .._utils.typing import Array, PathLike, Seed
from ._base import TERMS, crop_paths, get_data_home, require
from ._bunch import join_copies, make_bunch
from ._data import KinshipData

PAGE = "http://chenlab.ece.cornell.edu/projects/KinshipVerification/"


def _numbered(folder: Path) -> dict[int, Path]:
    files = require(folder, "Cornell KinFace", PAGE).iterdir()
    matches = ((re.fullmatch(r"[a-z]+_(\d+)\.jpg", f.name, re.IGNORECASE), f) for f in files)
    return {int(match[1]): file for match, file in matches if match}


def _eye_positions(folder: Path) -> dict[str, Array]:
    """Read each ``groundtruth.txt`` as (x, y) points, left eye first. Its X is the row."""
    eyes = {}
    for file in folder.rglob("groundtruth.txt"):
        for line in file.read_text(encoding="utf-8-sig").strip().splitlines()[1:]:
            if not line.strip():
                continue
            name, *numbers = line.split()
            try:
                points = np.array(numbers, dtype=float).reshape(2, 2)[:, ::-1]
            except ValueError:
                raise ValueError(f"{file}: {line!r} is not a name and four coordinates.") from None
            eyes[Path(name.replace("\\", "/")).stem.lower()] = points[points[:, 0].argsort()]
    return eyes


def load_cornell(*, data_home: PathLike | None = None, random_state: Seed = 0) -> KinshipData:
    """Load Cornell KinFace, with dealt folds and drawn non-kin pairs.

    Faces listed in a ``groundtruth.txt`` are aligned by their eyes. This loader was written
    from the set's readme, and has not been tested on the real files.

    Parameters
    ----------
    data_home : path, default=None
        The folder that holds ``KinshipVerification``, as in :func:`fetch_kinfacew`.
    random_state : int, RandomState or None, default=0
        Seeds the folds and the non-kin pairs.

    Returns
    -------
    Bunch
        The fields of :ref:`every data set <bunch>`, with 64 x 64 RGB arrays as faces.

    Examples
    --------
    >>> from kinlearn.datasets import load_cornell
    >>> data = load_cornell()  # doctest: +SKIP
    """
    folder = get_data_home(data_home) / "KinshipVerification"
    parents, children = _numbered(folder / "Parents"), _numbered(folder / "Children")
    if not parents or parents.keys() != children.keys():
        alone = sorted(parents.keys() ^ children.keys())[:5]
        raise ValueError(f"{folder} must hold a parent and a child for each number; check {alone}.")
    paths = [side[number] for number in sorted(parents) for side in (parents, children)]
    X = Pairs(crop_paths(paths), np.arange(len(paths)).reshape(-1, 2))
    X, notes = join_copies(X, np.ones(len(X), dtype=bool))
    data = make_bunch(
        X,
        None,
        relation=["all"] * len(parents),
        fold=None,
        name="Cornell KinFace",
        description=f"Cornell KinFace (Fang et al., 2010), which has no official folds. {TERMS}",
        random_state=random_state,
        load_images=True,
        benchmark="Cornell KinFace",
        notes=notes,
    )
    eyes = _eye_positions(folder)
    for i, path in enumerate(paths):
        if path.stem.lower() in eyes:
            data.X.faces[i] = align(Photo(path), eyes[path.stem.lower()] @ [1, 1j], KINFACEW)
    return data
