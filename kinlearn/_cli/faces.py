"""``kinlearn faces``."""

from argparse import Namespace
from pathlib import Path

from .._utils.typing import Array
from ..preprocessing import FaceCropper
from .common import listed_photos, note, note_left_out, to_json
from .console import printable, show
from .sheet import MAX_FACES, check_sheet, write_sheet


def run(args: Namespace) -> None:
    photos = listed_photos(args.photos)
    check_sheet(args.output, photos)
    cropper = FaceCropper(framing="arcface", detector=args.detector or "yunet", refuse_poor=True)
    rows = []
    shown: list[tuple[Array, str, str]] = []
    for face in cropper.all_faces(photos, cropped=args.cropped):
        if face.crop is None:
            note_left_out({face.name: face.fault})
            continue
        rows.append({"face": face.name, "fault": face.fault or None})
        if args.output and len(shown) < MAX_FACES:
            heading = face.name.removeprefix(photos[face.photo]) or "#1"
            heading += ", too poor" if face.fault else ""
            shown.append((face.crop, heading, Path(photos[face.photo]).name))
    if not rows:
        raise ValueError(f"No face was found in {', '.join(args.photos)}.")
    lines = (printable(" ".join(filter(None, row.values()))) for row in rows)
    show(to_json(rows) if args.json else "\n".join(lines))
    if args.output:
        write_sheet(args.output, shown)
        if len(shown) < len(rows):
            note(f"The sheet shows the first {len(shown):,} of {len(rows):,} faces.")
