"""Lists of pairs to be judged, and their answers in the form that each list asks for."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from .._pairs.pairs import Pairs, object_array
from .._utils.spreadsheets import csv_text, text_cell
from .._utils.typing import Array, PathLike
from ._pair_list import locate_files
from ._table import Form, read_pair_table

ANSWER_FIELDS = ("parent", "child", "probability", "kin")
_DECIMALS = 6


@dataclass(frozen=True)
class Questions:
    """Pairs to be judged.

    ``pairs`` holds the paths to open. ``names`` spells them as the user did, and ``index``
    points into it. ``ids`` names each row of a list in Kaggle's or RFIW's ``form``.
    """

    pairs: Pairs
    names: list[str]
    index: Array
    form: Form = "plain"
    ids: Array | None = None

    @property
    def encoding(self) -> str:
        """Excel needs a byte order mark to read accents, and a challenge's server wants none."""
        return "utf-8-sig" if self.form == "plain" else "utf-8"


def read_questions(path: PathLike, root: PathLike | None = None) -> Questions:
    """Read a list in its order. Its labels may be blank or absent, and are never used."""
    table = read_pair_table(path, questions=True)
    return Questions(locate_files(table, root), table.names, table.index, table.form, table.ids)


def answer_rows(names: list[str], index: Array, probabilities: Array) -> Iterator[tuple[Any, ...]]:
    """Yield the values of ``ANSWER_FIELDS`` for each pair."""
    first, second = object_array(names)[index.T]
    rounded, kin = probabilities.round(_DECIMALS).tolist(), (probabilities > 0.5).tolist()
    return zip(first, second, rounded, kin, strict=True)


def answer_text(questions: Questions, probabilities: Array) -> str:
    """Return the answer file's text. Write it in ``questions.encoding``, with ``newline=""``."""
    if questions.ids is None:
        rows = answer_rows([*map(text_cell, questions.names)], questions.index, probabilities)
        return csv_text(chain([ANSWER_FIELDS], rows))
    if questions.form == "kaggle":
        header, answers = ("img_pair", "is_related"), probabilities.round(_DECIMALS)
    else:
        header, answers = ("index", "label"), (probabilities > 0.5).astype(int)
    ids = map(text_cell, questions.ids)
    return csv_text(chain([header], zip(ids, answers.tolist(), strict=True)))
