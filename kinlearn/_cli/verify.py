"""``kinlearn verify``."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from .._faces.images import IMAGE_SUFFIXES
from .._pairs.pairs import Pairs, object_array, split_number, unpaired
from .._scoring.parts import ModelParts, log_odds
from .._tasks.persons import score_persons
from .._tasks.questions import answer
from .._utils.files import check_output, write_text
from .._utils.spreadsheets import CSV_SUFFIXES
from ..datasets._questions import Questions, answer_rows, answer_text, read_questions
from .common import load_model, note_left_out, persons_photos, split_model, to_json
from .console import show
from .wording import Meaning


def _questions(names: list[str], root: str | None) -> Questions:
    if len(names) == 2:
        return Questions(names, np.array([[0, 1]]), object_array(names), np.arange(2))
    first = Path(split_number(names[0])[0]) if len(names) == 1 else None
    if first is None or first.is_dir() or first.suffix.lower() in IMAGE_SUFFIXES:
        raise ValueError("Give two photos or folders, or one list of pairs.")
    return read_questions(first, root)


def _judge_two(model: Any, names: list[str], args: Namespace) -> Meaning:
    if not any(Path(name).is_dir() for name in names):
        pair = Pairs(names, [[0, 1]], cropped=args.cropped)
        return Meaning.of(model, log_odds(model, pair)[0])
    first, second = (persons_photos(name, model, args) for name in names)
    (score,) = score_persons(model, [first], [second], cropped=args.cropped)
    parts = ModelParts(model)
    ours, theirs = (parts.encode(unpaired(p, cropped=args.cropped)) for p in (first, second))
    return Meaning.of(model, score, best_pair=parts.compare(ours, theirs).max())


def run(args: Namespace) -> None:
    model_file, names = split_model(args.inputs, most=2)
    questions, meaning, problems = _questions(names, args.root), None, dict[int, str]()
    if args.output:
        suffixes = (".json", ".txt") if args.json else (".json", *CSV_SUFFIXES)
        check_output(args.output, [*args.inputs, *questions.files], suffixes)
    model = load_model(model_file, args)
    if len(names) == 2:
        meaning = _judge_two(model, names, args)
        probabilities = np.array([meaning.probability])
    else:
        probabilities, problems = answer(model, questions, args.cropped)
        note_left_out({questions.files[i]: reason for i, reason in problems.items()})

    encoding = "utf-8"
    if args.json or (args.output or "").lower().endswith(".json"):
        header, *answers = answer_rows(questions, probabilities, problems)
        rows = [dict(zip(header, row, strict=True)) for row in answers]
        text = to_json(rows if meaning is None else meaning._asdict() | rows[0]) + "\n"
    elif meaning is None or args.output:
        text, encoding = answer_text(questions, probabilities, problems), questions.encoding
    else:
        of_persons = any(Path(name).is_dir() for name in names)
        text = "\n".join(meaning.sentences(model, of_persons=of_persons)) + "\n"
    if args.output:
        write_text(args.output, text, encoding)
    else:
        show(text)
