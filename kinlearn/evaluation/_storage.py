"""The file of a saved evaluation: its arrays, and its other fields as JSON."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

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


def read_fields(path: PathLike) -> dict[str, Any]:
    try:
        with Path(path).expanduser().open("rb") as file, np.load(file) as archive:
            arrays = dict(archive)
        version, facts = int(arrays.pop("format")), json.loads(arrays.pop("facts").item())
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
        raise ValueError(f"{path} is damaged, or is not a saved Evaluation.") from None
    if version > _FORMAT:
        raise ValueError(f"{path} was written by a later kinlearn; upgrade to read it.")
    return {**arrays, **{k: tuple(v) if isinstance(v, list) else v for k, v in facts.items()}}
