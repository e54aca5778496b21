"""Kin pairs from a folder of families."""

import re
from itertools import combinations, product
from pathlib import Path

from .._faces.images import IMAGE_SUFFIXES

_PARENT = {"father", "mother", "dad", "mum", "mom", "parent", "parents"}
_CHILD = {"son", "sons", "daughter", "daughters", "child", "children"}


def _visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def image_files(folder: Path, *, recursive: bool = False) -> list[Path]:
    files = []
    for path in _visible(folder):
        if path.suffix.lower() in IMAGE_SUFFIXES:
            files.append(path)
        elif recursive and path.is_dir():
            files += image_files(path, recursive=True)
    return files


def _role(path: Path, family: Path) -> str | None:
    words = set(re.findall(r"[a-z]+", path.relative_to(family).parts[0].lower()))
    roles = [role for role, names in (("parent", _PARENT), ("child", _CHILD)) if words & names]
    return roles[0] if len(roles) == 1 else None


def _kin_pairs(family: Path) -> list[tuple[Path, Path]]:
    files = image_files(family, recursive=True)
    roles = {file: _role(file, family) for file in files}
    if not any(roles.values()):
        # A subfolder is one person, whose photos are not a pair of relatives.
        person = {file: file.relative_to(family).parts[0] for file in files}
        return [(a, b) for a, b in combinations(files, 2) if person[a] != person[b]]
    if unclear := [file for file in files if roles[file] is None]:
        raise ValueError(
            f"{unclear[0]} names no role, while others in its family do. Put one of "
            f"{sorted(_PARENT | _CHILD)} in its name, or list the pairs in a CSV file."
        )
    parents, children = ([f for f in files if roles[f] == role] for role in ("parent", "child"))
    return list(product(parents, children))


def read_family_folders(folder: Path) -> list[tuple[str, Path, Path]]:
    """Return (family, first face, second face) for each kin pair."""
    rows = []
    for family in filter(Path.is_dir, _visible(folder)):
        pairs = _kin_pairs(family)
        if not pairs and image_files(family, recursive=True):
            raise ValueError(f"{family} holds images but no pair of a parent and a child.")
        rows += [(family.name, first, second) for first, second in pairs]
    if not rows:
        raise ValueError(f"{folder} must hold one folder of images for each family.")
    return rows
