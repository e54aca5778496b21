"""Lists of pairs to be judged, and their answers in the form that each list asks for."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

from .._pairs.pairs import Pairs, object_array
from .._utils.spreadsheets import csv_text, text_cell
from .._utils.typing import Array, PathLike
from ._pair_list import locate_files
from ._table import Form, read_pair_table

_FIELDS = ("parent", "child", "probability", "kin")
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


def answer_rows(
    questions: Questions,
    probabilities: Array,
    problems: Mapping[int, str],
    spell: Callable[[str], str] = str,
) -> Iterator[tuple[object, ...]]:
    """Yield the header, and each pair's answer. A pair with ``problems`` says why it has none."""
    names = object_array([*map(spell, questions.names)])[questions.index].tolist()
    rounded, kin = probabilities.round(_DECIMALS).tolist(), (probabilities > 0.5).tolist()
    yield (*_FIELDS, "problem") if problems else _FIELDS
    for pair, faces, *answer in zip(
        names, questions.pairs.index.tolist(), rounded, kin, strict=True
    ):
        if not problems:
            yield *pair, *answer
        elif why := [
            f"{n} {problems[f]}" for n, f in zip(pair, faces, strict=True) if f in problems
        ]:
            yield *pair, None, None, "; ".join(why)
        else:
            yield *pair, *answer, None


def answer_text(questions: Questions, probabilities: Array, problems: Mapping[int, str]) -> str:
    """Return the answer file's text. Write it in ``questions.encoding``."""
    if questions.ids is None:
        return csv_text(answer_rows(questions, probabilities, problems, text_cell))
    if problems:
        raise ValueError(
            f"A submission must answer every row, but {len(problems):,} images cannot be judged. "
            "If the images are face crops, pass --cropped."
        )
    if questions.form == "kaggle":
        header, answers = ("img_pair", "is_related"), probabilities.round(_DECIMALS)
    else:
        header, answers = ("index", "label"), (probabilities > 0.5).astype(int)
    ids = map(text_cell, questions.ids)
    return csv_text(chain([header], zip(ids, answers.tolist(), strict=True)))
