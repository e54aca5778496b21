"""``kinlearn verify``."""

from argparse import Namespace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator

from .._faces.images import IMAGE_SUFFIXES
from .._pairs.pairs import object_array, split_number, unpaired
from .._pairs.photos import share_photo
from .._reports.wording import CAVEAT
from .._scoring.parts import ModelParts
from .._scoring.templates import Persons
from .._tasks.questions import Questions, answer, answer_rows, answer_text, read_questions
from .._tasks.triples import closer_parent, triple_log_odds
from .._utils.files import check_output, write_text
from .._utils.spreadsheets import CSV_SUFFIXES
from ..datasets._columns import TRIPLE
from .common import load_model, note_left_out, persons_photos, split_model, to_json
from .console import show
from .wording import Meaning

_ONE_PHOTO = "Both are from one photo, whose light they share. The score allows for that."
_CLOSER = {
    0: "Across their photos, the child resembles the father more.",
    1: "Across their photos, the child resembles the mother more.",
    None: "Which parent the child resembles more is too close to call.",
}


class _Answer(NamedTuple):
    """The answer about two or three persons, as facts for JSON and as sentences."""

    facts: dict[str, object]
    sentences: list[str]
    probability: float


def _questions(names: list[str], root: str | None) -> Questions:
    if len(names) in (2, 3):
        rows = np.arange(len(names))
        return Questions(names, rows[None], object_array(names), rows)
    first = Path(split_number(names[0])[0]) if len(names) == 1 else None
    if first is None or first.is_dir() or first.suffix.lower() in IMAGE_SUFFIXES:
        raise ValueError("Give two photos or folders; a father, a mother and a child; or one list.")
    return read_questions(first, root)


def _judge(model: BaseEstimator, names: list[str], args: Namespace) -> _Answer:
    """Judge the last person against the one or two before."""
    persons, parts = persons_photos(names, model, args), ModelParts(model)
    labels = np.arange(len(persons)).repeat([*map(len, persons)])
    templates = parts.encode(unpaired([*chain(*persons)], cropped=args.cropped))
    child = len(persons) - 1
    index = np.column_stack([range(child), [child] * child])
    scores = parts.scorer._persons_log_odds(Persons(templates, labels), index)
    by_photo = [parts.compare(templates[labels == a], templates[labels == b]) for a, b in index]
    if len(index) == 1:
        meaning = Meaning.of(model, scores[0], of_photos=by_photo[0].mean())
        sentences = meaning.sentences(model, of_persons=len(labels) > len(persons))
        first, second = (templates[labels == person] for person in index[0])
        if "origin" in templates and share_photo(first.origin, second.origin, None).all():
            sentences.insert(-1, _ONE_PHOTO)
        return _Answer(meaning._asdict(), sentences, meaning.probability)
    probability, closer = float(expit(triple_log_odds(model, *scores))), closer_parent(*by_photo)
    sentences = [f"Probability of kinship with both: {probability:.3f}", _CLOSER[closer], CAVEAT]
    facts: dict[str, object] = {"resembles_more": None if closer is None else TRIPLE[closer]}
    return _Answer(facts, sentences, probability)


def run(args: Namespace) -> None:
    model_file, names = split_model(args.inputs)
    questions, single, problems = _questions(names, args.root), None, dict[int, str]()
    if args.output:
        suffixes = (".json", ".txt") if args.json else (".json", *CSV_SUFFIXES)
        check_output(args.output, [*args.inputs, *questions.files], suffixes)
    model = load_model(model_file, args)
    if len(names) > 1:
        single = _judge(model, names, args)
        probabilities = np.array([single.probability])
    else:
        probabilities, problems = answer(model, questions, args.cropped)
        note_left_out({questions.files[i]: reason for i, reason in problems.items()})

    encoding = "utf-8"
    if args.json or (args.output or "").lower().endswith(".json"):
        header, *answers = answer_rows(questions, probabilities, problems)
        rows = [dict(zip(map(str, header), row, strict=True)) for row in answers]
        text = to_json(rows if single is None else single.facts | rows[0]) + "\n"
    elif single is None or args.output:
        text, encoding = answer_text(questions, probabilities, problems), questions.encoding
    else:
        text = "\n".join(single.sentences)
    if args.output:
        write_text(args.output, text, encoding)
    else:
        show(text)
