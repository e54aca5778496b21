"""What several commands share."""

import json
from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

from .._models.file import load
from .._models.recipes import make_verifier
from .._pairs.pairs import CropPath
from ..datasets import load_pairs
from ..preprocessing import add_cropper


def own_data(path: str, args: Namespace) -> tuple[Bunch, Pipeline]:
    """Load a user's pairs, and return them with the recipe behind a cropper."""
    data = load_pairs(path, root=args.root, cropped=args.cropped, random_state=args.seed)
    return data, add_cropper(make_verifier(args.recipe), n_jobs=args.n_jobs)


def load_model(path: str) -> Pipeline:
    """Load a model, and put a cropper before one that was fitted on crops."""
    return add_cropper(load(path))


def photos(paths: Any, args: Namespace) -> list[str]:
    return [CropPath(path) if args.cropped else str(path) for path in paths]


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and np.isnan(value) else value


def to_json(value: Any) -> str:
    return json.dumps(_plain(value), indent=2)
