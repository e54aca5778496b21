"""From a spreadsheet or a text file to rows of cells."""

import csv
import io
import json
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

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


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in _WORKBOOK_SUFFIXES


def read_text(path: Path) -> str:
    """Spreadsheets save UTF-8, UTF-16 with a byte order mark, or the Windows code page."""
    content = path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        return content.decode("windows-1252", "replace")


def readings(path: Path) -> Iterator[tuple[str | None, Rows]]:
    """Yield the rows of each sheet of a workbook, or of a text under each separator."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GB for a list.")
    if is_workbook(path):
        from ._workbook import read_sheets

        yield from ((None, iter(rows)) for rows in read_sheets(path))
    else:
        text = read_text(path)
        yield from ((separator, _text_rows(text, separator)) for separator in _SEPARATORS)
