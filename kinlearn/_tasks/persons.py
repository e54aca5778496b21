"""Judging two persons by several photos of each."""

from collections.abc import Sequence

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length

from .._pairs.families import label_codes
from .._pairs.pairs import FacesLike, face_list, is_encoded, join_faces, unpaired
from .._scoring.parts import ModelParts
from .._scoring.templates import Persons
from .._utils.typing import Array


def score_persons(
    estimator: BaseEstimator,
    first: Sequence[FacesLike],
    second: Sequence[FacesLike],
    *,
    cropped: bool = False,
) -> Array:
    """Score pairs of persons, each of whom is given by one or more photos.

    Each person's photos are averaged. The result is made surer by as much as those photos differ
    from each other, so that copies of one photo add nothing. With ``look_alikes``, two faces of one
    photo count only where the persons have no other pair.

    Parameters
    ----------
    estimator : fitted pair classifier or pipeline
        It scores the pairs of photos.
    first, second : sequence of length n_pairs
        For each pair, the list of the older relative's faces, and that of the younger one's.
    cropped : bool, default=False
        Whether every image is a face crop already.

    Returns
    -------
    ndarray of shape (n_pairs,)
        The log-odds of kinship.

    Examples
    --------
    >>> from kinlearn import CosineClassifier, score_persons
    >>> X = [[[1, 0], [2, 0.1]], [[0, 1], [0.1, 3]], [[1, 0], [0.1, 3]], [[0, 1], [2, 0.1]]]
    >>> model = CosineClassifier().fit(X, [1, 1, 0, 0])
    >>> mothers_photos, sons_photos = [[1, 0], [1, 0.3]], [[2, 0.1], [3, 1], [1, 0]]
    >>> score_persons(model, [mothers_photos], [sons_photos]) > 0
    array([ True])
    """
    check_consistent_length(range(len(first)), range(len(second)))
    if not len(first) or any(map(is_encoded, (*first, *second))):
        raise ValueError(
            "first and second must each hold a list of faces for every pair, as in "
            "score_persons(model, [mothers_photos], [sons_photos])."
        )
    # A list that is given for several pairs is worked on once.
    persons = [*first, *second]
    groups = [face_list(faces, "Each person") for faces in {id(p): p for p in persons}.values()]
    index = label_codes([*map(id, persons)]).reshape(2, -1).T
    labels = np.arange(len(groups)).repeat([len(faces) for faces in groups])
    model = ModelParts(estimator)
    templates = model.encode(unpaired(join_faces(*groups), cropped=cropped))
    return model.scorer._persons_log_odds(Persons(templates, labels), index)


def likeliest(log_odds: Array, person: int, count: int) -> Array:
    """Return the other persons who score highest in this person's row."""
    order = np.argsort(-log_odds[person], kind="stable")
    return order[order != person][:count]
