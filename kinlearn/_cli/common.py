"""What several commands share."""

import json
import os
import warnings
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from .._models.file import is_model_file, load
from .._models.pretrained import load_pretrained
from .._pairs.pairs import unpaired
from .._scoring.parts import ModelParts, log_odds
from ..datasets import load_pairs
from ..datasets._data import KinshipData
from ..datasets._folders import scan_folder
from ..exceptions import UnusableFacesError
from ..preprocessing import FaceCropper, add_cropper


def note(message: str) -> None:
    warnings.warn(message, stacklevel=1)


def note_left_out(reasons: Mapping[Any, str]) -> None:
    for name, reason in reasons.items():
        note(f"Left out: {name} {reason}.")


def split_model(names: list[str], most: int | None = None) -> tuple[str | None, list[str]]:
    """Tell whether the first argument is a model file, and return it and the other arguments."""
    has_one_more = most is not None and len(names) > most
    if has_one_more or names[0].lower().endswith(".kin") or is_model_file(names[0]):
        return names[0], names[1:]
    return None, names


def load_model(path: str | None, args: Namespace) -> Any:
    """Load a model, and put a cropper before one that takes crops, unless it is given crops."""
    model = load_pretrained() if path is None else load(path)
    return choose_detector(model if args.cropped else add_cropper(model), args)


def choose_detector(model: Any, args: Namespace) -> Any:
    for step in ModelParts(model).entry_steps:
        if args.detector and isinstance(step, FaceCropper):
            step.set_params(detector=args.detector)
    return model


def listed_photos(names: list[str]) -> list[str]:
    """Replace each folder by the images in it, and say which of its files are not images."""
    photos: dict[str, str] = {}
    for name in names:
        images, others = scan_folder(Path(name)) if os.path.isdir(name) else ([Path(name)], {})
        note_left_out(others)
        for image in images:
            photos.setdefault(os.path.realpath(image), str(image))
    return list(photos.values())


def unusable(model: Any, faces: Any, args: Namespace) -> dict[int, str]:
    """Name each face that a fitted model cannot judge, and return the reasons by their rows."""
    try:
        log_odds(model, unpaired(faces, cropped=args.cropped))
    except UnusableFacesError as error:
        note_left_out({faces[i]: reason for i, reason in error.problems.items()})
        return error.problems
    return {}


def persons_photos(name: str, model: Any, args: Namespace) -> list[str]:
    """Return a photo, or those in a person's folder that the model can judge."""
    if not os.path.isdir(name):
        return [name]
    photos = listed_photos([name])
    problems = unusable(model, photos, args) if photos else {}
    if len(problems) == len(photos):
        raise ValueError(f"The folder {name} holds no photo that can be used.")
    return [photo for i, photo in enumerate(photos) if i not in problems]


def load_usable_pairs(path: str, model: Any, args: Namespace) -> KinshipData:
    """Load a list or a folder without the photos that an unfitted model cannot use."""
    data = load_pairs(path, root=args.root, cropped=args.cropped, random_state=args.seed)
    try:
        for step in ModelParts(model).entry_steps:
            if getattr(step, "role", "learn") != "learn":
                clone(step).fit_transform(data.X)
    except UnusableFacesError as error:
        note_left_out({data.paths[i]: reason for i, reason in error.problems.items()})
        usable = ~np.isin(data.X.index, list(error.problems)).any(axis=1)
        lost = f"{np.count_nonzero(~usable):,} pairs with an unusable photo were left out."
        return data.subset(usable).replace(notes=[*data.notes, lost])
    return data


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and np.isnan(value) else value


def to_json(value: Any) -> str:
    return json.dumps(_plain(value), indent=2)
