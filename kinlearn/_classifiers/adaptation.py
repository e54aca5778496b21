"""Moving a fitted model to a new collection of faces, without labels."""

from collections.abc import Sequence

import numpy as np
from sklearn.base import BaseEstimator

from .._faces.copies import distinct_rows
from .._pairs.pairs import Pairs, unpaired
from .._pairs.validation import as_pairs
from .._scoring.calibration import Calibration, supported_log_odds
from .._scoring.parts import ModelParts
from .._utils.typing import Array, Source
from ..preprocessing import IntraClassWhitening
from .calibrated import CalibratedPipeline

MIN_FACES = 100
_DRAWN_PAIRS = 20_000
# A model tells kin less well in a new collection. So the threshold, in standard deviations of
# strangers' scores, moves this far from the model's own towards that of a middling model.
_MIDDLING, _DOUBT = 0.7, 0.6
_SPREAD_PER_QUARTILES = 0.7413


def _recentred(step: BaseEstimator, faces: Pairs | None) -> BaseEstimator:
    is_whitening = isinstance(step, IntraClassWhitening)
    return step.recentred(faces) if is_whitening and faces is not None else step


def _calibration_by_strangers(scores: Array) -> Calibration:
    """Place the threshold among the log-odds of strangers, a few of whom may be relatives."""
    low, middle, high = np.quantile(scores, [0.25, 0.5, 0.75])
    spread = max(float(high - low) * _SPREAD_PER_QUARTILES, 1e-9)
    # Calibrated log-odds with this spread have their threshold half of it above strangers' mean.
    height = spread / 2 + _DOUBT * (_MIDDLING - spread / 2)
    return Calibration(2 * min(height, spread / 2) / spread, float(middle + height * spread))


def adapt(
    model: BaseEstimator, faces: Pairs | Array | Sequence[Source], *, cropped: bool = False
) -> CalibratedPipeline:
    """Return a copy of a fitted model that suits a new collection, from its faces alone.

    The features are centred on the collection, and the threshold is set by how its faces score
    when they are paired at random. So most of the faces must be unrelated: adapted to one
    family's album, a model would take the family likeness for granted.

    Parameters
    ----------
    model : fitted pair classifier or pipeline
        It is left as it is.
    faces : array-like of shape (n_faces, ...) or Pairs
        At least 100 faces of the collection. Copies of one picture count once.
        How ``Pairs`` pairs them is ignored.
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
    pairs = as_pairs(unpaired(faces, cropped=cropped))
    pairs = unpaired(
        pairs.faces[distinct_rows(ModelParts(model).crop(pairs)[1])], cropped=pairs.cropped
    )
    if (n_faces := len(pairs.faces)) < MIN_FACES:
        raise ValueError(
            f"Adapting needs at least {MIN_FACES} faces, distinct and mostly unrelated, "
            f"but got {n_faces}."
        )
    model, rng = ModelParts(model).changed(_recentred, pairs), np.random.default_rng(0)
    first = np.arange(max(_DRAWN_PAIRS, n_faces)) % n_faces
    second = (first + rng.integers(1, n_faces, len(first))) % n_faces
    drawn = pairs.with_index(np.column_stack([first, second]))
    if not isinstance(model, CalibratedPipeline):
        parts = ModelParts(model)
        model = CalibratedPipeline(parts.named_steps)
        model.calibration_ = parts.scorer._calibration.for_log_odds()
    old = model.calibration_
    found = _calibration_by_strangers(old.slope * (model.pair_similarity(drawn) - old.threshold))
    model.calibration_ = Calibration(
        found.slope * old.slope,
        old.threshold + found.threshold / old.slope,
        same_person=old.same_person,
        limit=min(old.limit, supported_log_odds(n_faces)),
    )
    return model
