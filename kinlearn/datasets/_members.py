"""FIW's folders of families and members, which all of its editions share."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from .._pairs.balance import sample_rows
from .._utils.parameters import check_count
from .._utils.typing import Array
from ._cells import read_text
from ._folders import image_files

PAGE = "https://web.northeastern.edu/smilelab/fiw/"
_PERSON = re.compile(r"(?:^|/)(F\d+/MID\d+)(?:/[^/]*)?$")
# What the member of a row of mid.csv is to the member of a column.
_TIES = {"2": "sibling", "4": "parent", "5": "spouse", "6": "grandparent"}


def person_of(path: str) -> str:
    """Return the like of ``F0002/MID1``, or "" for a path outside FIW's folders."""
    match = _PERSON.search(path.replace("\\", "/"))
    return match[1] if match else ""


def family_of(path: str) -> str:
    return person_of(path).partition("/")[0]


def in_different_photos(names: list[str], index: Array) -> Array:
    """``P00009_face3.jpg`` was cut from photo 9. A name without a number may be from any."""
    matches = (re.match(r"P(\d+)", name.rsplit("/", 1)[-1]) for name in names)
    first, second = np.array([int(match[1]) if match else -1 for match in matches])[index.T]
    return (first != second) & (first >= 0) & (second >= 0)


def image_pairs(links: Array, members: list[str], images: Path) -> tuple[list[str], Array, Array]:
    """Expand linked members to all pairs of their images, and tell each pair's link."""
    names: list[str] = []
    faces_of = []
    for member in members:
        files = image_files(images / member) if (images / member).is_dir() else []
        faces_of.append(np.arange(len(names), len(names) + len(files)))
        names += [f"{member}/{file.name}" for file in files]
    grids = [np.stack(np.meshgrid(faces_of[a], faces_of[b]), -1).reshape(-1, 2) for a, b in links]
    return names, np.vstack(grids), np.repeat(np.arange(len(links)), [len(g) for g in grids])


def sample_links(link: Array, pairs_per_link: int | None, rng: np.random.RandomState) -> Array:
    """Choose up to ``pairs_per_link`` rows of each link."""
    if pairs_per_link is None:
        return np.ones(len(link), dtype=bool)
    return sample_rows(link, check_count("pairs_per_link", pairs_per_link), rng)


def read_members(
    images: Path, families: Iterable[str]
) -> tuple[dict[str, str], dict[tuple[str, str], str]]:
    """Read each ``mid.csv`` that is present, for persons' genders and the ties between them."""
    genders, ties = {}, {}
    for family in families:
        if not (file := images / family / "mid.csv").is_file():
            continue
        for row in csv.DictReader(read_text(file).lower().splitlines(), restval=""):
            if "mid" not in row:
                raise ValueError(f"{file} has no column named MID.")
            person = f"{family}/MID{row['mid'].strip()}"
            if (gender := row.get("gender", "").strip()[:1]) in {"f", "m"}:
                genders[person] = gender
            for column, code in row.items():
                if column and column.strip().isdecimal() and code.strip() in _TIES:
                    ties[person, f"{family}/MID{column.strip()}"] = _TIES[code.strip()]
    return genders, ties
