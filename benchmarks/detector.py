"""The face detector on TSKinFace's source photos, as a section of ``accuracy.py``."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from data import present

from kinlearn.evaluation._formats import percent
from kinlearn.preprocessing import FaceCropper


def _annotations(source):
    """Map each photo to the eyes of each role."""
    photos = {path.stem: path for path in source.glob("*/*") if path.suffix.lower() == ".jpg"}
    eyes = defaultdict(dict)
    for file in source.glob("*_information/*_Eye_combine.txt"):
        for name, role, *numbers in (
            line.split() for line in file.read_text().splitlines() if len(line.split()) == 6
        ):
            eyes[photos[Path(name.replace("\\", "/")).stem]][role] = np.array(numbers, dtype=float)
    return eyes


def _match(found, truth):
    """Return the detection whose eyes both lie within half the eyes' distance of the true ones."""
    points = np.sort(truth[::2] + 1j * truth[1::2])
    errors = np.abs(found[:, ::2] + 1j * found[:, 1::2] - points).max(axis=1, initial=0)
    near = np.flatnonzero(errors < 0.5 * abs(points[1] - points[0]))
    return near[errors[near].argmin()] if len(near) else None


def source_photos():
    """Map each of TSKinFace's source photos to its annotated eyes, if the set is present."""
    for data in present("TSKinFace"):
        return _annotations(Path(data.paths[0]).parents[2] / "TSKinFace_source")
    return {}


def _found(cropper, photos):
    counts = np.zeros(3)
    for photo, roles in photos:
        try:
            found = cropper.find_eyes(photo)
        except ValueError as error:  # Its faces count as missed.
            print(error)
            found = np.empty((0, 4))
        matches = {_match(found, eyes) for eyes in roles.values()} - {None}
        counts += len(roles), len(matches), len(found)
    faces, hits, boxes = counts
    return [f"{faces:,.0f}", percent(hits / faces), percent(1 - hits / boxes)]


def detector():
    photos = sorted(source_photos().items())
    jobs = {"YuNet": ("yunet", photos), "Cascade, every 20th photo": ("cascade", photos[::20])}
    rows = [
        [name, *_found(FaceCropper(detector=d), part)] for name, (d, part) in jobs.items() if part
    ]
    return ["Detector", "Annotated faces", "Found", "Boxes on no annotated face"], rows
