"""``kinlearn verify``."""

import csv
import io
from argparse import Namespace
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from .._faces.images import IMAGE_SUFFIXES
from .._pairs.pairs import Pairs, object_array
from .._utils.files import atomic_write, check_output, text_cell
from .._utils.typing import Array
from ..datasets._pair_list import read_listed_files
from .common import load_model, photos, to_json

_FIELDS = ("parent", "child", "probability", "kin")


def _rows(names: list[str], index: Array, probabilities: Array) -> Iterator[tuple[Any, ...]]:
    first, second = object_array(names)[index.T]
    rounded, kin = probabilities.round(6).tolist(), (probabilities > 0.5).tolist()
    return zip(first, second, rounded, kin, strict=True)


def run(args: Namespace) -> None:
    if args.second is not None:
        names, index = [args.first, args.second], np.array([[0, 1]])
        pairs = Pairs(names, index)
    elif Path(args.first).suffix.lower() in IMAGE_SUFFIXES:
        raise ValueError("Give two photos, or one list of pairs.")
    else:
        pairs, table = read_listed_files(args.first, args.root)
        names, index = table.names, table.index
    if args.output:
        check_output(args.output, [args.model, args.first, *pairs.faces])
    model = load_model(args.model)
    probabilities = model.predict_proba(pairs.with_faces(photos(pairs.faces, args)))[:, 1]

    encoding = "utf-8"
    if args.json or (args.output or "").lower().endswith(".json"):
        rows = [dict(zip(_FIELDS, row, strict=True)) for row in _rows(names, index, probabilities)]
        text = to_json(rows if args.second is None else rows[0]) + "\n"
    elif args.second is None or args.output:
        buffer, cells = io.StringIO(), _rows([*map(text_cell, names)], index, probabilities)
        csv.writer(buffer, lineterminator="\n").writerows(chain([_FIELDS], cells))
        text, encoding = buffer.getvalue(), "utf-8-sig"  # Excel needs the mark to read accents.
    else:
        text = (
            f"Probability of kinship: {probabilities[0]:.3f}\n"
            "This is resemblance, at even odds beforehand. It is no evidence of parentage.\n"
        )
    if args.output:
        with atomic_write(args.output) as scratch:
            scratch.write_text(text, encoding=encoding)
    else:
        print(text, end="")
