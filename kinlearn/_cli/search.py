"""``kinlearn search``."""

from argparse import Namespace
from pathlib import Path

import numpy as np
from tabulate import tabulate

from .._reports.wording import CAVEAT, in_100
from .._tasks.scanning import Face
from .._tasks.search import AlbumSearch, Match, search_album
from .common import (
    listed_photos,
    load_model,
    note,
    note_left_out,
    persons_photos,
    split_model,
    to_json,
)
from .console import printable, show
from .sheet import MAX_FACES, check_sheet, write_sheet
from .wording import Meaning


def _table(found: AlbumSearch, meanings: list[Meaning]) -> list[str]:
    columns = {
        "rank": range(1, len(meanings) + 1),
        "probability": [f"{meaning.probability:.3f}" for meaning in meanings],
        "image": [printable(match.name) for match in found.matches],
        "photos": [1 + len(match.other_faces) for match in found.matches],
    }
    if not np.isnan(meanings[0].strangers_as_high):
        columns["strangers this high"] = [in_100(m.strangers_as_high) for m in meanings]
    if any(meaning.same_person for meaning in meanings):
        columns[""] = ["probably the same person" * m.same_person for m in meanings]
    others = (
        f"Rank {rank} is also: {_names(match.other_faces)}"
        for rank, match in enumerate(found.matches, 1)
        if match.other_faces
    )
    return [tabulate(columns, "keys", disable_numparse=True), "", *others]


def _names(faces: list[Face]) -> str:
    return ", ".join(printable(face.name) for face in faces)


def _record(rank: int, match: Match, meaning: Meaning) -> dict[str, object]:
    others = [{"image": face.name, "box": face.box} for face in match.other_faces]
    where = {"image": match.name, "box": match.box}
    return {"rank": rank, **where, **meaning._asdict(), "other_faces": others}


def run(args: Namespace) -> None:
    model_file, names = split_model(args.inputs)
    if len(names) < 2:
        raise ValueError("Give a probe, and then the photos or folders to search.")
    if (args.output or "").lower().endswith(".csv"):
        if len(names) > 2:
            raise ValueError("For a submission to RFIW, give the probes and one gallery.")
        from ..evaluation import write_submission

        model = load_model(model_file, args)
        write_submission(model, names[0], args.output, gallery=names[1], cropped=args.cropped)
        return
    photos = listed_photos(names[1:])
    check_sheet(args.output, [*args.inputs, *photos])
    model = load_model(model_file, args)
    (probe,) = persons_photos(names[:1], model, args)
    found = search_album(model, probe, photos, args.top, cropped=args.cropped)
    note_left_out(found.left_out)
    if not found.n_faces:
        raise ValueError(f"The gallery {' '.join(names[1:])} holds no face but the probe.")
    # The score at which two faces are one person holds for single photos only.
    has_several = len({*probe, *(face.name for face in found.own_faces)}) > 1
    meanings = [
        Meaning.of(model, m.log_odds, of_photos=-np.inf if m.other_faces or has_several else None)
        for m in found.matches
    ]
    ranked = list(enumerate(zip(found.matches, meanings, strict=True), 1))
    own = [f"The probe's own faces: {_names(found.own_faces)}"] if found.own_faces else []
    if args.json:
        show(to_json([_record(rank, *both) for rank, both in ranked]))
        for line in own:
            note(line)
    else:
        table = _table(found, meanings) if meanings else ["Nobody else was found."]
        count = (
            f"Faces compared: {found.n_faces:,}. Among many, some strangers score high by chance."
        )
        show("\n".join([*table, *own, count, CAVEAT]))
    if args.output:
        shown = [(found.probe_crops[0], "Probe", Path(probe[0]).name)]
        shown += [
            (match.crop, f"Rank {i}: {said.probability:.2f}", Path(match.name).name)
            for i, (match, said) in ranked
        ]
        write_sheet(args.output, shown[:MAX_FACES])
