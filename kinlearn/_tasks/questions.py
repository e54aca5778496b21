"""Lists of pairs or triples to be judged, and their answers in the form that each list asks for."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator

from .._pairs.pairs import Pairs, object_array, pairs_of_triples
from .._scoring.parts import log_odds
from .._utils.spreadsheets import csv_text, text_cell
from .._utils.typing import Array, PathLike
from ..datasets._columns import PAIR, TRIPLE
from ..datasets._pair_list import locate_files
from ..datasets._table import Form, read_pair_table
from ..exceptions import UnusableFacesError
from .triples import triple_log_odds

_DECIMALS = 6


@dataclass(frozen=True)
class Questions:
    """Pairs or triples to be judged.

    ``names`` spells the images as the user did, and each row of ``index`` points to two or three
    of them. ``file_of`` gives each name's place among the ``files`` to open. ``ids`` names each row
    of a list in Kaggle's or RFIW's ``form``.
    """

    names: list[str]
    index: Array
    files: Array
    file_of: Array
    form: Form = "plain"
    ids: Array | None = None

    @property
    def encoding(self) -> str:
        """Excel needs a byte order mark to read accents, and a challenge's server wants none."""
        return "utf-8-sig" if self.form == "plain" else "utf-8"


def read_questions(path: PathLike, root: PathLike | None = None) -> Questions:
    """Read a list in its order. Its labels may be blank or absent, and are never used."""
    table = read_pair_table(path, questions=True)
    return Questions(table.names, table.index, *locate_files(table, root), table.form, table.ids)


def answer_rows(
    questions: Questions,
    probabilities: Array,
    problems: Mapping[int, str],
    spell: Callable[[str], str] = str,
) -> Iterator[tuple[object, ...]]:
    """Yield the header, and each row's answer. A row with ``problems`` says why it has none."""
    header = (*(PAIR if questions.index.shape[1] == len(PAIR) else TRIPLE), "probability", "kin")
    yield (*header, "problem") if problems else header
    names = object_array([*map(spell, questions.names)])[questions.index].tolist()
    rounded, kin = probabilities.round(_DECIMALS).tolist(), (probabilities > 0.5).tolist()
    for row, files, *answer in zip(
        names, questions.file_of[questions.index].tolist(), rounded, kin, strict=True
    ):
        if not problems:
            yield *row, *answer
        elif why := [
            f"{n} {problems[f]}" for n, f in zip(row, files, strict=True) if f in problems
        ]:
            yield *row, None, None, "; ".join(why)
        else:
            yield *row, *answer, None


def answer_text(questions: Questions, probabilities: Array, problems: Mapping[int, str]) -> str:
    """Return the answer file's text. Write it in ``questions.encoding``."""
    if questions.ids is None:
        return csv_text(answer_rows(questions, probabilities, problems, text_cell))
    if problems:
        file, reason = next(iter(problems.items()))
        raise ValueError(
            f"A submission must answer every row, but {len(problems):,} images cannot be judged. "
            f"The first, {questions.files[file]}, {reason}."
        )
    if questions.form == "kaggle":
        header, answers = ("img_pair", "is_related"), probabilities.round(_DECIMALS)
    else:
        header, answers = ("index", "label"), (probabilities > 0.5).astype(int)
    ids = map(text_cell, questions.ids)
    return csv_text(chain([header], zip(ids, answers.tolist(), strict=True)))


def _probabilities(model: BaseEstimator, faces: Array, rows: Array, cropped: bool) -> Array:
    if rows.shape[1] == 2:
        return model.predict_proba(Pairs(faces, rows, cropped=cropped))[:, 1]
    pairs = Pairs(faces, pairs_of_triples(rows), cropped=cropped)
    return expit(triple_log_odds(model, *log_odds(model, pairs).reshape(2, -1)))


def answer(model: BaseEstimator, asked: Questions, cropped: bool) -> tuple[Array, dict[int, str]]:
    """Return each row's probability, and the faces that cannot be judged, whose rows have NaN."""
    rows = asked.file_of[asked.index]
    try:
        return _probabilities(model, asked.files, rows, cropped), {}
    except UnusableFacesError as error:
        problems = error.problems
        usable = ~np.isin(rows, list(problems)).any(axis=1)
        if not usable.any():
            raise
    probabilities = np.full(len(rows), np.nan)
    probabilities[usable] = _probabilities(model, asked.files, rows[usable], cropped)
    return probabilities, problems
