"""Reading a list of pairs as spreadsheets save it."""

import csv
import io
import posixpath
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import numpy as np

from .._faces.images import IMAGE_SUFFIXES
from .._pairs.families import in_order_of_use
from .._utils.typing import Array, PathLike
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
_Rows = Iterator[tuple[int, list[str]]]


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


class _Cells:
    """Rows of any length, with each distinct text kept and parsed once."""

    def __init__(self, rows: _Rows) -> None:
        numbers = defaultdict(count(1).__next__, {"": 0})
        codes, ends, lines = array("i"), array("q", [0]), array("q")
        for line, cells in rows:
            codes.extend(map(numbers.__getitem__, cells))
            ends.append(len(codes))
            lines.append(line)
        self.texts, self.lines, self.widths = list(numbers), np.array(lines), np.diff(ends)
        self._codes, self._starts = np.array(codes), np.array(ends[:-1])

    def column(self, i: int) -> tuple[list[str], Array]:
        """Return a column's distinct texts, and each row's place among them."""
        codes = np.where(i < self.widths, self._codes.take(self._starts + i, mode="clip"), 0)
        used = np.bincount(codes) > 0
        return [self.texts[code] for code in np.flatnonzero(used)], (np.cumsum(used) - 1)[codes]


def _rows(text: str, delimiter: str) -> _Rows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        if "".join(cells).strip():
            yield reader.line_num, cells


def _named_columns(cells: list[str]) -> list[str | None]:
    return [_COLUMN_OF.get(re.sub(r"[\W_]", "", cell.lower())) for cell in cells]


def _is_image(cell: str) -> bool:
    return posixpath.splitext(cell.strip())[1].lower() in IMAGE_SUFFIXES


def _layout(text: str, path: Path) -> tuple[dict[str, int], _Cells]:
    """Find the row that names the columns, and return them with the rows below."""
    for delimiter in ",;\t|":
        rows = _rows(text, delimiter)
        for line, cells in islice(rows, _HEADER_ROWS):
            names = _named_columns(cells)
            if "parent" in names and "child" in names:
                if twice := [name for name in _COLUMNS if names.count(name) > 1]:
                    raise ValueError(f"{path}, line {line}: two columns both mean {twice[0]!r}.")
                columns, body = {name: i for i, name in enumerate(names) if name}, _Cells(rows)
                _check_no_hidden_labels(columns, cells, body, path)
                return columns, body
            # RFIW's lists without a header: a split's name, the label and two images.
            if len(cells) == 4 and cells[0].isalpha() and all(map(_is_image, cells[2:])):
                return {"label": 1, "parent": 2, "child": 3}, _Cells(chain([(line, cells)], rows))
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
    columns: dict[str, int], header: list[str], body: _Cells, path: Path
) -> None:
    """Labels under an unknown name would otherwise turn every non-kin pair into kin."""
    if "label" in columns or len(body.lines) < 3:
        return
    for i in set(range(body.widths[0])) - set(columns.values()):
        if {_label(text) for text in body.column(i)[0] if text.strip()} == {True, False}:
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
        columns, body = _layout(_decode(path), path)
    except csv.Error as error:
        raise ValueError(f"{path} is not a CSV or TSV list: {error}.") from None
    if not len(lines := body.lines):
        raise ValueError(f"{path} lists no pairs.")

    def column(name: str, parse: Callable[[str], Any], wanted: str) -> tuple[list[Any], Array]:
        texts, place = body.column(columns[name])
        values = [parse(text.strip()) for text in texts]
        if None in values:
            row = np.array([value is None for value in values])[place].argmax()
            raise ValueError(
                f"{path}, line {lines[row]}: {name} is {texts[place[row]]!r}, not {wanted}."
            )
        return values, place

    def optional(name: str, parse: Callable[[str], Any], wanted: str = "") -> Array | None:
        return np.take(*column(name, parse, wanted)) if name in columns else None

    (parents, first), (children, second) = (
        column(side, _clean_path, "an image's path") for side in ("parent", "child")
    )
    names, name_of = number_faces([name] for name in parents + children)
    used, index = in_order_of_use(name_of[np.column_stack([first, len(parents) + second])].ravel())
    relation = optional("relation", lambda text: text.lower() or "all")

    return PairTable(
        names=[names[i] for i in used],
        index=index.reshape(-1, 2),
        line=lines,
        kin=optional("label", _label, "1/0, -1/1, yes/no or TRUE/FALSE"),
        relation=np.full(len(lines), "all") if relation is None else relation,
        family=optional("family", str.casefold),
        fold=optional("fold", _whole_number, "a whole number"),
    )


def _clean_path(text: str) -> str | None:
    return posixpath.normpath(text.replace("\\", "/")) if text else None
