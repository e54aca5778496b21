"""Searching every face of every photo."""

import os
from collections.abc import Iterator
from heapq import nlargest
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_scalar

from .._pairs.pairs import as_faces, is_encoded, is_file, split_number, unpaired
from .._scoring.parts import ModelParts
from .._utils.typing import Array
from .._utils.workers import beside_workers, using_workers
from ..preprocessing import FaceCropper, add_cropper
from .persons import score_persons

_FACES_AT_ONCE = 256


class Match(NamedTuple):
    name: str
    log_odds: float
    crop: Array


class AlbumSearch(NamedTuple):
    matches: list[Match]
    left_out: dict[str, str]
    n_faces: int
    probe_crops: Array


def _split_cropper(model: Any, cropped: bool) -> tuple[FaceCropper, Any]:
    """Return a model's cropper, or the one that it needs, and the model without it."""
    parts = ModelParts(add_cropper(model, keep_crops=cropped))
    croppers = [step for step in parts.entry_steps if isinstance(step, FaceCropper)]
    is_one = (
        len(croppers) == len(parts.entry_steps) and len({c._cropping().key for c in croppers}) == 1
    )
    if not is_one:
        raise ValueError(
            "Each face is cut out once, so all of the model's parts must share one cropper."
        )
    return croppers[0], parts.changed(
        lambda step, _: None if isinstance(step, FaceCropper) else step
    )


def search_album(
    model: Any,
    probe: Any,
    photos: Any,
    k: int = 10,
    *,
    cropped: bool = False,
    n_jobs: int | None = None,
) -> AlbumSearch:
    """Find a person's likeliest relatives among all the faces in some photos, in bounded memory.

    Parameters
    ----------
    model : fitted pair classifier or pipeline
        One without a :class:`~kinlearn.preprocessing.FaceCropper` gets one.
    probe : image or list of images
        One or more photos of the person. ``"photo.jpg#2"`` names one face of several.
    photos : list of images
        The album. A face that is one of the probe's own is passed over.
    k : int, default=10
        The number of faces to return.
    cropped : bool, default=False
        Whether every image is a face crop already.
    n_jobs : int, default=None
        The number of joblib workers.

    Returns
    -------
    namedtuple
        ``matches`` lists the best faces first, each with its ``name``, ``log_odds`` and ``crop``.
        ``left_out`` maps the name of each photo or face that could not be judged to the reason.
        ``n_faces`` counts the faces that were judged, and ``probe_crops`` holds the probe's.

    Examples
    --------
    >>> from skimage.data import astronaut, camera, coffee
    >>> from kinlearn import load_pretrained, search_album
    >>> found = search_album(load_pretrained(), [astronaut()], [coffee(), camera()])
    >>> [match.name for match in found.matches], list(found.left_out)
    (['image 1'], ['image 0'])
    """
    check_scalar(k, "k", Integral, min_val=1)
    cropper, rest = _split_cropper(model, cropped)
    sources = as_faces([probe] if is_encoded(probe) or getattr(probe, "ndim", 0) == 3 else probe)
    photos, left_out, n_faces = as_faces(photos), {}, 0
    with using_workers(n_jobs), beside_workers(n_jobs):
        probes = cropper.transform(unpaired(sources, cropped=cropped))
        parts = ModelParts(rest)
        ours = parts.encode(probes)

        def usable() -> Iterator[Any]:
            for face, cut in cropper._all_cuts(photos, cropped):
                if cut is None or face.fault:
                    left_out[face.name] = face.fault
                elif not any(_is_probe(face.name, cut.box, s, cropper, cropped) for s in sources):
                    yield face

        best: list[Match] = []
        faces = usable()
        while block := list(islice(faces, _FACES_AT_ONCE)):
            crops = unpaired(np.stack([face.crop for face in block]), cropped=True)
            scores = parts.compare(ours, parts.encode(crops)).mean(axis=0).tolist()
            found = (Match(face.name, s, face.crop) for face, s in zip(block, scores, strict=True))
            best = nlargest(k, [*best, *found], key=lambda match: match.log_odds)
            n_faces += len(block)
        if best and len(sources) > 1:
            best = _as_persons(rest, probes.faces, best)
    return AlbumSearch(best, left_out, n_faces, probes.faces)


def _as_persons(model: Any, probes: Array, matches: list[Match]) -> list[Match]:
    """Score the best faces again, against the probe's photos as one person."""
    seconds = [match.crop[None] for match in matches]
    scores = score_persons(model, [probes] * len(matches), seconds, cropped=True).tolist()
    again = (match._replace(log_odds=s) for match, s in zip(matches, scores, strict=True))
    return sorted(again, key=lambda match: -match.log_odds)


def _is_probe(
    name: str, box: tuple[int, ...], probe: Any, cropper: FaceCropper, cropped: bool
) -> bool:
    """Tell whether an album's face and a probe are one face of one file."""
    file, other = split_number(name)[0], split_number(probe)[0]
    if not (is_file(other) and os.path.exists(file) and os.path.samefile(file, other)):
        return False
    ours = np.reshape(box, (2, 2))
    centre = np.reshape(cropper._one_cut(probe, cropped).box, (2, 2)).mean(axis=0)
    return bool((ours[0] <= centre).all() and (centre <= ours[1]).all())
