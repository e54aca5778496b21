"""The images in a folder, without what systems and file servers keep beside them."""

import re
from pathlib import Path
from typing import NamedTuple

from .._faces.images import IMAGE_SUFFIXES

_HOUSEKEEPING = re.compile(
    r"\..*|~\$.*|__macosx|__pycache__|@(eadir|recycle|__thumb|tmp|recently-snapshot|transcode)"
    r"|#(recycle|snapshot)|\$recycle\.bin|recycler|system volume information|lost\+found"
    r"|network trash folder|(eh)?thumbs\.db|desktop\.ini|picasa\.ini|icon\r",
    re.IGNORECASE | re.DOTALL,
)


class FolderContents(NamedTuple):
    """A folder's images, and its other files, which the user should hear were left out."""

    images: list[Path]
    left_out: list[Path]


def entries(folder: Path) -> list[Path]:
    """List a folder, without housekeeping and without links that lead back up."""
    return sorted(
        path
        for path in folder.iterdir()
        if not _HOUSEKEEPING.fullmatch(path.name) and not _leads_up(path)
    )


def _leads_up(path: Path) -> bool:
    if not (path.is_symlink() and path.is_dir()):
        return False
    target = path.resolve()
    return any(above.resolve().is_relative_to(target) for above in path.absolute().parents)


def scan_folder(folder: Path, *, recursive: bool = True) -> FolderContents:
    """Sort a folder's files into images and others. A folder with two names is read once."""
    found, visited = FolderContents([], []), set()

    def visit(current: Path) -> None:
        visited.add(current.resolve())
        for path in entries(current):
            if path.is_dir():
                if recursive and path.resolve() not in visited:
                    visit(path)
            elif path.suffix.lower() in IMAGE_SUFFIXES and not path.is_fifo():
                found.images.append(path)
            else:
                found.left_out.append(path)

    visit(folder)
    return found


def image_files(folder: Path) -> list[Path]:
    return scan_folder(folder, recursive=False).images
