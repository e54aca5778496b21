"""``kinlearn search``."""

from argparse import Namespace
from pathlib import Path

import numpy as np
from tabulate import tabulate

from .._tasks.album import search_album
from .common import listed_photos, load_model, note_left_out, persons_photos, split_model, to_json
from .console import printable, show
from .sheet import MAX_FACES, check_sheet, write_sheet
from .wording import CAVEAT, Meaning, in_100


def _table(names: list[str], meanings: list[Meaning], n_faces: int) -> str:
    columns = {
        "rank": range(1, len(names) + 1),
        "probability": [f"{meaning.probability:.3f}" for meaning in meanings],
        "image": [*map(printable, names)],
    }
    if not np.isnan(meanings[0].strangers_as_high):
        columns["strangers this high"] = [in_100(m.strangers_as_high) for m in meanings]
    if any(meaning.same_person for meaning in meanings):
        columns[""] = ["probably the same person" * m.same_person for m in meanings]
    warning = f"Faces compared: {n_faces:,}. Among many faces, some strangers score high by chance."
    return "\n".join([tabulate(columns, "keys", disable_numparse=True), "", warning, CAVEAT])


def run(args: Namespace) -> None:
    model_file, names = split_model(args.inputs)
    if len(names) < 2:
        raise ValueError("Give a probe, and then the photos or folders to search.")
    if (args.output or "").lower().endswith(".csv"):
        if len(names) > 2:
            raise ValueError("For a submission to RFIW, give the probes and one gallery.")
        model, options = (
            load_model(model_file, args),
            {"gallery": names[1], "cropped": args.cropped},
        )
        from ..evaluation import write_submission

        write_submission(model, names[0], args.output, **options)
        return
    photos = listed_photos(names[1:])
    check_sheet(args.output, [*args.inputs, *photos])
    model = load_model(model_file, args)
    probe = persons_photos(names[0], model, args)
    found = search_album(model, probe, photos, args.top, cropped=args.cropped)
    note_left_out(found.left_out)
    if not found.matches:
        raise ValueError(f"The gallery {' '.join(names[1:])} holds no face but the probe.")
    meanings = [Meaning.of(model, match.log_odds) for match in found.matches]
    ranked = list(enumerate(zip(found.matches, meanings, strict=True), 1))
    if args.json:
        show(to_json([{"rank": i, "image": m.name, **said._asdict()} for i, (m, said) in ranked]))
    else:
        show(_table([match.name for match in found.matches], meanings, found.n_faces))
    if args.output:
        shown = [(found.probe_crops[0], "Probe", Path(probe[0]).name)]
        shown += [
            (match.crop, f"Rank {i}: {said.probability:.2f}", Path(match.name).name)
            for i, (match, said) in ranked
        ]
        write_sheet(args.output, shown[:MAX_FACES])
