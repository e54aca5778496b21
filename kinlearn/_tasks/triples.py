"""Judging a child against both parents."""

import numpy as np
from scipy.special import stdtrit
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length

from .._pairs.pairs import FacesLike, Pairs, face_list, join_faces, pairs_of_triples
from .._scoring.parts import ModelParts, log_odds
from .._utils.typing import Array

# Two parents tell more than one, but less than twice as much, since they share their ancestry and
# often a photograph. The factor was fitted on RFIW's validation triples.
_BOTH_PARENTS = 1.5
_SURENESS = 0.975


def triple_log_odds(model: BaseEstimator, father: Array, mother: Array) -> Array:
    """Join the log-odds of a child's two pairs, within the model's own limit."""
    calibration = ModelParts(model).scorer._calibration
    mean = calibration.similarity(join_parents(father, mother))
    return calibration.log_odds(mean, 1 / _BOTH_PARENTS)


def closer_parent(father: Array, mother: Array) -> int | None:
    """Return 0 if the child resembles the father more, 1 if the mother, or None if it is unclear.

    Each array holds the scores of one parent's photos, as rows, against the child's. The gap must
    stand out from how much it varies with the photo of each of the three.
    """
    by_photo = father.mean(axis=1), mother.mean(axis=1), father.mean(axis=0) - mother.mean(axis=0)
    distinct = [np.unique(scores.round(4)) for scores in by_photo]  # Copies of a photo count once.
    if min(map(len, distinct)) < 2:
        return None
    variances = np.array([scores.var(ddof=1) / len(scores) for scores in distinct])
    freedom = variances.sum() ** 2 / np.sum(variances**2 / [len(scores) - 1 for scores in distinct])
    gap = father.mean() - mother.mean()
    return int(gap < 0) if abs(gap) > stdtrit(freedom, _SURENESS) * variances.sum() ** 0.5 else None


def join_parents(father: Array, mother: Array) -> Array:
    """Average the log-odds, which ranks and decides triples as ``triple_log_odds`` does."""
    return (father + mother) / 2


def score_triples(
    estimator: BaseEstimator,
    fathers: FacesLike,
    mothers: FacesLike,
    children: FacesLike,
    *,
    cropped: bool = False,
    calibrated: bool = False,
) -> Array:
    """Score each child against its supposed father and mother together.

    Parameters
    ----------
    estimator : fitted pair classifier or pipeline
        It scores the two pairs of each triple.
    fathers, mothers, children : array-like of shape (n_triples, ...)
        Single faces, in the form that the estimator was fitted on.
    cropped : bool, default=False
        Whether every image is a face crop already.
    calibrated : bool, default=False
        Return the log-odds of the triple, as the command does. They are 1.5 times the mean, since
        two parents tell more than one.

    Returns
    -------
    ndarray of shape (n_triples,)
        The mean of the two pairs' decision functions. Above 0 means kin.

    Examples
    --------
    >>> from kinlearn import CosineClassifier, score_triples
    >>> X = [[[1, 0], [2, 0.1]], [[0, 1], [0.1, 3]], [[1, 0], [0.1, 3]], [[0, 1], [2, 0.1]]]
    >>> model = CosineClassifier().fit(X, [1, 1, 0, 0])
    >>> score_triples(model, [[1, 0]], [[1, 1]], [[2, 1]]) > 0
    array([ True])
    """
    groups = [
        face_list(faces, name)
        for name, faces in (("fathers", fathers), ("mothers", mothers), ("children", children))
    ]
    check_consistent_length(*groups)
    index = pairs_of_triples(np.arange(3 * len(groups[0])).reshape(3, -1).T)
    pairs = Pairs(join_faces(*groups), index, cropped=cropped)
    both = log_odds(estimator, pairs).reshape(2, -1)
    return triple_log_odds(estimator, *both) if calibrated else join_parents(*both)
