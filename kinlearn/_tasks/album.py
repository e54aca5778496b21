"""From a folder of photos to its persons, and who resembles whom."""

import unicodedata
import warnings
from collections.abc import Mapping
from itertools import count
from xml.etree.ElementTree import ParseError

import numpy as np
from scipy.special import log_expit
from sklearn.base import BaseEstimator

from .._faces.regions import region_names
from .._pairs.families import label_codes
from .._pairs.pairs import FacesLike, is_file, split_number
from .._scoring.scorer import PairScorer
from .._scoring.templates import Persons
from .._utils.typing import Array, PathLike
from .._utils.workers import beside_workers, showing_progress, using_workers
from ..datasets._base import first_few
from ..datasets._people import NOBODY, names_by_row, read_people, write_people
from .album_page import write_album_page
from .grouping import group_faces
from .persons import likeliest
from .scanning import Scan, Scanner, album_photos, photo_numbers

MAX_PERSONS = 4000
_CANDIDATE_PARENTS = 30


class Album:
    """An album's faces and persons, as :func:`read_album` returns them.

    Attributes
    ----------
    faces : list of str
        The name of each usable face, such as "photos/wedding.jpg#2".
    boxes : ndarray of shape (n_faces, 4)
        Each face's left, top, right and bottom, in the pixels of the upright photo.
    persons : ndarray of shape (n_faces,)
        Each face's person, numbered from the most photographed, or -1 if it is left out.
    names : list of str
        Each person's name: yours, or else one like "Person 7".
    log_odds : ndarray of shape (n_persons, n_persons)
        The log-odds that two persons are kin. Its diagonal has no meaning.
    left_out : dict
        Maps the name of each file or face that was left out to the reason.

    Examples
    --------
    >>> from skimage.data import astronaut, camera
    >>> from kinlearn import load_pretrained, read_album
    >>> read_album(load_pretrained(), [astronaut(), camera()]).names
    ['Person 1', 'Person 2']
    """

    def __init__(
        self,
        scan: Scan,
        photos: Array,
        named: Mapping[int, str],
        scorer: PairScorer,
        left_out: dict[str, str],
    ) -> None:
        self.faces = [face.name for face in scan.faces]
        self.boxes = np.array([face.box for face in scan.faces])
        self.persons = _persons(scan, photos, named)
        self.names = _names(self.persons, named)
        self.left_out = left_out
        for row in np.flatnonzero(self.persons < 0):
            past_limit = f"is not one of the {MAX_PERSONS:,} persons with the most photos"
            left_out[self.faces[row]] = "is marked as nobody" if row in named else past_limit
        kept = self.persons >= 0
        if not kept.any():
            raise ValueError("Every face in the album is marked as nobody.")
        rows = slice(None) if kept.all() else kept  # A slice copies no templates.
        persons = Persons(scan.templates[rows], self.persons[rows], photos[rows])
        self.log_odds = scorer._persons_log_odds(persons)
        self._photos, self._named, self._thumbnails = photos, named, scan.thumbnails
        self._calibration = scorer._calibration

    def parents(self, person: int | str) -> list[tuple[int, int, float]]:
        """Return the likeliest couples of parents of a person, given by number or by name.

        Each is ``(first, second, log_odds)``, best first: the log-odds that both are kin of the
        person and not of each other. Ages are not judged, so a couple may be other relatives.
        """
        if person not in (self.names if isinstance(person, str) else range(len(self.names))):
            raise ValueError(f"The album has no person {person!r}.")
        child = self.names.index(person) if isinstance(person, str) else person
        candidates = likeliest(self.log_odds.T, child, _CANDIDATE_PARENTS)
        first, second = candidates[np.array(np.triu_indices(len(candidates), 1))]
        terms = (
            self.log_odds[first, child],
            self.log_odds[second, child],
            -self.log_odds[first, second],
        )
        log_chance = np.minimum(log_expit(terms).sum(axis=0), -np.finfo(float).tiny)
        log_odds = log_chance - np.log(-np.expm1(log_chance))
        order = np.argsort(-log_odds, kind="stable")
        return list(zip(*(a[order].tolist() for a in (first, second, log_odds)), strict=True))

    def to_csv(self, path: PathLike) -> None:
        """Write each face with its person's name, for you to correct and to pass as ``names``."""
        names = (
            self.names[p] if p >= 0 else self._named.get(i, "") for i, p in enumerate(self.persons)
        )
        write_people(path, zip(self.faces, names, strict=True))

    def to_html(self, path: PathLike) -> None:
        """Write one page that works offline. It holds the faces, so treat it as you treat them."""
        write_album_page(self, path)

    def __repr__(self) -> str:
        return f"<Album: {len(self.names):,} persons in {len(self.faces):,} faces>"


def _persons(scan: Scan, photos: Array, named: Mapping[int, str]) -> Array:
    """Group the faces around those with names, and number the groups from the largest."""
    rows = np.array([i for i in range(len(photos)) if named.get(i) != NOBODY], dtype=np.intp)
    persons = np.full(len(photos), -1)
    if not len(rows):
        return persons
    is_named = np.isin(rows, list(named))
    labels = label_codes([_spelling(named[i]) if i in named else f"\n{i}" for i in rows.tolist()])
    if scan.identities is not None:
        labels = group_faces(scan.identities[rows], photos[rows], labels, is_named)
    sizes, has_name = np.bincount(labels), np.bincount(labels, is_named) > 0
    kept = np.sort(np.lexsort((-sizes, ~has_name))[:MAX_PERSONS])
    number = np.full(len(sizes), -1)
    number[kept[np.argsort(-sizes[kept], kind="stable")]] = np.arange(len(kept))
    persons[rows] = number[labels]
    return persons


def _spelling(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def _names(persons: Array, named: Mapping[int, str]) -> list[str]:
    given = {persons[row]: named[row] for row in sorted(named, reverse=True)}
    taken = set(map(_spelling, named.values()))
    free = (name for n in count(1) if _spelling(name := f"Person {n}") not in taken)
    return [given.get(person) or next(free) for person in range(persons.max() + 1)]


def _names_in_photos(scan: Scan, photos: Array) -> dict[int, str]:
    named, damaged = dict[int, str](), []
    for faces in np.split(np.arange(len(scan.rows)), np.flatnonzero(np.diff(scan.rows)) + 1):
        if is_file(photo := split_number(photos[scan.rows[faces[0]]])[0]):
            boxes = np.array([scan.faces[i].box for i in faces])
            try:
                found = region_names(photo, boxes, scan.sizes[faces[0]])
            except ParseError, OSError, ValueError, LookupError:
                damaged.append(photo)
            else:
                named |= {int(faces[i]): name for i, name in found.items()}
    if damaged:
        warnings.warn(f"The XMP of {first_few(damaged)} cannot be read, for names.", stacklevel=3)
    return named


def read_album(
    model: BaseEstimator,
    photos: FacesLike,
    *,
    names: PathLike | Mapping[str, str] | None = None,
    cropped: bool = False,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Album:
    """Find every face in some photos, group the faces into persons, and score them all as kin.

    Faces that are named in the photos' XMP keep those names. :doc:`/albums` is the guide.

    Parameters
    ----------
    model : fitted pair classifier or pipeline
        Faces are grouped by SFace. With a model that lacks it, only their names group them.
    photos : path, or list of images and folders
        The album, of up to 100,000 photos.
    names : path or dict, default=None
        A list with the columns ``face`` and ``name``, as ``to_csv`` writes it, or such a dict.
        Faces with one name are one person, and "-" leaves a face out. It outranks all else.
    cropped : bool, default=False
        Whether every image is a face crop already.
    n_jobs : int, default=None
        The number of joblib workers.
    progress : bool, default=False
        Show a bar while the work takes long.

    Returns
    -------
    Album
        The faces, the persons, and their scores.

    Examples
    --------
    >>> from skimage.data import astronaut, camera
    >>> from kinlearn import load_pretrained, read_album
    >>> photos = [astronaut(), camera(), astronaut()[:, ::-1]]
    >>> album = read_album(load_pretrained(), photos, names={"image 0": "Eileen"})
    >>> album.persons.tolist(), album.names
    ([0, 1, 0], ['Eileen', 'Person 1'])
    """
    given = (
        list(names.items()) if isinstance(names, Mapping) else read_people(names) if names else []
    )
    scanner, left_out = Scanner(model, cropped), dict[str, str]()
    listed = album_photos(photos, left_out)
    with showing_progress(progress), using_workers(n_jobs), beside_workers(n_jobs):
        scan = scanner.scan(listed, left_out, thumbnails=True)
    if scan is None:
        why = first_few([f"{name} {reason}" for name, reason in left_out.items()])
        what = "no face that can be judged" if len(listed) else "no photo"
        raise ValueError(f"The album holds {what}{': ' + why if why else ''}.")
    named = {**_names_in_photos(scan, listed), **names_by_row(given, [f.name for f in scan.faces])}
    return Album(scan, photo_numbers(listed)[scan.rows], named, scanner.model.scorer, left_out)
