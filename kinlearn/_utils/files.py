"""Writing files."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .typing import PathLike


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """Return the file to write, after checking what could be known before a long job."""
    target = Path(path).expanduser().resolve()
    if target.exists() and any(os.path.exists(i) and target.samefile(i) for i in inputs):
        raise FileExistsError(f"{path} is one of the inputs; name another file to write.")
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file to write.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"{path} cannot be written: {target.parent} is not a folder.")
    return target


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, which replaces ``path`` once it has been written in full."""
    target = check_output(path)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".writing-") as folder:
        scratch = Path(folder, target.name)
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(target)


def text_cell(value: object) -> str:
    """Keep a spreadsheet from running users' text as a formula."""
    text = str(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def cell_text(cell: str) -> str:
    """Undo :func:`text_cell`."""
    return cell[1:] if text_cell(cell[1:]) == cell else cell
