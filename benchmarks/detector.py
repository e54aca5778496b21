"""The face detector on TSKinFace's source photos, as sections of ``accuracy.py``."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from data import present

from kinlearn import load_pretrained
from kinlearn._faces.framing import locate
from kinlearn._faces.images import read_image
from kinlearn._pairs.pairs import unpaired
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


def _forms(photo, eyes):
    """Return one face of a group photo in several forms. Each but the first holds it alone."""
    image, points = read_image(photo), np.sort(eyes.view(complex))
    centre, side = locate(points, "kinfacew")

    def around(widths):
        reach = abs(side) * widths / 2 * np.array([-1, -1, 1, 1])
        box = np.clip(np.tile([centre.real, centre.imag], 2) + reach, 0, image.size * 2)
        return image.crop(box.round().astype(int).tolist())

    number = 1 + np.searchsorted(
        np.sort(FaceCropper().find_eyes(photo)[:, 0]), points[0].real - abs(side) / 4
    )
    portrait = around(2)
    return {
        "whole": f"{photo}#{number}",
        "As a portrait": portrait,
        "As a crop": around(1.4),
        "As a tight crop": around(1),
        "Turned by a quarter": portrait.rotate(90, expand=True),
        "Upside down": portrait.rotate(180),
    }


def framings():
    """How far the pretrained model's log-odds move from those of the face in its whole photo."""
    model, crops = load_pretrained(), defaultdict(list)
    for photo, roles in sorted(source_photos().items())[::8]:
        try:
            forms = _forms(photo, roles["M"])
            cut = model[0].transform(list(forms.values()))
        except ValueError as error:
            print(error)
            continue
        for name, crop in zip(forms, cut, strict=True):
            crops[name].append(crop)
    rows = []
    if whole := crops.pop("whole", None):
        rest, others = model[1:], ~np.eye(len(whole), dtype=bool)
        ours = rest.encode(unpaired(np.array(whole)))

        def score(faces):
            return rest.compare(ours, rest.encode(unpaired(faces)))

        reference = score(np.array(whole))[others]
        for name, faces in crops.items():
            moves = np.abs(score(np.array(faces))[others] - reference) / reference.std()
            rows.append([name, len(faces), *(f"{q:.2f}" for q in np.quantile(moves, [0.5, 0.9]))])
    return ["Form", "Faces", "Median change", "Nine in ten under"], rows
