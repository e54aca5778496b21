"""Searching an album for a person's relatives."""

from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from .._pairs.families import label_codes
from .._pairs.pairs import FacesLike, as_faces, is_encoded
from .._scoring.templates import Persons, Templates
from .._utils.arrays import all_pairs
from .._utils.parameters import check_count
from .._utils.typing import Array, Source
from .._utils.workers import beside_workers, using_workers
from .grouping import group_faces, identities
from .persons import likeliest
from .scanning import Face, Scan, Scanner, album_photos, photo_numbers


class Match(NamedTuple):
    name: str
    log_odds: float
    crop: Array
    box: tuple[int, ...]
    other_faces: list[Face]


class AlbumSearch(NamedTuple):
    matches: list[Match]
    left_out: dict[str, str]
    n_faces: int
    probe_crops: Array
    own_faces: list[Face]


def _is_probe(scanner: Scanner, scan: Scan, sources: Array, photo: Array) -> Array:
    """Tell which of an album's faces are the very ones that stand for the probe.

    ``photo`` numbers the photo of each source, and then that of each of the album's faces.
    """
    corners = np.array([face.box for face in scan.faces]).reshape(-1, 2, 2)
    centres, widths = corners.mean(axis=1), np.ptp(corners, axis=1).max(axis=1)
    found = np.zeros(len(corners), dtype=bool)
    for source, number in zip(sources, photo, strict=False):
        if (is_there := photo[len(sources) :] == number).any():
            box = np.reshape(scanner.cropper._one_cut(source, scanner.cropped).box, (2, 2))
            gaps = np.abs(centres - box.mean(axis=0)).max(axis=1) / widths
            nearest = np.where(is_there, gaps, np.inf).argmin()
            found[nearest] |= gaps[nearest] < 0.5
    return found


def _crop(scanner: Scanner, scan: Scan, photos: Array, row: int) -> Array:
    """Return a face's crop, and cut it out again if only its template was kept."""
    if row < len(scan.crops):
        return scan.crops[row]
    cuts = scanner.cropper._all_cuts(photos[[scan.rows[row]]], scanner.cropped)
    return next(cut.crop for _, cut in cuts if cut is not None and cut.box == scan.faces[row].box)


def search_album(
    model: BaseEstimator,
    probe: Source | FacesLike,
    photos: FacesLike,
    k: int = 10,
    *,
    cropped: bool = False,
    n_jobs: int | None = None,
) -> AlbumSearch:
    """Find a person's likeliest relatives among the persons in some photos.

    The faces are grouped into persons as by :func:`read_album`, and each person, the probe too, is
    scored on all of their photos. Without SFace, a model treats each face as a person.

    Parameters
    ----------
    model : fitted pair classifier or pipeline
        One without a :class:`~kinlearn.preprocessing.FaceCropper` gets one.
    probe : image or list of images
        One or more photos of the person. ``"photo.jpg#2"`` names one face of several.
    photos : path, or list of images and folders
        The album, of up to 100,000 photos.
    k : int, default=10
        The number of persons to return.
    cropped : bool, default=False
        Whether every image is a face crop already.
    n_jobs : int, default=None
        The number of joblib workers.

    Returns
    -------
    namedtuple
        ``matches`` lists the likeliest persons first. Each has its ``log_odds``; the ``name``,
        ``crop`` and ``box`` of its best face; and its ``other_faces``, with a name and a box each.
        ``own_faces`` lists the probe's own faces in the album in the same way.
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
    check_count("k", k)
    scanner, left_out = Scanner(model, cropped), dict[str, str]()
    sources = as_faces([probe] if is_encoded(probe) or getattr(probe, "ndim", 0) == 3 else probe)
    listed, n_probes = album_photos(photos, left_out), len(sources)
    with using_workers(n_jobs), beside_workers(n_jobs):
        crops = scanner.crop(sources)
        ours = scanner.model.encode(crops)
        if (scan := scanner.scan(listed, left_out, thumbnails=False)) is None:
            return AlbumSearch([], left_out, 0, crops.faces, [])

    # The probe's faces come first, as the person 0.
    photo = photo_numbers([*sources, *listed])[np.append(range(n_probes), n_probes + scan.rows)]
    is_probe = _is_probe(scanner, scan, sources, photo)
    is_known = np.append(np.ones(n_probes, dtype=bool), is_probe)
    labels = label_codes(np.where(is_known, 0, np.arange(len(photo))))
    if scanner.network is not None and scan.identities is not None:
        vectors = np.vstack([identities(scanner.network, crops, ours), scan.identities])
        labels = group_faces(vectors, photo, labels, is_known)
    person = labels[n_probes:]
    is_scored = np.append(is_known[:n_probes], ~is_probe)
    templates = Templates.concatenate([ours, scan.templates])[is_scored]
    persons = Persons(templates, labels[is_scored], photo[is_scored])
    scores = scanner.model.scorer._persons_log_odds(persons, all_pairs(1, len(persons.sizes)))[None]

    matches = []
    for number in likeliest(scores, 0, k):
        rows = np.flatnonzero(person == number)
        likeness = scanner.model.compare(ours, scan.templates[rows]).mean(axis=0)
        best, *others = (scan.faces[row] for row in rows[np.argsort(-likeness, kind="stable")])
        crop = _crop(scanner, scan, listed, int(rows[likeness.argmax()]))
        matches.append(Match(best.name, float(scores[0, number]), crop, best.box, others))
    own = [scan.faces[row] for row in np.flatnonzero(person == 0)]
    return AlbumSearch(matches, left_out, int(np.count_nonzero(~is_probe)), crops.faces, own)
