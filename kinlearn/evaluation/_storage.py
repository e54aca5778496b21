"""The file of a saved evaluation: its arrays, and its other fields as JSON."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .._utils.archives import checked_archive, reading
from .._utils.files import atomic_write
from .._utils.typing import PathLike

_FORMAT = 1


def write_fields(fields: dict[str, Any], path: PathLike) -> None:
    arrays: dict[str, Any] = {
        name: value.astype(str) if value.dtype == object else value
        for name, value in fields.items()
        if isinstance(value, np.ndarray)
    }
    facts = json.dumps({name: value for name, value in fields.items() if name not in arrays})
    with atomic_write(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, format=_FORMAT, facts=facts, **arrays)


def read_fields[Result](path: PathLike, build: Callable[..., Result]) -> Result:
    """Return what ``build`` makes of the stored fields."""
    with Path(path).expanduser().open("rb") as file, reading(path, "a saved Evaluation"):
        arrays = dict(checked_archive(file))
        if int(arrays.pop("format")) <= _FORMAT:
            facts = json.loads(arrays.pop("facts").item())
            facts = {k: tuple(v) if isinstance(v, list) else v for k, v in facts.items()}
            return build(**arrays, **facts)
    raise ValueError(f"{path} was written by a later kinlearn; upgrade to read it.")
