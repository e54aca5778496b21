"""Judging a gallery search."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length

from .._pairs.families import label_codes
from .._pairs.pairs import FacesLike, face_list, unpaired
from .._scoring.parts import ModelParts
from .._scoring.templates import Persons
from .._utils.arrays import blocks, single_precision
from .._utils.typing import Array

_SCORES_AT_ONCE, _FACES_AT_ONCE = 2**22, 8192
# Up to this many scores are kept. A larger search is scored twice rather than stored.
_SCORES_KEPT = 2**26

# The scores of every probe with some of the gallery, and the families of those faces.
_Block = tuple[Array, Array]


def _scoring(
    estimator: BaseEstimator, photos: Array, probe: Array, gallery: Array, families: Array
) -> Callable[[], Iterable[_Block]]:
    """Return a function that goes through the gallery, with a probe's photos averaged."""
    model = ModelParts(estimator)
    ours = Persons(model.encode(unpaired(photos)), probe)
    step = int(np.clip(_SCORES_AT_ONCE // len(photos), 1, _FACES_AT_ONCE))

    def scored() -> Iterator[_Block]:
        for rows in blocks(len(gallery), step):
            with single_precision():
                theirs = model.encode(unpaired(gallery[rows]))
            yield ours.averaging @ model.scorer.compare(ours.templates, theirs), families[rows]

    if len(ours.sizes) * len(gallery) > _SCORES_KEPT:
        return scored
    kept = list(scored())
    return lambda: kept


def _relatives_places(scored: Callable[[], Iterable[_Block]], ours: Array) -> list[_Block]:
    """For each probe's relatives, best first, count the relatives and the strangers as good."""
    found: list[list[Array]] = [[] for _ in ours]
    for scores, theirs in scored():
        for parts, row, family in zip(found, scores, ours, strict=True):
            parts.append(-row[theirs == family])
    relatives = [np.sort(np.concatenate(parts)) for parts in found]
    strangers = [np.zeros(len(own), dtype=np.intp) for own in relatives]
    for scores, theirs in scored():
        for ahead, own, row, family in zip(strangers, relatives, scores, ours, strict=True):
            # A relative ranks behind every face that it ties with.
            ahead += np.searchsorted(np.sort(-row[theirs != family]), own, side="right")
    counts = (np.searchsorted(own, own, side="right") for own in relatives)
    return list(zip(counts, strangers, strict=True))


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
    places = _relatives_places(_scoring(estimator, probes, probe, gallery, theirs), family)
    first_hit = np.array([1 + strangers[0] for _, strangers in places])
    precision = [np.mean(relatives / (relatives + strangers)) for relatives, strangers in places]
    found = {f"rank_{k}": float(np.mean(first_hit <= k)) for k in ranks}
    return {**found, "map": float(np.mean(precision))}
