"""The images in a folder, without what systems and file servers keep beside them."""

import math
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from .._faces.images import IMAGE_SUFFIXES
from .._utils.typing import PathLike

_HOUSEKEEPING = re.compile(
    r"\..*|~\$.*|__macosx|__pycache__|@(eadir|recycle|__thumb|tmp|recently-snapshot|transcode)"
    r"|#(recycle|snapshot)|\$recycle\.bin|recycler|system volume information|lost\+found"
    r"|network trash folder|(eh)?thumbs\.db|desktop\.ini|picasa\.ini|icon\r|.*\.xmp",
    re.IGNORECASE | re.DOTALL,
)
NO_IMAGE = "is not named as an image"


class FolderContents(NamedTuple):
    """A folder's images, and why each of its other entries was left out."""

    images: list[Path]
    left_out: dict[Path, str]


def entries(folder: Path) -> list[Path]:
    """List a folder, without housekeeping and without links that lead back up."""
    return sorted(
        path
        for path in folder.iterdir()
        if not _HOUSEKEEPING.fullmatch(path.name) and not _leads_up(path)
    )


def _leads_up(path: Path) -> bool:
    # Unlike Path's methods, these functions do not fail on a locked folder or a loop of links.
    if not (os.path.islink(path) and os.path.isdir(path)):
        return False
    target = path.resolve()
    return any(above.resolve().is_relative_to(target) for above in path.absolute().parents)


def scan_folder(folder: Path, most: float = math.inf) -> FolderContents:
    """Sort all that lies under a folder, until there are over ``most`` images.

    A folder with two names is read once.
    """
    found, waiting, visited = FolderContents([], {}), [folder], set()
    while waiting and len(found.images) <= most:
        path = waiting.pop()
        if not os.path.isdir(path):
            if path.suffix.lower() not in IMAGE_SUFFIXES:
                found.left_out[path] = NO_IMAGE
            elif os.path.exists(path) and not os.path.isfile(path):
                found.left_out[path] = "is a pipe or a device"
            else:
                found.images.append(path)
        elif path.resolve() not in visited:
            visited.add(path.resolve())
            try:
                waiting += reversed(entries(path))
            except OSError as error:
                found.left_out[path] = f"cannot be opened: {error.strerror}"
    return found


def list_photos(
    names: Iterable[PathLike], most: float = math.inf
) -> tuple[list[str], dict[Path, str]]:
    """Replace each folder by the images in it, and list each file once. Return the rest too."""
    photos, left_out = dict[str, str](), dict[Path, str]()
    for name in names:
        folder = Path(os.path.expanduser(name))
        is_folder = os.path.isdir(folder)
        images, others = scan_folder(folder, most) if is_folder else ([], {})
        left_out |= others
        for image in images if is_folder else [name]:
            photos.setdefault(os.path.realpath(image), os.fspath(image))
    return list(photos.values()), left_out


def image_files(folder: Path) -> list[Path]:
    """Return the images that lie in a folder itself."""
    return [path for path in entries(folder) if path.suffix.lower() in IMAGE_SUFFIXES]
