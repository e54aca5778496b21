"""Moving a fitted model to a new collection of faces, without labels."""

from copy import copy
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from ..._faces.copies import distinct_rows
from ..._pairs.pairs import Pairs, unpaired
from ..._pairs.pipelines import crop_first, unwrapped
from ..._pairs.steps import PairTransformer
from ..._pairs.validation import as_pairs
from ..._utils.typing import Array
from ...preprocessing import IntraClassWhitening
from ..base import pair_scores
from ..fusion import FusionClassifier
from .pipeline import CalibratedPipeline
from .scale import Scale

MIN_FACES = 100
_DRAWN_PAIRS = 20_000
# A model tells kin less well in a new collection. So the threshold, in standard deviations of
# strangers' scores, moves this far from the model's own towards that of a middling model.
_MIDDLING, _DOUBT = 0.7, 0.6
_SPREAD_PER_QUARTILES = 0.7413


def _recentred(model: Any, faces: Pairs) -> Any:
    """Return a model whose whitenings are centred on these faces. The rest is shared with it."""
    model = unwrapped(model)
    if isinstance(model, IntraClassWhitening):
        return model.recentred(faces)
    result = copy(model)
    if isinstance(model, FusionClassifier):
        result.estimators_ = [_recentred(member, faces) for member in model.estimators_]
    elif isinstance(model, Pipeline):
        result.steps = list(model.steps)
        for i, (name, step) in enumerate(model.steps):
            result.steps[i] = name, _recentred(step, faces)
            if i == len(model) - 1 or not isinstance(step, PairTransformer):
                break
            faces = result.steps[i][1].transform(faces)
    return result


def _scale(scores: Array) -> Scale:
    """Place the threshold among the log-odds of strangers, a few of whom may be relatives."""
    low, middle, high = np.quantile(scores, [0.25, 0.5, 0.75])
    spread = max(float(high - low) * _SPREAD_PER_QUARTILES, 1e-9)
    # Calibrated log-odds with this spread have their threshold half of it above strangers' mean.
    height = spread / 2 + _DOUBT * (_MIDDLING - spread / 2)
    return Scale(2 * min(height, spread / 2) / spread, float(middle + height * spread))


def _distinct(model: Any, pairs: Pairs) -> Pairs:
    """Keep one of the faces that are the same, or are copies of one picture."""
    kept = distinct_rows(crop_first(unwrapped(model), pairs)[1])
    return unpaired(pairs.faces[kept], cropped=pairs.cropped)


def adapt(model: Any, faces: Any, *, cropped: bool = False) -> CalibratedPipeline:
    """Return a copy of a fitted model that suits a new collection, from its faces alone.

    The features are centred on the collection, and the threshold is set by how its faces score
    when they are paired at random. So most of the faces must be unrelated: adapted to one
    family's album, a model would take the family likeness for granted.

    Parameters
    ----------
    model : fitted pair classifier or pipeline
        It is left as it is.
    faces : array-like of shape (n_faces, ...) or Pairs
        At least 100 faces of the collection. How ``Pairs`` pairs them is ignored.
    cropped : bool, default=False
        Whether every image is a face crop already.

    Returns
    -------
    CalibratedPipeline
        The adapted model.

    Examples
    --------
    >>> from kinlearn import adapt, make_verifier
    >>> from kinlearn.datasets import make_kin_faces
    >>> data, new = make_kin_faces(60), make_kin_faces(60, random_state=1)
    >>> model = make_verifier("ssml-hog").fit(data.X, data.y)
    >>> adapt(model, new.X.faces).predict(new.X).shape
    (120,)
    """
    pairs = _distinct(model, as_pairs(unpaired(faces, cropped=cropped)))
    if (n_faces := len(pairs.faces)) < MIN_FACES:
        raise ValueError(
            f"Adapting needs at least {MIN_FACES} distinct faces, most of them unrelated, "
            f"but got {n_faces}."
        )
    model, rng = _recentred(model, pairs), np.random.default_rng(0)
    first = np.arange(max(_DRAWN_PAIRS, n_faces)) % n_faces
    second = (first + rng.integers(1, n_faces, len(first))) % n_faces
    scale = _scale(pair_scores(model, pairs.with_index(np.column_stack([first, second]))))
    return CalibratedPipeline._rescaled(model, scale)
