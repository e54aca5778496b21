"""Judging two persons by several photos of each."""

from itertools import product
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length

from .._classifiers.base import PairScorer, pair_scores
from .._classifiers.calibration.judge import Described
from .._classifiers.calibration.scale import Rated
from .._classifiers.matrix import up_to_scoring
from .._pairs.families import label_codes
from .._pairs.pairs import Pairs, is_encoded, join_faces, unpaired
from .._utils.arrays import paired_dot, unit_length
from .._utils.typing import Array
from .gallery import face_list

# A person's agreement is the mean cosine among their photos: 1 for one photo, or for its copies.
# Photos that agree less than this are more likely of several persons than informative.
_LEAST_AGREEMENT = 0.25
# Averaging takes out the noise of single photos, so the log-odds are divided by a power of each
# person's agreement. A mean face must also score higher, by this much for its disagreement. All
# three were fitted on RFIW's validation families.
_POWER_FOR_FACES, _POWER_FOR_SCORES, _HANDICAP = 0.43, 0.6, 0.85


def _means(values: Array, sizes: Array) -> Array:
    """Average runs of rows with these lengths."""
    sums = np.add.reduceat(values, np.cumsum(sizes) - sizes)
    return (sums.T / sizes).T


def _agreement(vectors: Array, sizes: Array) -> Array:
    agreement = np.square(_means(unit_length(vectors), sizes)).sum(axis=1)
    return np.where(sizes > 1, np.maximum(agreement, _LEAST_AGREEMENT), 1)


def _by_mean_faces(model: Any, faces: Pairs, sizes: Array, index: Array) -> tuple[Array, Array]:
    """Return the log-odds of the pairs of persons in ``index``, and each person's divisor."""
    own, places, allowance, _ = model.describe(faces)
    agreement = _agreement(own, sizes)
    persons = Described(
        _means(own, sizes) / np.sqrt(agreement)[:, None],
        _means(places, sizes),
        _means(allowance, sizes),
        _HANDICAP * (1 - agreement),
    )
    first, second = model.sides(persons)
    return model._log_odds(paired_dot(first, second, index)), agreement**_POWER_FOR_FACES


def _by_mean_scores(model: Any, faces: Pairs, sizes: Array, index: Array) -> tuple[Array, Array]:
    """Like ``_by_mean_faces``, for any pair classifier."""
    rows = np.split(np.arange(sizes.sum()), np.cumsum(sizes)[:-1])
    photos = [pair for a, b in index for pair in product(rows[a], rows[b])]
    means = _means(pair_scores(model, faces.with_index(photos)), sizes[index].prod(axis=1))
    if not isinstance(model, PairScorer):
        return means, np.ones(len(sizes))
    return means, _agreement(model.embed(faces), sizes) ** _POWER_FOR_SCORES


def score_persons(estimator: Any, first: Any, second: Any, *, cropped: bool = False) -> Array:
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
    sizes = np.array([len(faces) for faces in groups])
    model, faces = up_to_scoring(estimator, unpaired(join_faces(*groups), cropped=cropped))
    is_judged = isinstance(model, Rated) and model.look_alikes
    join = _by_mean_faces if is_judged else _by_mean_scores
    log_odds, divisors = join(model, faces, sizes, index)
    return log_odds / divisors[index].prod(axis=1)
