"""Judging a gallery search."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length

from .._pairs.families import label_codes
from .._pairs.pairs import FacesLike, face_list, unpaired
from .._tasks.gallery import scores_by_probe
from .._utils.typing import Array


def _places(scores: Array, is_relative: Array) -> list[Array]:
    """For each relative, best first, count the relatives and the strangers who score as high."""
    relatives, strangers = np.sort(-scores[is_relative]), np.sort(-scores[~is_relative])
    return [np.searchsorted(others, relatives, side="right") for others in (relatives, strangers)]


def evaluate_search(
    estimator: BaseEstimator,
    probes: FacesLike,
    gallery: FacesLike,
    probe_families: ArrayLike,
    gallery_families: ArrayLike,
    *,
    probe_persons: ArrayLike | None = None,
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
    probe_persons : array-like of shape (n_faces,), default=None
        Faces with the same label are one probe, whose scores are averaged, as in RFIW's third
        track. None makes each face a probe.
    ranks : sequence of int, default=(1, 5, 10)
        The ranks to report. :class:`CmcDisplay` plots them.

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
    check_consistent_length(probes, probe_families, probe_persons)
    check_consistent_length(gallery, gallery_families)
    codes = label_codes(np.concatenate([np.asarray(probe_families), np.asarray(gallery_families)]))
    ours, theirs = codes[: len(probes)], codes[len(probes) :]
    if len(alone := np.flatnonzero(~np.isin(ours, theirs))):
        raise ValueError(f"{len(alone)} probes have no relative in the gallery, first {alone[0]}.")
    probe = np.arange(len(probes)) if probe_persons is None else label_codes(probe_persons)
    family = ours[np.unique(probe, return_index=True)[1]]
    if len(mixed := np.flatnonzero(family[probe] != ours)):
        raise ValueError(f"Probe face {mixed[0]} has another family than its person's first face.")
    scores = scores_by_probe(estimator, unpaired(probes), probe, unpaired(gallery))
    places = [_places(row, theirs == own) for row, own in zip(scores, family, strict=True)]
    first_hit = np.array([1 + strangers[0] for _, strangers in places])
    precision = [np.mean(relatives / (relatives + strangers)) for relatives, strangers in places]
    found = {f"rank_{k}": float(np.mean(first_hit <= k)) for k in ranks}
    return {**found, "map": float(np.mean(precision))}
