"""Judging two persons by several photos of each."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length

from .._pairs.families import label_codes
from .._pairs.pairs import FacesLike, face_list, is_encoded, join_faces, unpaired
from .._scoring.parts import ModelParts
from .._scoring.scorer import PairScorer
from .._scoring.templates import Persons
from .._utils.arrays import all_pairs, blocks
from .._utils.typing import Array

# Pairs from one photo hardly move two persons' score if they are a smaller share of their pairs.
_NEGLIGIBLE_SHARE = 0.02
_PERSON_PAIRS_AT_ONCE = 20_000


def score_persons(
    estimator: BaseEstimator,
    first: Sequence[FacesLike],
    second: Sequence[FacesLike],
    *,
    cropped: bool = False,
) -> Array:
    """Score pairs of persons, each of whom is given by one or more photos.

    Each person's photos are averaged. The result is made surer by as much as those photos differ
    from each other, so that copies of one photo add nothing.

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


def _sharing(persons: Persons, photos: Array) -> Array:
    """Return the pairs of persons of whose pairs of faces some, but not all, share a photo."""
    appearances = sparse.csr_array((np.ones(len(photos)), (persons.labels, photos)))
    shared = (appearances @ appearances.T).tocoo()
    share = shared.data / persons.sizes[shared.row] / persons.sizes[shared.col]
    matters = (shared.row != shared.col) & (share >= _NEGLIGIBLE_SHARE) & (share < 1)
    return np.column_stack([shared.row, shared.col])[matters]


def across_photos(
    scorer: PairScorer, persons: Persons, photos: Array, *, only_first: bool = False
) -> Array:
    """Score all persons against all, or only the first of them, by their different photos.

    Two faces of one photo share its light, so such pairs count only where there are no others.
    """
    n_persons, sharing = len(persons.sizes), _sharing(persons, photos)
    shift = np.zeros((1 if only_first else n_persons, n_persons))
    sharing = sharing[sharing[:, 0] < len(shift)]
    for rows in blocks(len(sharing), _PERSON_PAIRS_AT_ONCE):
        pairs, row = persons.face_pairs(sharing[rows])
        scores = scorer.compare(persons.templates, persons.templates, pairs)
        is_apart = photos[pairs[:, 0]] != photos[pairs[:, 1]]
        apart, mean = (
            np.bincount(row, w * scores) / np.bincount(row, w) for w in (is_apart, row >= 0)
        )
        shift[sharing[rows, 0], sharing[rows, 1]] = apart - mean
    if only_first:
        return scorer._persons_log_odds(persons, all_pairs(1, n_persons), shift[0])[None]
    return scorer._persons_log_odds(persons, shift=shift)


def likeliest(log_odds: Array, person: int, count: int) -> Array:
    """Return the other persons who score highest in this person's row."""
    order = np.argsort(-log_odds[person], kind="stable")
    return order[order != person][:count]
