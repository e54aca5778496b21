"""Answering a list of pairs or of triples."""

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator

from .._pairs.pairs import Pairs
from .._scoring.parts import log_odds
from .._utils.typing import Array
from ..datasets._questions import Questions
from ..exceptions import UnusableFacesError
from .triples import triple_log_odds


def _probabilities(model: BaseEstimator, faces: Array, rows: Array, cropped: bool) -> Array:
    if rows.shape[1] == 2:
        return model.predict_proba(Pairs(faces, rows, cropped=cropped))[:, 1]
    pairs = Pairs(faces, np.vstack([rows[:, [0, 2]], rows[:, [1, 2]]]), cropped=cropped)
    return expit(triple_log_odds(model, *log_odds(model, pairs).reshape(2, -1)))


def answer(model: BaseEstimator, asked: Questions, cropped: bool) -> tuple[Array, dict[int, str]]:
    """Return each row's probability, and the faces that cannot be judged, whose rows have NaN."""
    rows = asked.file_of[asked.index]
    try:
        return _probabilities(model, asked.files, rows, cropped), {}
    except UnusableFacesError as error:
        problems = error.problems
        usable = ~np.isin(rows, list(problems)).any(axis=1)
        if not usable.any():
            raise
    probabilities = np.full(len(rows), np.nan)
    probabilities[usable] = _probabilities(model, asked.files, rows[usable], cropped)
    return probabilities, problems
