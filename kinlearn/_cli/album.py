"""``kinlearn album``."""

from argparse import Namespace

import numpy as np

from .._reports import PAGE_SUFFIXES
from .._reports.wording import CAVEAT, counted
from .._tasks.album import read_album
from .._utils.files import check_output
from .._utils.spreadsheets import CSV_SUFFIXES
from .common import load_model, note_left_out, split_model, to_json
from .console import printable, show


def run(args: Namespace) -> None:
    model_file, photos = split_model(args.inputs)
    output = args.output or (None if args.json else "album.html")
    if output:
        check_output(output, [*args.inputs, args.names or ""], (*PAGE_SUFFIXES, *CSV_SUFFIXES))
    model = load_model(model_file, args)
    album = read_album(model, photos, names=args.names, cropped=args.cropped)
    note_left_out(album.left_out)
    if output:
        (album.to_csv if output.lower().endswith(CSV_SUFFIXES) else album.to_html)(output)
    if args.json:
        columns = zip(album.faces, album.boxes.tolist(), album.persons.tolist(), strict=True)
        faces = [{"image": face, "box": box, "person": person} for face, box, person in columns]
        log_odds = np.round(album.log_odds, 4).tolist()
        show(to_json({"names": album.names, "faces": faces, "log_odds": log_odds}))
    else:
        found = f"{counted(len(album.names), 'person')} in {counted(len(album.faces), 'face')}"
        show(f"Found {found}, and wrote {printable(output)}.\n{CAVEAT}")
