"""What every loader shares: the data home, and numbering faces."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._pairs.pairs import CropPath, object_array
from .._utils.parameters import check_option
from .._utils.typing import Array, PathLike

RELATIONS = ("fd", "fs", "md", "ms")
TERMS = "The images are for non-commercial research only, and may not be passed on."


def get_data_home(data_home: PathLike | None) -> Path:
    home = data_home or os.environ.get("KINLEARN_DATA") or "~/kinlearn_data"
    return Path(home).expanduser().absolute()


def require(path: Path, name: str, page: str) -> Path:
    if not path.exists():
        raise FileNotFoundError(
            f"{name} was not found. Get it from {page} and unpack it so that {path} exists."
        )
    return path


def chosen_relations(relation: str | None, options: tuple[str, ...] = RELATIONS) -> list[str]:
    check_option("relation", relation, (None, "all", *options))
    return list(options) if relation is None or relation == "all" else [relation]


def number_faces(rows: Any) -> tuple[list[Any], Array]:
    """Return the distinct items of a table, and the table as indices into them."""
    seen: dict[Any, int] = {}
    index = [[seen.setdefault(item, len(seen)) for item in row] for row in rows]
    return list(seen), np.array(index, dtype=np.intp)


def crop_paths(paths: Any) -> Array:
    return object_array([CropPath(path) for path in paths])


def first_few(items: Sequence[object] | Array, count: int = 3) -> str:
    shown = ", ".join(map(str, items[:count]))
    return shown if len(items) <= count else f"{shown} and {len(items) - count:,} more"
