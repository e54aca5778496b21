"""Judging two persons by several photos of each."""

from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length

from .._classifiers.base import PairScorer, pair_scores, unit_length
from .._classifiers.matrix import embed_faces, split_steps
from .._pairs.pairs import Pairs, is_encoded, join_faces
from .._utils.typing import Array
from .gallery import face_list

# Averaging takes out the noise of single photos, so the same mean says more. It is divided by the
# two persons' agreement to this power, which was fitted on RFIW's validation families.
_SHARPENING = 0.5
# Photos that agree less than this are more likely of several persons than informative.
_LEAST_AGREEMENT = 0.4


def sharpening(estimator: Any, pairs: Pairs, persons: list[Array]) -> Array:
    """Return each person's factor on the log-odds: 1 for one photo, or for its copies.

    A person's agreement is the mean cosine among their photos, which are rows of ``pairs.faces``.
    """
    if max(map(len, persons)) == 1 or not isinstance(split_steps(estimator)[1], PairScorer):
        return np.ones(len(persons))
    vectors = unit_length(embed_faces(estimator, pairs))
    agreement = [np.square(vectors[rows].mean(axis=0)).sum() for rows in persons]
    return np.maximum(agreement, _LEAST_AGREEMENT) ** -_SHARPENING


def score_persons(estimator: Any, first: Any, second: Any, *, cropped: bool = False) -> Array:
    """Score pairs of persons, each of whom is given by one or more photos.

    The log-odds of all pairs of their photos are averaged. The mean is then made surer by as much
    as each person's photos differ from each other, so that copies of one photo add nothing.

    Parameters
    ----------
    estimator : fitted pair classifier or pipeline
        It scores the pairs of photos.
    first, second : sequence of length n_pairs
        For each pair, the list of the older relative's faces, and that of the younger one's.
    cropped : bool, default=False
        Vouch that every image is a face crop.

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
    groups = [face_list(faces, "Each person") for faces in (*first, *second)]
    sizes = np.array([len(faces) for faces in groups])
    persons, n = np.split(np.arange(sizes.sum()), np.cumsum(sizes)[:-1]), len(first)
    grids = (
        np.stack(np.meshgrid(a, b), axis=-1) for a, b in zip(persons[:n], persons[n:], strict=True)
    )
    index = np.vstack([grid.reshape(-1, 2) for grid in grids])
    pairs, counts = Pairs(join_faces(*groups), index, cropped=cropped), sizes[:n] * sizes[n:]
    means = np.add.reduceat(pair_scores(estimator, pairs), np.cumsum(counts) - counts) / counts
    return means * sharpening(estimator, pairs, persons).reshape(2, n).prod(axis=0)
