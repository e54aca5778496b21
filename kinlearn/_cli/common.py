"""What several commands share."""

import json
import os
import warnings
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from .._models.file import is_model_file, load
from .._models.pretrained import load_pretrained
from .._pairs.pairs import unpaired
from .._scoring.parts import ModelParts
from .._tasks.grouping import find_strays, identities, identity_network
from .._tasks.scanning import Scanner
from ..datasets import load_pairs
from ..datasets._base import first_few
from ..datasets._data import KinshipData
from ..datasets._folders import list_photos
from ..exceptions import UnusableFacesError
from ..preprocessing import FaceCropper, add_cropper


def note(message: str) -> None:
    warnings.warn(message, stacklevel=1)


def note_left_out(reasons: Mapping[Any, str]) -> None:
    for name, reason in reasons.items():
        note(f"Left out: {name} {reason}.")


def split_model(names: list[str]) -> tuple[str | None, list[str]]:
    """Tell whether the first argument is a model file, and return it and the other arguments."""
    if names[0].lower().endswith(".kin") or is_model_file(names[0]):
        return names[0], names[1:]
    return None, names


def load_model(path: str | None, args: Namespace) -> BaseEstimator:
    """Load a model, and put a cropper before one that takes crops, unless it is given crops."""
    model = load_pretrained() if path is None else load(path)
    return choose_detector(model if args.cropped else add_cropper(model), args)


def choose_detector(model: BaseEstimator, args: Namespace) -> BaseEstimator:
    for step in ModelParts(model).entry_steps:
        if args.detector and isinstance(step, FaceCropper):
            step.set_params(detector=args.detector)
    return model


def listed_photos(names: list[str]) -> list[str]:
    """Replace each folder by the images in it, and say which of its files are not images."""
    photos, left_out = list_photos(names)
    note_left_out(left_out)
    return photos


def _usable_photos(name: str, model: BaseEstimator, args: Namespace) -> list[str]:
    if not os.path.isdir(name):
        return [name]
    photos, problems = listed_photos([name]), {}
    try:
        if photos:
            ModelParts(model).encode(unpaired(photos, cropped=args.cropped))
    except UnusableFacesError as error:
        problems = error.problems
    note_left_out({photos[i]: reason for i, reason in problems.items()})
    if len(problems) == len(photos):
        raise ValueError(f"The folder {name} holds no photo that can be used.")
    return [photo for i, photo in enumerate(photos) if i not in problems]


def persons_photos(names: list[str], model: BaseEstimator, args: Namespace) -> list[list[str]]:
    """Return each photo, or those in a person's folder that can be judged and show that person."""
    persons = [_usable_photos(name, model, args) for name in names]
    if max(map(len, persons)) == 1 or (network := identity_network(model)) is None:
        return persons
    scanner, kept = Scanner(model, args.cropped), []
    crops = map(scanner.crop, persons)
    vectors = [identities(network, own, scanner.model.encode(own)) for own in crops]
    for i, (name, photos) in enumerate(zip(names, persons, strict=True)):
        strays, is_one = find_strays(vectors[i], [*vectors[:i], *vectors[i + 1 :]])
        note_left_out({photos[row]: f"seems to show someone other than {name}" for row in strays})
        kept.append([photo for row, photo in enumerate(photos) if row not in strays])
        if not is_one:
            note(f"These photos in {name} may not show one person: {first_few(kept[-1])}.")
    return kept


def load_usable_pairs(path: str, model: BaseEstimator, args: Namespace) -> KinshipData:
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


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and np.isnan(value) else value


def to_json(value: object) -> str:
    return json.dumps(_plain(value), indent=2)
