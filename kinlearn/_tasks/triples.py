"""Judging a child against both parents."""

from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length

from .._pairs.pairs import Pairs, face_list, join_faces
from .._scoring.parts import log_odds
from .._utils.typing import Array


def join_parents(father: Array, mother: Array) -> Array:
    """Average the log-odds. Adding them would count twice what one photograph gives away."""
    return (father + mother) / 2


def score_triples(
    estimator: Any, fathers: Any, mothers: Any, children: Any, *, cropped: bool = False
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
    father, mother, child = np.arange(3 * len(groups[0])).reshape(3, -1)
    index = np.column_stack([np.concatenate([father, mother]), np.tile(child, 2)])
    pairs = Pairs(join_faces(*groups), index, cropped=cropped)
    return join_parents(*log_odds(estimator, pairs).reshape(2, -1))
