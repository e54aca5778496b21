"""Reading a list of pairs, as spreadsheets and the field's benchmarks save it."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from .._pairs.families import in_order_of_use
from .._pairs.pairs import pairs_of_triples
from .._utils.spreadsheets import cell_text
from .._utils.typing import Array, PathLike
from ._base import number_faces
from ._columns import JOINED, TRIPLE, Layout, find_layout, is_image, label, whole_number

MAX_NAME_LENGTH = 200
# Long published lists hold a few pairs that are labelled both ways, and must stay as they are.
_TOLERATED_CONTRADICTIONS = 1e-3

Form = Literal["plain", "kaggle", "rfiw"]


@dataclass
class PairTable:
    """A list's pairs. ``index`` points into ``names``, and the other arrays go by the pair.

    ``line`` is the line in the file, and ``ids`` is what Kaggle's and RFIW's forms call the row.
    A list of triples gives all the fathers' pairs and then all the mothers'.
    """

    path: Path
    form: Form
    names: list[str]
    index: Array
    line: Array
    ids: Array | None
    relation: Array
    kin: Array | None = None
    family: Array | None = None
    fold: Array | None = None
    triples: Array | None = None


def _clean_path(text: str) -> str | None:
    """Tidy a path. ``..`` stays, because a link before it decides where it leads."""
    path = text.replace("\\", "/")
    if "//" in path or "./" in path:
        path = re.sub(r"(?<!^)/{2,}", "/", re.sub(r"(?<![^/])\./+", "", path))
    return path.rstrip("/") or None


def _split_pair(text: str) -> tuple[str, str] | None:
    """Split Kaggle's ``a.jpg-b.jpg`` at the hyphen that follows an image's name."""
    cuts = (hyphen.start() for hyphen in re.finditer("-", text))
    cut = next((i for i in cuts if is_image(text[:i]) and is_image(text[i + 1 :])), None)
    return None if cut is None else (text[:cut], text[cut + 1 :])


def _short_name(text: str) -> str | None:
    """Spell a name in one way. Every row takes the room of the longest, which is limited."""
    if len(text) > MAX_NAME_LENGTH:
        return None
    return unicodedata.normalize("NFKC", cell_text(text)).lower()


class _Parser:
    """Parses columns, and names the line of the first cell that is wrong."""

    def __init__(self, layout: Layout, path: Path) -> None:
        self.layout, self.path = layout, path

    def distinct(self, name: str, parse: Callable[[str], Any], wanted: str) -> tuple[Any, Array]:
        texts, place = self.layout.body.column(self.layout.columns[name])
        values = [parse(text) for text in texts]
        if None in values:
            row = np.array([value is None for value in values])[place].argmax()
            text = texts[place[row]]
            shown = text if len(text) <= MAX_NAME_LENGTH else f"{text[:40]}..."
            line = self.layout.body.lines[row]
            raise ValueError(f"{self.path}, line {line}: {name} is {shown!r}, not {wanted}.")
        return values, place

    def column(self, name: str, parse: Callable[[str], Any], wanted: str) -> Array | None:
        if name not in self.layout.columns:
            return None
        return np.take(*self.distinct(name, parse, wanted))

    def text(self, name: str) -> Array:
        texts, place = self.distinct(name, str, "text")
        return np.array(texts, dtype=object)[place]

    def faces(self) -> tuple[list[str], Array]:
        """Return the names in order of use, and a row of places among them for each row."""
        if self.layout.faces == JOINED:
            pairs, place = self.distinct("pair", _split_pair, "two images joined by a hyphen")
            sides = [([*map(_clean_path, side)], place) for side in zip(*pairs, strict=True)]
        else:
            sides = [self.distinct(n, _clean_path, "an image's path") for n in self.layout.faces]
        names, name_of = number_faces([name] for texts, _ in sides for name in texts)
        starts = np.cumsum([0, *(len(texts) for texts, _ in sides[:-1])])
        places = np.column_stack([place for _, place in sides]) + starts
        used, index = in_order_of_use(name_of[places].ravel())
        return [names[i] for i in used], index.reshape(places.shape)


def _form(parser: _Parser) -> tuple[Form, Array | None]:
    if parser.layout.faces == JOINED:
        return "kaggle", parser.text("pair")
    if "id" in parser.layout.columns:
        return "rfiw", parser.text("id")
    return "plain", None


def _split_triples(table: PairTable) -> None:
    n = len(table.index)
    table.index = pairs_of_triples(table.index)
    table.triples = np.arange(2 * n).reshape(2, n).T
    child = [name[-1] if re.fullmatch("fm-?[sd]", name) else "c" for name in table.relation]
    table.relation = np.array([parent + letter for parent in "fm" for letter in child])
    for name in ("line", "kin", "family", "fold"):
        if (column := getattr(table, name)) is not None:
            setattr(table, name, np.tile(column, 2))


def read_pair_table(file: PathLike, *, questions: bool = False) -> PairTable:
    """Read a list. For ``questions``, only faces and ids are read, and triples stay whole."""
    path = Path(file).expanduser()
    layout = find_layout(path)
    if not len(lines := layout.body.lines):
        raise ValueError(f"{path} lists no pairs.")
    parser = _Parser(layout, path)
    form, ids = _form(parser)
    table = PairTable(path, form, *parser.faces(), lines, ids, np.full(len(lines), "all"))
    if not questions:
        short = f"a name of at most {MAX_NAME_LENGTH} characters"
        relation = parser.column("relation", lambda text: _short_name(text or "all"), short)
        table.relation = table.relation if relation is None else relation
        table.kin = parser.column("label", label, "1/0, -1/1, yes/no or TRUE/FALSE")
        table.family = parser.column("family", _short_name, short)
        table.fold = parser.column("fold", whole_number, "a whole number")
        if layout.faces == TRIPLE:
            _split_triples(table)
    return table


def check_contradictions(table: PairTable, index: Array) -> list[str]:
    """Refuse a list that labels pairs both ways, or return a note if they are very few.

    ``index`` numbers the faces of the table's pairs, with one number for each file.
    """
    if table.kin is None:
        return []
    kin, code = table.kin, index.min(axis=1) * (index.max() + 1) + index.max(axis=1)
    both = np.flatnonzero(~kin & np.isin(code, code[kin]))
    if not len(both):
        return []
    other = np.flatnonzero(kin & (code == code[both[0]]))[0]
    where = f"as kin on line {table.line[other]} and as non-kin on line {table.line[both[0]]}"
    n_pairs = len(np.unique(code[both]))
    if n_pairs > _TOLERATED_CONTRADICTIONS * len(kin):
        raise ValueError(f"{table.path} lists one pair {where}.")
    return [f"{table.path.name} labels {n_pairs} pairs both ways, the first {where}."]
