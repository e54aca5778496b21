"""The face detector on TSKinFace's source photos, as a section of ``accuracy.py``."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from data import present
from sklearn.utils import Bunch

from kinlearn import make_verifier
from kinlearn.evaluation import evaluate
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


def detector():
    rows = []
    for data in present("TSKinFace"):
        cropper, counts, crops = FaceCropper(), defaultdict(lambda: np.zeros(3)), {}
        for photo, roles in _annotations(
            Path(data.paths[0]).parents[2] / "TSKinFace_source"
        ).items():
            try:
                found = cropper.find_eyes(photo)
            except ValueError as error:  # Its faces count as missed.
                print(error)
                found = np.empty((0, 4))
            matches = {role: _match(found, eyes) for role, eyes in roles.items()}
            matches = {role: i for role, i in matches.items() if i is not None}
            counts[photo.parent.name] += len(roles), len(set(matches.values())), len(found)
            crops |= {
                f"{photo.stem}-{r}": cropper.crop(photo, found[i]) for r, i in matches.items()
            }
        for kind, (faces, hits, boxes) in sorted(counts.items()):
            rows.append([f"{kind}: annotated faces found", f"{100 * hits / faces:.1f}"])
            rows.append([f"{kind}: boxes on no annotated face", f"{100 * (1 - hits / boxes):.1f}"])

        # Both kinds of crop are scored on the same pairs: those whose two faces were found.
        names = [Path(path).stem for path in data.paths]
        ours = np.array(
            [crops.get(name, face) for name, face in zip(names, data.X.faces, strict=True)]
        )
        usable = np.isin(names, list(crops))[data.X.index].all(axis=1)
        cv = [(train[usable[train]], test[usable[test]]) for train, test in data.cv]
        for recipe in ("ssml-lbp", "dsmm"):
            for kind, faces in (("official", data.X.faces), ("our", ours)):
                subset = Bunch(**{**data, "X": data.X.with_faces(faces), "cv": cv})
                accuracy = evaluate(make_verifier(recipe), subset).accuracy
                rows.append([f"{recipe} on {kind} crops", f"{100 * accuracy:.1f}"])
    return ["Measure", "Percent"], rows
