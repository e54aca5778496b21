"""From photos to aligned face crops."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._faces.cascade import find_faces
from .._faces.crops import align, is_crop
from .._faces.face_map import map_faces
from .._faces.images import FaceError, read_image, resized
from .._pairs.pairs import CropPath, Pairs, is_file
from .._pairs.steps import ImageTransformer
from .._utils.typing import Array

# A second face this wide, relative to the largest, could be the one that was meant.
_SIMILAR_SIZE = 0.6


@contextmanager
def _naming(photo: Any) -> Iterator[None]:
    try:
        yield
    except FaceError as error:
        raise ValueError(f"{photo if is_file(photo) else 'The image'} {error}.") from None


class FaceCropper(ImageTransformer):
    """Cut the face out of each photo, upright and in KinFaceW's framing.

    It uses given eye positions, or else a detector for roughly frontal faces that needs no
    download. A photo with no face, or with several of similar size, is an error that names it.

    Parameters
    ----------
    size : int, default=64
        The side of the crops, from 8 to 128 pixels.
    eyes : dict, default=None
        Maps a photo's path to ``(x, y, x, y)``: the eye on the left, then the one on the
        right, in pixels of the photo as a viewer shows it. Other photos go to the detector.
    keep_crops : bool, default=False
        Only resize images that are face crops already.
    n_jobs : int, default=None
        The number of joblib workers.

    Examples
    --------
    >>> from skimage.data import astronaut
    >>> from kinlearn.preprocessing import FaceCropper
    >>> FaceCropper().transform([astronaut()]).shape
    (1, 64, 64, 3)
    """

    _local = (("eyes", None),)

    def __init__(
        self,
        size: int = 64,
        *,
        eyes: Mapping[Any, Any] | None = None,
        keep_crops: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.size = size
        self.eyes = eyes
        self.keep_crops = keep_crops
        self.n_jobs = n_jobs

    def find_eyes(self, photo: Any) -> Array:
        """Return ``(x, y, x, y)`` for every face in one photo, largest face first."""
        with _naming(photo):
            return np.reshape([face.eyes for face in find_faces(read_image(photo))], (-1, 4))

    def crop(self, photo: Any, eyes: Any) -> Array:
        """Return the face of one photo whose eyes are at ``(x, y, x, y)``."""
        with _naming(photo):
            return self._crop_one(photo, tuple(np.ravel(eyes)))

    def _transform_faces(self, pairs: Pairs) -> Array:
        check_scalar(self.size, "size", Integral, min_val=8, max_val=128)
        known = {os.path.abspath(path): eyes for path, eyes in (self.eyes or {}).items()}
        given = [known.get(os.path.abspath(f)) if is_file(f) else None for f in pairs.faces]
        return map_faces(
            pairs,
            self._crop_one,
            key=("aligned", self.size, self.keep_crops),
            arguments=[None if eyes is None else tuple(np.ravel(eyes)) for eyes in given],
            n_jobs=self.n_jobs,
            size=1,
            prefer="processes",
        )

    def _crop_one(self, photo: Any, eyes: tuple[float, ...] | None) -> Array:
        image = read_image(photo)
        if eyes is not None:
            if len(eyes) != 4:
                raise FaceError(f"has {len(eyes)} numbers for its eyes, not (x, y, x, y)")
            return align(image, np.reshape(eyes, (2, 2)).astype(float), self.size)
        if (self.keep_crops or isinstance(photo, CropPath)) and is_crop(photo, image):
            return resized(image, self.size)
        faces = find_faces(image)
        if not faces:
            raise FaceError("shows no face that the detector can find: crop it, or give its eyes")
        rivals = sum(face.width >= _SIMILAR_SIZE * faces[0].width for face in faces)
        if rivals > 1:
            raise FaceError(f"shows {rivals} faces of similar size: crop it, or give one's eyes")
        return align(image, faces[0].eyes, self.size)
