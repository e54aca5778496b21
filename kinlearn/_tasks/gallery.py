"""Ranking a gallery of faces."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._classifiers.base import pair_scores
from .._classifiers.matrix import scorer_for
from .._pairs.pairs import Pairs, as_faces, join_faces
from .._utils.arrays import blocks
from .._utils.typing import Array

_SCORES_AT_ONCE = 2**19
_PROBES_AT_ONCE = 512
_FACES_AT_ONCE = 8192


def face_list(faces: Any, name: str) -> Array:
    array = as_faces(faces)
    if array.ndim == 0 or len(array) == 0 or (array.ndim == 1 and array.dtype != object):
        raise ValueError(f"{name} must be a list of one or more faces, not of shape {array.shape}.")
    return array


def _best(estimator: Any, probes: Array, gallery: Array, k: int) -> Array:
    n, score = len(probes), scorer_for(estimator, probes)
    best, found = np.full((n, k), -np.inf), np.zeros((n, k), dtype=np.intp)
    step = min(_SCORES_AT_ONCE // n, _FACES_AT_ONCE)
    for start in range(0, len(gallery), step):
        scores = score(gallery[start : start + step])
        bar = best[:, -1]
        if start < k <= scores.shape[1]:
            bar = np.partition(scores, -k)[:, -k]
        # After the first blocks few probes see a score above the bar, so merging costs little.
        bar = bar.astype(scores.dtype)
        rows = np.flatnonzero(scores.max(axis=1) >= bar)
        place, face = np.divmod(np.flatnonzero(scores[rows] >= bar[rows, None]), scores.shape[1])
        values = np.concatenate([best[rows].ravel(), scores[rows[place], face]])
        owner = np.concatenate([np.arange(len(rows)).repeat(k), place])
        order = np.lexsort((-values, owner))
        keep = order[np.searchsorted(owner[order], np.arange(len(rows)))[:, None] + np.arange(k)]
        best[rows], found[rows] = values[keep], np.append(found[rows], start + face)[keep]
    return found


def _ranked(estimator: Any, probes: Array, gallery: Array, k: int) -> tuple[Array, Array]:
    """Search quickly, then score what was found as ``decision_function`` does."""
    found = np.sort(_best(estimator, probes, gallery, k))
    used, scores = np.unique(found), np.empty(found.shape)
    for rows in blocks(len(used), _FACES_AT_ONCE):
        part = used[rows]
        here = (part[0] <= found) & (found <= part[-1])
        index = np.column_stack([here.nonzero()[0], len(probes) + part.searchsorted(found[here])])
        scores[here] = pair_scores(estimator, Pairs(join_faces(probes, gallery[part]), index))
    order = np.argsort(-scores, kind="stable")
    return np.take_along_axis(found, order, 1), np.take_along_axis(scores, order, 1)


def rank_gallery(estimator: Any, probes: Any, gallery: Any, k: int = 10) -> tuple[Array, Array]:
    """Find each probe's likeliest relatives in a gallery, in bounded memory.

    Parameters
    ----------
    estimator : fitted pair classifier or pipeline
        It sees each probe as the first face of a pair.
    probes, gallery : array-like of shape (n_faces, ...)
        Single faces, in the form that the estimator was fitted on.
    k : int, default=10
        The number of faces to return, capped at the size of the gallery.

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
    k = min(check_scalar(k, "k", Integral, min_val=1), len(gallery))
    parts = [
        _ranked(estimator, probes[rows], gallery, k)
        for rows in blocks(len(probes), _PROBES_AT_ONCE)
    ]
    return np.vstack([index for index, _ in parts]), np.vstack([scores for _, scores in parts])
