"""Reading a list of pairs as spreadsheets save it."""

import csv
import io
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from .._core.images import IMAGE_SUFFIXES
from .._core.typing import Array, PathLike
from ._base import number_faces

MAX_BYTES = 2**30
_HEADER_ROWS = 50
_COLUMNS = {
    "parent": ("parent", "parentimage", "parentpath", "parentphoto", "p1", "image1", "img1"),
    "child": ("child", "childimage", "childpath", "childphoto", "p2", "image2", "img2"),
    "label": ("label", "labels", "kin", "iskin", "related", "isrelated", "y", "target"),
    "relation": ("relation", "relationship", "ptype", "pairtype"),
    "family": ("family", "familyid"),
    "fold": ("fold",),
}
_COLUMN_OF = {alias: column for column, aliases in _COLUMNS.items() for alias in aliases}
_LABELS = dict.fromkeys(("1", "yes", "y", "true", "kin"), True) | dict.fromkeys(
    ("0", "-1", "no", "n", "false", "non-kin", "nonkin"), False
)
_Rows = list[tuple[int, list[str]]]


@dataclass
class PairTable:
    """``index`` points into ``names``, and ``line`` gives each row's line in the file."""

    names: list[str]
    index: Array
    line: Array
    kin: Array | None
    relation: Array
    family: Array | None
    fold: Array | None


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        if "".join(cells).strip():
            yield reader.line_num, cells


def _named_columns(cells: list[str]) -> list[str | None]:
    return [_COLUMN_OF.get(re.sub(r"[\W_]", "", cell.lower())) for cell in cells]


def _is_image(cell: str) -> bool:
    return posixpath.splitext(cell.strip())[1].lower() in IMAGE_SUFFIXES


def _layout(text: str, path: Path) -> tuple[dict[str, int], _Rows]:
    """Find the row that names the columns, and return them with the rows below."""
    for delimiter in ",;\t|":
        for position, (line, cells) in enumerate(islice(_rows(text, delimiter), _HEADER_ROWS)):
            names = _named_columns(cells)
            if "parent" in names and "child" in names:
                if twice := [name for name in _COLUMNS if names.count(name) > 1]:
                    raise ValueError(f"{path}, line {line}: two columns both mean {twice[0]!r}.")
                columns = {name: i for i, name in enumerate(names) if name}
                rows = list(_rows(text, delimiter))[position + 1 :]
                _check_no_hidden_labels(columns, cells, rows, path)
                return columns, rows
            # RFIW's lists without a header: a split's name, the label and two images.
            if len(cells) == 4 and cells[0].isalpha() and all(map(_is_image, cells[2:])):
                return {"label": 1, "parent": 2, "child": 3}, list(_rows(text, delimiter))[
                    position:
                ]
    raise ValueError(
        f"{path} has no row that names the columns 'parent' and 'child' in its first "
        f"{_HEADER_ROWS} rows. Add that header, and save the list as CSV or TSV."
    )


def _whole_number(text: str) -> int | None:
    try:
        number = float(text.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return None
    return int(number) if number.is_integer() and abs(number) < 2**31 else None


def _label(cell: str) -> bool | None:
    number = _whole_number(cell)
    return _LABELS.get(cell.strip().lower() if number is None else str(number))


def _check_no_hidden_labels(
    columns: dict[str, int], header: list[str], rows: _Rows, path: Path
) -> None:
    """Labels under an unknown name would otherwise turn every non-kin pair into kin."""
    if "label" in columns or len(rows) < 3:
        return
    for i in set(range(len(rows[0][1]))) - set(columns.values()):
        values = {cells[i] for _, cells in rows if i < len(cells) and cells[i].strip()}
        if {_label(value) for value in values} == {True, False}:
            name = header[i] if i < len(header) else ""
            raise ValueError(
                f"{path}: column {i + 1} ({name!r}) looks like labels. Name it 'label' if it "
                "is, and otherwise add a 'label' column or remove it."
            )


def _decode(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GB for a list.")
    from bs4.dammit import UnicodeDammit

    # Spreadsheets save UTF-8, UTF-16 with a byte order mark, or the Windows code page.
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup
    return text or ""


def read_pair_table(file: PathLike) -> PairTable:
    path = Path(file)
    try:
        columns, rows = _layout(_decode(path), path)
    except csv.Error as error:
        raise ValueError(f"{path} is not a CSV or TSV list: {error}.") from None
    if not rows:
        raise ValueError(f"{path} lists no pairs.")
    lines = np.array([line for line, _ in rows])

    def column(name: str, parse: Callable[[str], Any], wanted: str = "") -> list[Any]:
        i = columns[name]
        texts = [cells[i] if i < len(cells) else "" for _, cells in rows]
        parsed = {text: parse(text.strip()) for text in set(texts)}
        values = [parsed[text] for text in texts]
        if None in parsed.values():
            row = values.index(None)
            raise ValueError(f"{path}, line {lines[row]}: {name} is {texts[row]!r}, not {wanted}.")
        return values

    def optional(name: str, parse: Callable[[str], Any], wanted: str = "") -> Array | None:
        return np.array(column(name, parse, wanted)) if name in columns else None

    sides = (column(side, _clean_path, "an image's path") for side in ("parent", "child"))
    names, index = number_faces(zip(*sides, strict=True))
    relation = optional("relation", lambda text: text.lower() or "all")

    return PairTable(
        names=names,
        index=index,
        line=lines,
        kin=optional("label", _label, "1/0, -1/1, yes/no or TRUE/FALSE"),
        relation=np.full(len(rows), "all") if relation is None else relation,
        family=optional("family", str.casefold),
        fold=optional("fold", _whole_number, "a whole number"),
    )


def _clean_path(text: str) -> str | None:
    return posixpath.normpath(text.replace("\\", "/")) if text else None
