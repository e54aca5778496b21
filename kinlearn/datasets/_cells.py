"""From a spreadsheet or a text file to rows of cells."""

import csv
import io
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from .._utils.typing import Array

MAX_BYTES = 2**30
SPACE = " "
_SEPARATORS = (",", ";", "\t", "|", SPACE)
_WORKBOOK_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"})

Row = tuple[int, list[str]]
Rows = Iterator[Row]


class Cells:
    """Rows of any length, with each distinct text kept and parsed once."""

    def __init__(self, rows: Iterable[Row]) -> None:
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
        texts = [self.texts[code].strip() for code in np.flatnonzero(used)]
        return texts, (np.cumsum(used) - 1)[codes]


def _text_rows(text: str, separator: str) -> Rows:
    if separator == SPACE:
        text = text.replace("\t", SPACE)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if "".join(cells).strip():
            yield reader.line_num, [*filter(None, cells)] if separator == SPACE else cells


def _cell_text(value: object) -> str:
    """A workbook stores whole numbers as floats."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _sheet_rows(sheet: Any, can_merge: bool) -> Rows:
    rows = sheet.to_python(skip_empty_area=False)
    # A family's name in a cell that spans several rows holds for them all.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if can_merge else ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    for line, row in enumerate(rows, 1):
        if "".join(cells := [*map(_cell_text, row)]).strip():
            yield line, cells


def _sheets(path: Path) -> Iterator[Rows]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    can_merge = path.suffix.lower() != ".ods"
    try:
        with CalamineWorkbook.from_path(path) as book:
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=can_merge) for name in shown]
    except CalamineError as error:
        raise ValueError(f"{path} cannot be read as a workbook: {error}.") from None
    return (_sheet_rows(sheet, can_merge) for sheet in sheets)


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in _WORKBOOK_SUFFIXES


def read_text(path: Path) -> str:
    from bs4.dammit import UnicodeDammit

    # Spreadsheets save UTF-8, UTF-16 with a byte order mark, or the Windows code page.
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup
    return text or ""


def readings(path: Path) -> Iterator[tuple[str | None, Rows]]:
    """Yield the rows of each sheet of a workbook, or of a text under each separator."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GB for a list.")
    if is_workbook(path):
        yield from ((None, rows) for rows in _sheets(path))
    else:
        text = read_text(path)
        yield from ((separator, _text_rows(text, separator)) for separator in _SEPARATORS)
