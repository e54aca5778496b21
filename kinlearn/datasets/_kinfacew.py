"""KinFaceW-I and KinFaceW-II."""

import sys
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from .._names import dataset_name
from .._pairs.pairs import Pairs
from .._utils.files import scratch_folder
from .._utils.parameters import check_option
from .._utils.typing import PathLike
from ._base import (
    RELATIONS,
    TERMS,
    chosen_relations,
    crop_paths,
    get_data_home,
    number_faces,
)
from ._bunch import make_bunch
from ._data import KinshipData
from ._download import download, unpack

PAGE = "https://www.kinfacew.com"
_FOLDERS = {"fd": "father-dau", "fs": "father-son", "md": "mother-dau", "ms": "mother-son"}
_CREDIT = "Cite Lu et al., Neighborhood Repulsed Metric Learning for Kinship Verification, 2012."


def _read(folder: Path, relations: list[str], name: str) -> KinshipData:
    rows = []
    for relation in relations:
        file, images = (
            folder / f"meta_data/{relation}_pairs.mat",
            folder / "images" / _FOLDERS[relation],
        )
        try:
            with file.open("rb") as stream:
                table = loadmat(stream, squeeze_me=True)["pairs"]
        except (OSError, ValueError, KeyError, IndexError, MatReadError) as error:
            raise OSError(f"{file} cannot be read: {error}") from error
        rows += [(k, y, relation, (f"{images}/{a}", f"{images}/{b}")) for k, y, a, b in table]
    fold, y, relation_of, files = zip(*rows, strict=True)
    paths, index = number_faces(files)
    return make_bunch(
        Pairs(crop_paths(paths), index),
        np.array(y, dtype=int),
        relation=relation_of,
        fold=np.array(fold, dtype=int),
        name=name,
        description=f"{name}, with its official folds and non-kin pairs. {TERMS} {_CREDIT}",
        load_images=True,
        benchmark=name,
        headline="relations",
    )


def _install(folder: Path, download_if_missing: bool) -> None:
    name, archive = folder.name, folder.with_suffix(".zip")
    remedy = f"Get {name}.zip from {PAGE} and save it as {archive}, or unpack it there."

    def check(content: Path) -> None:
        _read(content, list(RELATIONS), name)

    if not archive.exists() and not download_if_missing:
        raise FileNotFoundError(f"{name} was not found. {remedy}")
    try:
        if archive.exists():
            unpack(archive, folder, "meta_data", check)
            return
        print(f"Downloading {name} from {PAGE}. {TERMS} {_CREDIT}", file=sys.stderr)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(folder.parent) as scratch:
            download(f"{PAGE}/dataset/{name}.zip", Path(scratch, archive.name))
            unpack(Path(scratch, archive.name), folder, "meta_data", check)
    except (OSError, ValueError) as error:
        raise OSError(f"{name} could not be installed ({error}). {remedy}") from error


def fetch_kinfacew(
    version: str = "I",
    relation: str | None = None,
    *,
    data_home: PathLike | None = None,
    download_if_missing: bool = True,
) -> KinshipData:
    """Load KinFaceW-I or KinFaceW-II, with the official folds and non-kin pairs.

    It uses the folder or zip archive in the data home, and otherwise downloads the archive
    from the official site. The images are for non-commercial research only.

    Parameters
    ----------
    version : {"I", "II"}, default="I"
        In KinFaceW-II, each kin pair was cropped from one photograph. The whole name will do too.
    relation : {"fd", "fs", "md", "ms"}, default=None
        Father or mother, with daughter or son. None loads all four.
    data_home : path, default=None
        Where the data sets lie. None means ``$KINLEARN_DATA``, or else ``~/kinlearn_data``.
    download_if_missing : bool, default=True
        Whether to download a missing set.

    Returns
    -------
    Bunch
        The fields of :ref:`every data set <bunch>`, with 64 x 64 RGB arrays as faces.

    Examples
    --------
    >>> from kinlearn.datasets import fetch_kinfacew
    >>> fetch_kinfacew("II", relation="fs").X.shape  # doctest: +SKIP
    (500, 2, 64, 64, 3)
    """
    version = dataset_name(version).removeprefix("kinfacew-").upper()
    check_option("version", version, ("I", "II"))
    relations = chosen_relations(relation)
    folder = get_data_home(data_home) / f"KinFaceW-{version}"
    if not folder.exists():
        _install(folder, download_if_missing)
    return _read(folder, relations, folder.name)
