"""From photos to aligned face crops."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._faces.albums import AlbumFace, album_faces
from .._faces.cropping import CropOptions, Cropping, Cut
from .._faces.decoding import FaceError
from .._faces.face_map import map_faces
from .._faces.framing import FRAMINGS, MAX_SIZE, Framing, framing_for
from .._names import DETECTORS
from .._networks.files import NetworkFile, pinned_network
from .._pairs.pairs import (
    FacesLike,
    Pairs,
    PairsLike,
    as_faces,
    is_file,
    known_crops,
    object_array,
    split_number,
)
from .._pairs.steps import ImageTransformer
from .._scoring.parts import ModelParts
from .._utils.parameters import check_count, check_option
from .._utils.typing import Array, Source

# So many images pay for starting processes. The cascade holds the GIL, and YuNet partly does.
_PROCESSES_ABOVE = {"cascade": 1, "yunet": 1500}


@contextmanager
def _naming(photo: Source) -> Iterator[None]:
    try:
        yield
    except FaceError as error:
        raise ValueError(f"{photo if is_file(photo) else 'The image'} {error}.") from None


class FaceCropper(ImageTransformer):
    """Cut the face out of each image, upright and in one framing.

    Crops, portraits and whole photos are aligned by the same landmarks. An image with no face, or
    with several of similar size, is an error that names it; ``"photo.jpg#2"`` then means the
    second face from the left. A crop from a loader, or in ``Pairs(cropped=True)``, is
    never refused: without landmarks it is only resized.

    Parameters
    ----------
    size : int, default=None
        The side of the crops, from 8 to 1024 pixels. None means the framing's usual side.
    framing : {"kinfacew", "arcface"}, default="kinfacew"
        Where the landmarks go: as in KinFaceW, usually at 64 pixels, or as face recognition
        networks want them, usually at 112. :func:`add_cropper` chooses what a model needs.
    detector : {"yunet", "cascade"}, default="yunet"
        YuNet finds faces of any size and turn, and is downloaded on first use (0.1 MB). The
        cascade needs no download, but is slow and finds only upright, frontal faces.
    eyes : dict, default=None
        Maps a photo's path to ``(x, y, x, y)``: the eye on the left, then the one on the
        right, in pixels of the photo as a viewer shows it. Other photos go to the detector.
        A model file leaves this out.
    keep_crops : bool, default=False
        Only resize images that look like face crops already, without looking for a face.
    refuse_poor : bool, default=False
        Let ``transform`` refuse a face that is too small, dark or blurred to judge, unless it is
        given as a crop. ``fit_transform``, and so the fitting of a pipeline, refuses none for that.
    n_jobs : int, default=None
        The number of joblib workers.

    Examples
    --------
    >>> from skimage.data import astronaut
    >>> from kinlearn.preprocessing import FaceCropper
    >>> FaceCropper().transform([astronaut()]).shape
    (1, 64, 64, 3)
    >>> FaceCropper(framing="arcface").transform([astronaut()]).shape
    (1, 112, 112, 3)
    """

    role = "crop"
    _local = (("eyes", None),)
    # The detector that a model file held. Otherwise it is fetched when a face needs it.
    _network: NetworkFile | None = None

    def __init__(
        self,
        size: int | None = None,
        *,
        framing: str = "kinfacew",
        detector: str = "yunet",
        eyes: Mapping[Any, Any] | None = None,
        keep_crops: bool = False,
        refuse_poor: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.size = size
        self.framing = framing
        self.detector = detector
        self.eyes = eyes
        self.keep_crops = keep_crops
        self.refuse_poor = refuse_poor
        self.n_jobs = n_jobs

    def find_eyes(self, photo: Source) -> Array:
        """Return ``(x, y, x, y)`` for every face in one photo, largest face first."""
        cropping = self._cropping()
        with _naming(photo):
            faces = cropping.find(cropping.open(as_faces([photo])[0]), every=True)
        return np.array([face.landmarks[:2] for face in faces], complex).view(float).reshape(-1, 4)

    def crop(self, photo: Source, eyes: ArrayLike) -> Array:
        """Return the face of one photo whose eyes are at ``(x, y, x, y)``."""
        with _naming(photo):
            options = CropOptions(tuple(np.ravel(eyes)))
            return self._cropping().one_face(as_faces([photo])[0], options).crop

    def all_faces(self, photos: FacesLike, *, cropped: bool = False) -> Iterator[AlbumFace]:
        """Yield every face of some photos, from left to right.

        Each has the row of its ``photo``, a ``name`` such as "wedding.jpg#2", its ``crop``, and a
        ``fault`` that is empty if it can be judged. A photo without a face is yielded once, with
        no crop. ``cropped`` says that each image is one face crop.
        """
        return (face for face, _ in self._all_cuts(photos, cropped))

    def _all_cuts(self, photos: FacesLike, cropped: bool) -> Iterator[tuple[AlbumFace, Cut | None]]:
        options = CropOptions(is_crop=cropped, refuse_poor=self.refuse_poor and not cropped)
        return album_faces(self._cropping(), as_faces(photos), options, self.n_jobs)

    def _one_cut(self, name: Source, cropped: bool) -> Cut:
        """Return the face that ``transform`` takes, with its place in the photo."""
        photo, number = split_number(name)
        return self._cropping().one_face(
            photo, CropOptions(self._eyes_of([name])[0], number, cropped)
        )

    def _eyes_of(self, faces: Iterable[Source]) -> list[tuple[float, ...] | None]:
        known = {os.path.abspath(p): tuple(np.ravel(e)) for p, e in (self.eyes or {}).items()}
        return [known.get(os.path.abspath(f)) if known and is_file(f) else None for f in faces]

    def fit_transform(self, X: PairsLike, y: ArrayLike | None = None) -> Any:
        """Like ``transform``, but no face is refused for its quality."""
        return copy(self).set_params(refuse_poor=False).transform(X)

    def _cropping(self) -> Cropping:
        check_option("framing", self.framing, FRAMINGS)
        check_option("detector", self.detector, DETECTORS)
        size = FRAMINGS[self.framing].size if self.size is None else self.size
        check_count("size", size, least=8, most=MAX_SIZE)
        return Cropping(Framing(size, self.framing), self.detector, self.keep_crops, self._network)

    def _transform_pairs(self, pairs: Pairs) -> Pairs:
        photos, numbers = pairs, [None] * len(pairs.faces)
        if pairs.faces.dtype == object:
            sources, numbers = map(list, zip(*map(split_number, pairs.faces), strict=True))
            photos = pairs.with_faces(object_array(sources))
        cropping, eyes = self._cropping(), self._eyes_of(pairs.faces)
        cuts = map_faces(
            photos,
            cropping,
            key=cropping.key,
            arguments=[
                CropOptions(given, number, is_crop, self.refuse_poor and not is_crop)
                for given, number, is_crop in zip(eyes, numbers, known_crops(pairs), strict=True)
            ],
            n_jobs=self.n_jobs,
            size=1,
            processes_above=_PROCESSES_ABOVE[self.detector],
        )
        return pairs._changed(
            {"origin": cuts["origin"], **pairs._extras}, faces=cuts["crop"], cropped=True
        )

    def _stored_attributes(self) -> dict[str, Any]:
        if self.detector != "yunet":
            return {}
        return {"_network": self._network or pinned_network("yunet")}


def add_cropper(model: BaseEstimator, **options: Any) -> BaseEstimator:
    """Put a :class:`FaceCropper` before a model, in the framing and size that its steps need.

    Parameters
    ----------
    model : estimator
        A model on face crops, fitted or not. One that has a cropper is returned as it is.
    **options
        For the cropper, such as ``detector`` and ``n_jobs``. ``refuse_poor`` is on unless you
        turn it off.

    Returns
    -------
    Pipeline
        The cropper, named "facecropper", and then the model's own steps.

    Examples
    --------
    >>> from kinlearn import make_verifier
    >>> from kinlearn.preprocessing import add_cropper
    >>> add_cropper(make_verifier("ssml-lbp"), detector="cascade")[0]
    FaceCropper(detector='cascade', refuse_poor=True, size=64)
    """
    steps = ModelParts(model).entry_steps
    if any(isinstance(step, FaceCropper) for step in steps):
        return model
    size, template = framing_for(steps)
    cropper = FaceCropper(size, framing=template, refuse_poor=True).set_params(**options)
    return ModelParts(model).with_steps_before([("facecropper", cropper)])
