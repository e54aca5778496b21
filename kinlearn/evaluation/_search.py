"""Judging a gallery search."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length

from .._classifiers.matrix import scorer_for
from .._pairs.families import label_codes
from .._tasks.gallery import face_list


def evaluate_search(
    estimator: Any,
    probes: Any,
    gallery: Any,
    probe_families: Any,
    gallery_families: Any,
    *,
    ranks: Sequence[int] = (1, 5, 10),
) -> dict[str, float]:
    """Measure how well a fitted model finds each probe's family in a gallery.

    Parameters
    ----------
    estimator : fitted pair classifier or pipeline
        It should have been trained on other families.
    probes, gallery : array-like of shape (n_faces, ...)
        Single faces.
    probe_families, gallery_families : array-like of shape (n_faces,)
        Their families. Every probe needs a relative in the gallery.
    ranks : sequence of int, default=(1, 5, 10)
        The ranks to report.

    Returns
    -------
    dict
        "rank_k", the share of probes with a relative in the first k; and "map", the mean
        average precision.

    Examples
    --------
    >>> from kinlearn import make_verifier
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.evaluation import evaluate_search
    >>> data, new = make_kin_faces(50), make_kin_faces(10, random_state=1).X
    >>> model = make_verifier("ssml-hog").fit(data.X, data.y)
    >>> evaluate_search(model, new.faces[::2], new.faces[1::2], range(10), range(10))["rank_10"]
    1.0
    """
    probes, gallery = face_list(probes, "probes"), face_list(gallery, "gallery")
    check_consistent_length(probes, probe_families)
    check_consistent_length(gallery, gallery_families)
    codes = label_codes(np.concatenate([np.asarray(probe_families), np.asarray(gallery_families)]))
    ours, theirs = codes[: len(probes)], codes[len(probes) :]
    if len(alone := np.flatnonzero(~np.isin(ours, theirs))):
        raise ValueError(f"{len(alone)} probes have no relative in the gallery, first {alone[0]}.")
    first_hit, precision = [], []
    step = max(1, 2**23 // len(gallery))
    for start in range(0, len(probes), step):
        scores = scorer_for(estimator, probes[start : start + step])(gallery)
        for row, family in zip(scores, ours[start : start + step], strict=True):
            # A relative ranks behind every face that it ties with.
            relatives = np.sort(-row[theirs == family])
            place = np.searchsorted(np.sort(-row), relatives, side="right")
            first_hit.append(1 + np.count_nonzero(-row[theirs != family] <= relatives[0]))
            precision.append(np.mean(np.searchsorted(relatives, relatives, side="right") / place))
    found = {f"rank_{k}": float(np.mean(np.array(first_hit) <= k)) for k in ranks}
    return {**found, "map": float(np.mean(precision))}
