"""The data sets by the names that the command uses."""

from typing import Any

from .._names import DATASETS
from .._utils.parameters import check_option
from .._utils.typing import PathLike
from ._cornell import load_cornell
from ._data import KinshipData
from ._fiw import load_fiw
from ._kinfacew import fetch_kinfacew
from ._rfiw import load_rfiw
from ._synthetic import make_kin_faces
from ._tskinface import load_tskinface


def load_protocol(
    name: str, data_home: PathLike | None = None, seed: int = 0, *, different_photos: bool = False
) -> dict[str, KinshipData]:
    """Return "data", with "train" and "validation" where the benchmark has such subsets."""
    check_option("The data set", name, DATASETS)
    options: dict[str, Any] = {"data_home": data_home, "random_state": seed}
    if name == "rfiw":
        roles = {"train": "train", "validation": "validation", "data": "test"}
        return {role: load_rfiw(subset, **options) for role, subset in roles.items()}
    if name == "synthetic":
        return {"data": make_kin_faces(random_state=seed)}
    if name.startswith("kinfacew"):
        return {"data": fetch_kinfacew(name, data_home=data_home)}
    if name == "fiw":
        return {"data": load_fiw(different_photos=different_photos, **options)}
    return {"data": (load_cornell if name == "cornell" else load_tskinface)(**options)}
