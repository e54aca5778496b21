"""``kinlearn verify``."""

import csv
import io
from argparse import Namespace
from pathlib import Path

from .._core.files import atomic_write, check_output, text_cell
from .._core.images import IMAGE_SUFFIXES
from .._core.pairs import Pairs
from ..datasets._pair_list import read_listed_files
from .common import load_model, photos, to_json


def run(args: Namespace) -> None:
    if args.second is not None:
        pairs, names = Pairs([args.first, args.second], [[0, 1]]), [[args.first, args.second]]
    elif Path(args.first).suffix.lower() in IMAGE_SUFFIXES:
        raise ValueError("Give two photos, or one list of pairs.")
    else:
        pairs, table = read_listed_files(args.first, args.root)
        names = [[table.names[a], table.names[b]] for a, b in table.index]
    if args.output:
        check_output(args.output, [args.model, args.first, *pairs.faces])
    model = load_model(args.model)
    probabilities = model.predict_proba(pairs.with_faces(photos(pairs.faces, args)))[:, 1]
    rows = [
        {"parent": parent, "child": child, "probability": round(p, 6), "kin": p > 0.5}
        for (parent, child), p in zip(names, probabilities.tolist(), strict=True)
    ]

    encoding = "utf-8"
    if args.json or (args.output or "").lower().endswith(".json"):
        text = to_json(rows if args.second is None else rows[0]) + "\n"
    elif args.second is None or args.output:
        buffer = io.StringIO()
        writer = csv.writer(buffer, lineterminator="\n")
        writer.writerows([rows[0], *(map(text_cell, row.values()) for row in rows)])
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
