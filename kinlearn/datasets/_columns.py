"""Finding out what each column of a list means, from its header or from its cells."""

import csv
import posixpath
import re
from collections.abc import Callable
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._faces.images import IMAGE_SUFFIXES
from ._cells import SPACE, Cells, Rows, is_workbook, readings

HEADER_ROWS = 50
_ALIASES = {
    "parent": ("parent", "parentimage", "parentpath", "parentphoto", "p1", "image1", "img1"),
    "child": (
        "child",
        "childimage",
        "childpath",
        "childphoto",
        "p2",
        "image2",
        "img2",
        *("c", "ic", "childimg"),
    ),
    "father": ("father", "fatherimage", "fatherimg", "f", "if"),
    "mother": ("mother", "motherimage", "motherimg", "m", "im"),
    "pair": ("imgpair",),
    "id": ("index",),
    "label": ("label", "labels", "kin", "iskin", "related", "isrelated", "y", "target"),
    "relation": ("relation", "relationship", "ptype", "pairtype"),
    "family": ("family", "familyid"),
    "fold": ("fold",),
}
_COLUMN_OF = {alias: column for column, aliases in _ALIASES.items() for alias in aliases}
# The columns that name the faces of a row: a pair, a triple, or Kaggle's pair in one cell.
PAIR, TRIPLE, JOINED = ("parent", "child"), ("father", "mother", "child"), ("pair",)
_LABELS = dict.fromkeys(("1", "yes", "y", "true", "kin"), True) | dict.fromkeys(
    ("0", "-1", "no", "n", "false", "non-kin", "nonkin"), False
)
_RELATION_CODE = re.compile(r"(g*[fm]|fm)-?g*[sd]|bb|ss|bs|sibs", re.IGNORECASE)


class Layout(NamedTuple):
    """The columns that name faces, the place of every known column, and the rows of pairs."""

    faces: tuple[str, ...]
    columns: dict[str, int]
    body: Cells


def whole_number(text: str) -> int | None:
    try:
        number = float(text.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return None
    return int(number) if number.is_integer() and abs(number) < 2**31 else None


def label(text: str) -> bool | None:
    number = whole_number(text)
    return _LABELS.get(text.lower() if number is None else str(number))


def is_image(cell: str) -> bool:
    """Tell an image's name, which may end in a face's number, as in ``wedding.jpg#2``."""
    return posixpath.splitext(cell.strip())[1].partition("#")[0].lower() in IMAGE_SUFFIXES


def _check_no_hidden_labels(
    columns: dict[str, int], header: list[str], body: Cells, path: Path
) -> None:
    """Labels under an unknown name would otherwise turn every non-kin pair into kin."""
    if "label" in columns or len(body.lines) < 3:
        return
    for i in set(range(body.widths[0])) - set(columns.values()):
        if {label(text) for text in body.column(i)[0] if text} == {True, False}:
            name = header[i] if i < len(header) else ""
            raise ValueError(
                f"{path}: column {i + 1} ({name!r}) looks like labels. Name it 'label' if it "
                "is, and otherwise add a 'label' column or remove it."
            )


def _under_header(line: int, header: list[str], rows: Rows, path: Path) -> Layout | None:
    names = [_COLUMN_OF.get(re.sub(r"[\W_]", "", cell.lower())) for cell in header]
    faces = next((form for form in (PAIR, TRIPLE, JOINED) if set(form) <= set(names)), None)
    if faces is None:
        return None
    if twice := [name for name in _ALIASES if names.count(name) > 1]:
        raise ValueError(f"{path}, line {line}: two columns both mean {twice[0]!r}.")
    columns, body = {name: i for i, name in enumerate(names) if name}, Cells(rows)
    _check_no_hidden_labels(columns, header, body, path)
    return Layout(faces, columns, body)


def _mostly(body: Cells, i: int, test: Callable[[str], object]) -> bool:
    """Judge a column by most of its filled cells, so that a slip in one is reported as such."""
    texts, place = body.column(i)
    votes = np.array([0 if not text else 1 if test(text) else -1 for text in texts])[place]
    return bool(votes.any() and votes.sum() >= 0)


def _counts_rows(body: Cells, i: int) -> bool:
    texts, place = body.column(i)
    if len(texts) < len(place) or not all(text.isdecimal() for text in texts):
        return False
    return bool((np.diff(np.array([*map(int, texts)])[place]) > 0).all())


def _without_header(images: list[int], body: Cells, path: Path) -> Layout:
    faces = PAIR if len(images) == len(PAIR) else TRIPLE
    columns = dict(zip(faces, images, strict=True))
    others = [i for i in range(body.widths[0]) if i not in images and any(body.column(i)[0])]
    # The field's lists may start with the row's number, or with the name of a split.
    if others[:1] == [0] and _counts_rows(body, 0) and (len(others) > 1 or len(body.lines) > 2):
        columns["id"] = others.pop(0)
    elif others[:2] == [0, 1] and _mostly(body, 0, str.isalpha):
        others.pop(0)
    labels = [i for i in others if _mostly(body, i, lambda text: label(text) is not None)]
    relations = [i for i in others if _mostly(body, i, _RELATION_CODE.fullmatch)]
    columns |= dict(zip(["label"], labels, strict=False))
    columns |= dict(zip(["relation"], relations, strict=False))
    unknown = [i for i in others if i not in columns.values()]
    if len(labels) > 1 or (unknown and not (labels and relations)):
        raise ValueError(
            f"{path} has no row that names the columns, and the meaning of column "
            f"{unknown[0] + 1} is unclear. Add a header, such as 'parent,child,label,family'."
        )
    return Layout(faces, columns, body)


def _layout(rows: Rows, path: Path, spaced: bool) -> Layout | None:
    top = list(islice(rows, HEADER_ROWS))
    for place, (line, cells) in enumerate(top):
        below = top[place + 1 :]
        # Between spaces, the words of a title could pass for a header.
        is_title = spaced and any(len(row) < len(cells) for _, row in below[:1])
        if not is_title and (found := _under_header(line, cells, chain(below, rows), path)):
            return found
        images = [i for i, cell in enumerate(cells) if is_image(cell)]
        if len(images) in {len(PAIR), len(TRIPLE)}:
            return _without_header(images, Cells(chain(top[place:], rows)), path)
    return None


def _check_widths(body: Cells, path: Path) -> None:
    """A space inside a name shifts the cells after it, which could pair the wrong files."""
    if len(odd := np.flatnonzero(body.widths != body.widths[:1])):
        raise ValueError(
            f"{path}, line {body.lines[odd[0]]}: spaces divide it into {body.widths[odd[0]]} "
            f"cells, and line {body.lines[0]} into {body.widths[0]}. Put names that hold spaces "
            "in quotes, or separate the columns by commas."
        )


def find_layout(path: Path) -> Layout:
    """Find the pairs in a file, below any title."""
    found = []
    try:
        for separator, rows in readings(path):
            if layout := _layout(rows, path, separator == SPACE):
                if separator == SPACE:
                    _check_widths(layout.body, path)
                found.append(layout)
                if not is_workbook(path):
                    break
    except csv.Error as error:
        raise ValueError(f"{path} is not a list of pairs: {error}.") from None
    if len(found) > 1:
        raise ValueError(f"{path} has {len(found)} sheets of pairs. Put the list on one sheet.")
    if not found:
        raise ValueError(
            f"{path} has no row that names the columns 'parent' and 'child', or two images, in "
            f"its first {HEADER_ROWS} rows. Add that header, and save it as CSV or Excel."
        )
    return found[0]
