"""Noticing that a model is scored on faces that it was fitted on.

An estimator is not told whether its output is for a score or for a user, but the call stack shows
it. The fingerprints are kept beside the estimator, so that no pickle or model file holds them.
"""

import os
import re
import traceback
import warnings
from collections.abc import Hashable, Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..exceptions import LeakageWarning
from .digests import digests, file_digest
from .pairs import Pairs, is_file

_SCORING_FUNCTIONS = ("score", "cross_val_predict")
_FAMILY_FOLDER = re.compile(r"\b(F\d{4})[/\\]+MID\d")


class _Fingerprint(NamedTuple):
    faces: list[Hashable]
    pairs: Hashable


_fitted_on: WeakKeyDictionary[object, _Fingerprint] = WeakKeyDictionary()


def _fingerprint(pairs: Pairs) -> _Fingerprint:
    return _Fingerprint(digests(pairs.faces, file_digest), digests(pairs.index[None])[0])


def remember_training(estimator: object, pairs: Pairs) -> None:
    _fitted_on[estimator] = _fingerprint(pairs)


def _callers_in_sklearn() -> list[tuple[str, str]]:
    """Return the subpackage and name of each of scikit-learn's running functions.

    There are none inside one of our own ``fit`` methods, which knows what it scores.
    """
    callers = []
    for frame, _ in traceback.walk_stack(None):
        package, _, rest = frame.f_globals.get("__name__", "").partition(".")
        if package == "kinlearn" and frame.f_code.co_name in ("fit", "partial_fit"):
            return []
        if package == "sklearn":
            callers.append((rest.partition(".")[0], frame.f_code.co_name))
    return callers


def warn_if_scored_on_training(estimator: object, pairs: Pairs) -> None:
    """Warn under ``score`` and scikit-learn's scorers, and stay quiet in other predictions."""
    if (training := _fitted_on.get(estimator)) is None:
        return
    callers = _callers_in_sklearn()
    if not any(place == "metrics" or name in _SCORING_FUNCTIONS for place, name in callers):
        return
    tested = _fingerprint(pairs)
    if tested == training and any(place == "model_selection" for place, _ in callers):
        return  # A learning curve, or return_train_score, means to score the training set.
    known = set(training.faces)
    seen = (face for face, name in zip(pairs.faces, tested.faces, strict=True) if name in known)
    # A constant face stands for one that is missing, which the splitters let lie on both sides.
    if any(not isinstance(face, np.ndarray) or face.min() < face.max() for face in seen):
        warnings.warn(
            "The model is scored on faces that it was fitted on, so the score is too high. Split "
            "by family, with cv=KinshipKFold() or kinship_train_test_split.",
            LeakageWarning,
            stacklevel=2,
        )


def warn_if_learned_on(steps: Iterable[object], pairs: Pairs) -> None:
    """Warn if labels, or folders like F0001/MID1, name families that tuned weights have seen."""
    learned = {name for step in steps for name in getattr(step, "learned_on", ())}
    if not learned:
        return
    names = set() if pairs.families is None else set(np.unique(pairs.families.astype(str)).tolist())
    if pairs.faces.dtype == object:
        paths = "\n".join(map(os.fsdecode, filter(is_file, pairs.faces)))
        names.update(_FAMILY_FOLDER.findall(paths))
    if seen := sorted(names & learned):
        warnings.warn(
            f"The model's weights were learned on {len(seen)} of these families, such as "
            f"{seen[0]}, so it scores them better than new ones. It has seen RFIW's training "
            "families, many of which are in other editions of FIW.",
            LeakageWarning,
            stacklevel=2,
        )
