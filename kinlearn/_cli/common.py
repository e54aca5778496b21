"""What several commands share."""

import json
import warnings
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .._classifiers.base import pair_scores
from .._faces.face_map import UnusableFaces
from .._models.file import is_model_file, load
from .._models.pretrained import load_pretrained
from .._pairs.pairs import unpaired
from .._pairs.pipelines import entry_steps
from ..datasets._folders import scan_folder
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
    for step in entry_steps(model):
        if args.detector and isinstance(step, FaceCropper):
            step.set_params(detector=args.detector)
    return model


def listed_photos(names: list[str]) -> list[str]:
    """Replace each folder by the images in it, and say which of its files are not images."""
    photos: dict[Path, str] = {}
    for name in names:
        is_folder = Path(name).is_dir()
        images, others = scan_folder(Path(name)) if is_folder else ([Path(name)], [])
        note_left_out(dict.fromkeys(others, "is not named as an image"))
        for image in images:
            photos.setdefault(Path(image).resolve(), str(image))
    return list(photos.values())


def persons_photos(name: str, model: Any, args: Namespace) -> list[str]:
    """Return a photo, or those in a person's folder that the model can judge."""
    if not Path(name).is_dir():
        return [name]
    photos = listed_photos([name])
    try:
        if photos:
            pair_scores(model, unpaired(photos, cropped=args.cropped))
    except UnusableFaces as error:
        note_left_out({photos[i]: reason for i, reason in error.problems.items()})
        photos = [photo for i, photo in enumerate(photos) if i not in error.problems]
    if not photos:
        raise ValueError(f"The folder {name} holds no photo that can be used.")
    return photos


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and np.isnan(value) else value


def to_json(value: Any) -> str:
    return json.dumps(_plain(value), indent=2)
