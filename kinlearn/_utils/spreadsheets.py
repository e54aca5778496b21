"""Writing CSV in which users' text stays text."""

import csv
from collections.abc import Iterable
from types import SimpleNamespace

CSV_SUFFIXES = (".csv", ".txt")


def text_cell(value: object) -> str:
    """Keep a spreadsheet from running users' text as a formula."""
    text = str(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def cell_text(cell: str) -> str:
    """Undo :func:`text_cell`."""
    return cell[1:] if text_cell(cell[1:]) == cell else cell


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Return rows as CSV with plain newlines."""
    lines: list[str] = []
    # The writer quotes only those line breaks that its own line ending holds.
    csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n").writerows(rows)
    return "".join(f"{line[:-2]}\n" for line in lines)
