"""``kinlearn verify``."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from .._classifiers.base import pair_scores
from .._classifiers.matrix import scorer_for
from .._faces.cropping import split_number
from .._faces.images import IMAGE_SUFFIXES
from .._pairs.pairs import Pairs, unpaired
from .._tasks.persons import score_persons
from .._utils.files import atomic_write, check_output
from ..datasets._questions import ANSWER_FIELDS, Questions, answer_rows, answer_text, read_questions
from .common import load_model, persons_photos, split_model, to_json
from .wording import Meaning


def _questions(names: list[str], root: str | None) -> Questions:
    if len(names) == 2:
        return Questions(Pairs(names, [[0, 1]]), names, np.array([[0, 1]]))
    first = Path(split_number(names[0])[0]) if len(names) == 1 else None
    if first is None or first.is_dir() or first.suffix.lower() in IMAGE_SUFFIXES:
        raise ValueError("Give two photos or folders, or one list of pairs.")
    return read_questions(first, root)


def _judge_two(model: Any, names: list[str], args: Namespace) -> Meaning:
    if not any(Path(name).is_dir() for name in names):
        pair = Pairs(names, [[0, 1]], cropped=args.cropped)
        return Meaning.of(model, pair_scores(model, pair)[0])
    first, second = (persons_photos(name, model, args) for name in names)
    (log_odds,) = score_persons(model, [first], [second], cropped=args.cropped)
    ours, theirs = (unpaired(photos, cropped=args.cropped) for photos in (first, second))
    return Meaning.of(model, log_odds, best_pair=scorer_for(model, ours)(theirs).max())


def run(args: Namespace) -> None:
    model_file, names = split_model(args.inputs, most=2)
    questions, meaning = _questions(names, args.root), None
    if args.output:
        check_output(args.output, [*args.inputs, *questions.pairs.faces])
    model = load_model(model_file, args)
    if len(names) == 2:
        meaning = _judge_two(model, names, args)
        probabilities = np.array([meaning.probability])
    else:
        pairs = Pairs(questions.pairs.faces, questions.pairs.index, cropped=args.cropped)
        probabilities = model.predict_proba(pairs)[:, 1]

    encoding = "utf-8"
    if args.json or (args.output or "").lower().endswith(".json"):
        answers = answer_rows(questions.names, questions.index, probabilities)
        rows = [dict(zip(ANSWER_FIELDS, row, strict=True)) for row in answers]
        text = to_json(rows if meaning is None else meaning._asdict() | rows[0]) + "\n"
    elif meaning is None or args.output:
        text, encoding = answer_text(questions, probabilities), questions.encoding
    else:
        of_persons = any(Path(name).is_dir() for name in names)
        text = "\n".join(meaning.sentences(of_persons=of_persons)) + "\n"
    if args.output:
        with atomic_write(args.output) as scratch:
            scratch.write_text(text, encoding=encoding, newline="")
    else:
        print(text, end="")
