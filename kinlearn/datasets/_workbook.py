"""Reading a workbook's cells, in a process of its own.

The reader fills in every empty cell up to the last one in use, and aborts its process if the memory
runs out. So this file is run as a script, and is stopped if it takes more than the file's size
explains.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

_BASE_MEMORY, _MEMORY_PER_BYTE = 2**28, 200
_WATCH_SECONDS = 0.01

Row = tuple[int, list[str]]


def _cell_text(value: object) -> str:
    """A workbook stores whole numbers as floats."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _filled_rows(sheet: CalamineSheet, can_merge: bool) -> Iterator[Row]:
    rows = sheet.to_python(skip_empty_area=False)
    # A family's name in a cell that spans several rows holds for them all.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if can_merge else ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    for line, row in enumerate(rows, 1):
        if row.count("") < len(row) and "".join(cells := [*map(_cell_text, row)]).strip():
            yield line, cells


def _visible_sheets(path: Path) -> list[list[Row]] | str:
    """Return the rows of each sheet, or what is wrong with the file."""
    can_merge = path.suffix.lower() != ".ods"
    try:
        with CalamineWorkbook.from_path(path) as book:
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            sheets = (book.get_sheet_by_name(name, load_merged_cells=can_merge) for name in shown)
            return [list(_filled_rows(sheet, can_merge)) for sheet in sheets]
    except (CalamineError, OSError) as error:
        return str(error)


def read_sheets(path: Path) -> list[list[Row]]:
    """Return the filled rows of each visible sheet, with their numbers."""
    limit = _BASE_MEMORY + _MEMORY_PER_BYTE * path.stat().st_size
    command = [sys.executable, "-P", __file__, str(path)]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as reader:
        while True:
            with suppress(subprocess.TimeoutExpired):
                output = reader.communicate(timeout=_WATCH_SECONDS)[0]
                break
            with suppress(psutil.Error):
                for process in (*reader.children(), reader):  # On Windows it has a launcher.
                    if process.memory_info().rss > limit:
                        process.kill()
    if reader.returncode:
        raise ValueError(
            f"{path} could not be read in {limit / 2**20:,.0f} MB of memory. Delete any cell that "
            "lies far from the list, or save the list as CSV."
        )
    if isinstance(sheets := json.loads(output), str):
        raise ValueError(f"{path} cannot be read as a workbook: {sheets}.")
    return sheets


if __name__ == "__main__":
    print(json.dumps(_visible_sheets(Path(sys.argv[1]))))
