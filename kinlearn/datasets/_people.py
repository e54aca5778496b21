"""The list in which a user names an album's faces."""

import os
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

from .._utils.files import check_output, write_text
from .._utils.spreadsheets import CSV_SUFFIXES, cell_text, csv_text, text_cell
from .._utils.typing import PathLike
from ._base import first_few
from ._cells import SPACE, readings
from ._columns import HEADER_ROWS

NOBODY = "-"
_HEADER = ("face", "name")
_COLUMNS = {"face", "image", "photo", "file"}, {"name", "person"}


def write_people(path: PathLike, rows: Iterable[tuple[str, str]]) -> None:
    check_output(path, suffixes=CSV_SUFFIXES)
    write_text(path, csv_text(chain([_HEADER], (map(text_cell, row) for row in rows))), "utf-8-sig")


def read_people(path: PathLike) -> list[tuple[str, str]]:
    """Return each row's face and name, from under a header that may have a title above it."""
    for separator, rows in readings(Path(path).expanduser()):
        if separator == SPACE:
            continue
        for _, cells in islice(rows, HEADER_ROWS):
            titles = [cell.strip().lower() for cell in cells]
            columns = [
                [i for i, title in enumerate(titles) if title in known] for known in _COLUMNS
            ]
            if all(columns):
                face, name = (places[0] for places in columns)
                filled = (row + [""] * len(titles) for _, row in rows)
                return [(cell_text(r[face].strip()), cell_text(r[name].strip())) for r in filled]
    raise ValueError(
        f"{path} has no row that names the columns 'face' and 'name'. Add that header."
    )


def _parts(name: str) -> tuple[str, ...]:
    """Spell a face's path in one way. The only face of a photo is also its first."""
    name = name.encode(errors="backslashreplace").decode().replace("\\", "/").removesuffix("#1")
    return tuple(
        p for p in unicodedata.normalize("NFC", name).split("/") if p not in ("", ".", "..")
    )


def names_by_row(given: Iterable[tuple[str, str]], faces: Sequence[str]) -> Mapping[int, str]:
    """Find each named face in the album, by its own name there or by the end of its path."""
    exact, by_ending = {_parts(face): [row] for row, face in enumerate(faces)}, defaultdict(list)
    for row, parts in enumerate(_parts(os.path.abspath(face)) for face in faces):
        for start in range(len(parts)):
            by_ending[parts[start:]].append(row)
    names, unknown = dict[int, str](), []
    for face, name in ((os.fspath(face), name) for face, name in given if name):
        rows = exact.get(_parts(face)) or by_ending.get(_parts(face), [])
        if len(rows) > 1:
            raise ValueError(f"{face} fits {first_few([faces[r] for r in rows])}. Add its folder.")
        if not rows:
            unknown.append(face)
        elif names.setdefault(rows[0], name) != name:
            raise ValueError(f"{face} is named both {names[rows[0]]!r} and {name!r}.")
    if unknown:
        message = f"{len(unknown):,} named faces are not in the album: {first_few(unknown)}."
        warnings.warn(message, stacklevel=3)
    return names
