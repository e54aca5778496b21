"""Ranking a gallery of faces."""

from collections.abc import Iterator

import numpy as np
from sklearn.base import BaseEstimator

from .._pairs.pairs import FacesLike, Pairs, face_list, join_faces, unpaired
from .._scoring.parts import ModelParts, log_odds
from .._scoring.templates import Persons
from .._utils.arrays import blocks, single_precision
from .._utils.parameters import check_count
from .._utils.typing import Array

_SCORES_AT_ONCE = 2**19
_PROBES_AT_ONCE = 512
_FACES_AT_ONCE = 8192
_SCORES_KEPT = 2**24


def _best(model: ModelParts, probes: Array, gallery: Array, k: int, cropped: bool) -> Array:
    n, ours = len(probes), model.encode(unpaired(probes, cropped=cropped))
    best, found = np.full((n, k), -np.inf), np.zeros((n, k), dtype=np.intp)
    step = min(_SCORES_AT_ONCE // n, _FACES_AT_ONCE)
    for start in range(0, len(gallery), step):
        with single_precision():
            theirs = model.encode(unpaired(gallery[start : start + step], cropped=cropped))
        scores = model.scorer.compare(ours, theirs)
        bar = best[:, -1]
        if start < k <= scores.shape[1]:
            bar = np.partition(scores, -k)[:, -k]
        # After the first blocks few probes see a score above the bar, so merging costs little.
        bar = bar.astype(scores.dtype)
        rows = np.flatnonzero(scores.max(axis=1) >= bar)
        above = scores[rows] >= bar[rows, None]
        place, face = np.divmod(np.flatnonzero(above), scores.shape[1])
        values = np.concatenate([best[rows].ravel(), scores[rows[place], face]])
        owner = np.concatenate([np.arange(len(rows)).repeat(k), place])
        order = np.lexsort((-values, owner))
        keep = order[np.searchsorted(owner[order], np.arange(len(rows)))[:, None] + np.arange(k)]
        best[rows], found[rows] = values[keep], np.append(found[rows], start + face)[keep]
    return found


def _ranked(
    estimator: BaseEstimator, probes: Array, gallery: Array, k: int, cropped: bool
) -> tuple[Array, Array]:
    """Search quickly, then score what was found as ``decision_function`` does."""
    found = np.sort(_best(ModelParts(estimator), probes, gallery, k, cropped))
    used, scores = np.unique(found), np.empty(found.shape)
    for rows in blocks(len(used), _FACES_AT_ONCE):
        part = used[rows]
        here = (part[0] <= found) & (found <= part[-1])
        index = np.column_stack([here.nonzero()[0], len(probes) + part.searchsorted(found[here])])
        scores[here] = log_odds(
            estimator, Pairs(join_faces(probes, gallery[part]), index, cropped=cropped)
        )
    order = np.argsort(-scores, kind="stable")
    return np.take_along_axis(found, order, 1), np.take_along_axis(scores, order, 1)


def scores_by_probe(
    estimator: BaseEstimator, photos: Pairs, probe: Array, gallery: Pairs
) -> Iterator[Array]:
    """Yield each probe's similarities to the whole gallery, as the mean over its photos."""
    model = ModelParts(estimator)
    ours = Persons(model.encode(photos), probe)
    with single_precision():
        parts = [model.encode(gallery[rows]) for rows in blocks(len(gallery), _FACES_AT_ONCE)]
    for probes in blocks(len(ours.sizes), _SCORES_KEPT // len(gallery)):
        is_theirs = (probes.start <= probe) & (probe < probes.stop)
        averaging, faces = ours.averaging[probes][:, is_theirs], ours.templates[is_theirs]
        yield from np.hstack([averaging @ model.scorer.compare(faces, part) for part in parts])


def rank_gallery(
    estimator: BaseEstimator,
    probes: FacesLike,
    gallery: FacesLike,
    k: int = 10,
    *,
    cropped: bool = False,
) -> tuple[Array, Array]:
    """Find each probe's likeliest relatives in a gallery, in bounded memory.

    Parameters
    ----------
    estimator : fitted pair classifier or pipeline
        It sees each probe as the first face of a pair.
    probes, gallery : array-like of shape (n_faces, ...)
        Single faces, in the form that the estimator was fitted on.
    k : int, default=10
        The number of faces to return, capped at the size of the gallery.
    cropped : bool, default=False
        Whether every image is a face crop already.

    Returns
    -------
    index : ndarray of shape (n_probes, k)
        Rows of ``gallery``, best first.
    scores : ndarray of shape (n_probes, k)
        Their decision function.

    Examples
    --------
    >>> from kinlearn import make_verifier, rank_gallery
    >>> from kinlearn.datasets import make_kin_faces
    >>> data = make_kin_faces(50)
    >>> model = make_verifier("ssml-hog").fit(data.X, data.y)
    >>> faces = make_kin_faces(10, random_state=1).X.faces
    >>> rank_gallery(model, faces[0::2], faces[1::2], k=3)[0].shape
    (10, 3)
    """
    probes, gallery = face_list(probes, "probes"), face_list(gallery, "gallery")
    k = min(check_count("k", k), len(gallery))
    parts = [
        _ranked(estimator, probes[rows], gallery, k, cropped)
        for rows in blocks(len(probes), _PROBES_AT_ONCE)
    ]
    return np.vstack([index for index, _ in parts]), np.vstack([scores for _, scores in parts])
