"""Finding and encoding every face of an album, once and in bounded memory."""

import io
import os
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator

from .._faces.cropping import Cut
from .._pairs.pairs import FacesLike, Pairs, as_faces, is_file, split_number, unpaired
from .._scoring.parts import ModelParts
from .._scoring.templates import Templates
from .._utils.typing import Array, Source
from ..datasets._base import number_faces
from ..datasets._folders import list_photos
from ..preprocessing import FaceCropper, add_cropper
from .grouping import identities, identity_network

MAX_PHOTOS = 100_000
_FACES_AT_ONCE = 256
# In an album with more faces than this, cutting a few out again adds little to the time.
_CROPS_KEPT = 512
_THUMBNAIL_SIDE, _THUMBNAIL_QUALITY = 96, 80


class Face(NamedTuple):
    """A face's name, and its left, top, right and bottom in the pixels of the upright photo."""

    name: str
    box: tuple[int, ...]


class Scan(NamedTuple):
    """An album's usable faces. ``rows`` gives each one's place in the list of photos.

    ``crops`` holds those of the first faces only.
    """

    faces: list[Face]
    rows: Array
    sizes: Array
    templates: Templates
    identities: Array | None
    thumbnails: list[bytes]
    crops: list[Array]


def _thumbnail(crop: Array) -> bytes:
    image = Image.fromarray(crop).resize((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    image.save(file := io.BytesIO(), "JPEG", quality=_THUMBNAIL_QUALITY)
    return file.getvalue()


def album_photos(photos: FacesLike, left_out: dict[str, str]) -> Array:
    """Return a list of photos, in which each folder is replaced by its images."""
    given = as_faces([photos] if is_file(photos) else photos)
    if len(given) <= MAX_PHOTOS and given.dtype == object and all(map(is_file, given)):
        listed, others = list_photos(given, MAX_PHOTOS)
        left_out |= {str(path): reason for path, reason in others.items()}
        given = as_faces(listed)
    if len(given) > MAX_PHOTOS:
        raise ValueError(
            f"An album may hold up to {MAX_PHOTOS:,} photos. Take its folders in turn."
        )
    return given


def photo_numbers(photos: Sequence[Source] | Array) -> Array:
    """Number some images, so that those of one file, such as ``a.jpg#1`` and ``a.jpg#2``, agree."""
    files = (
        os.path.realpath(split_number(p)[0]) if is_file(p) else i for i, p in enumerate(photos)
    )
    return number_faces([file] for file in files)[1][:, 0]


class Scanner:
    """A model as its cropper, the rest of it, and the network that tells who is who, if any."""

    def __init__(self, model: BaseEstimator, cropped: bool) -> None:
        parts = ModelParts(add_cropper(model, keep_crops=cropped))
        entries = parts.entry_steps
        keys = {step._cropping().key if isinstance(step, FaceCropper) else None for step in entries}
        if len(keys) > 1:
            raise ValueError(
                "Each face is cut out once, so a model's parts must share one cropper."
            )
        self.cropper: FaceCropper = entries[0]
        self.model = ModelParts(
            parts.changed(lambda s, _: None if isinstance(s, FaceCropper) else s)
        )
        self.network, self.cropped = identity_network(model), cropped

    def crop(self, photos: FacesLike) -> Pairs:
        return self.cropper.transform(unpaired(as_faces(photos), cropped=self.cropped))

    def _usable(self, photos: Array, left_out: dict[str, str]) -> Iterator[tuple[int, str, Cut]]:
        for face, cut in self.cropper._all_cuts(photos, self.cropped):
            if cut is None or face.fault:
                left_out[face.name] = face.fault
            else:
                yield face.photo, face.name, cut

    def scan(self, photos: Array, left_out: dict[str, str], *, thumbnails: bool) -> Scan | None:
        """Return the faces, or None if there are none, and add the rest to ``left_out``."""
        faces, places, templates, vectors, pictures = [], [], [], [], list[bytes]()
        kept: list[Array] = []
        for block in batched(self._usable(photos, left_out), _FACES_AT_ONCE, strict=False):
            crops = unpaired(np.stack([cut.crop for *_, cut in block]), cropped=True)
            crops = crops._with_extras(origin=np.stack([cut.origin for *_, cut in block]))
            kept += [cut.crop for *_, cut in block[: _CROPS_KEPT - len(kept)]]
            faces += [Face(name, cut.box) for _, name, cut in block]
            places.append(np.array([(row, *cut.size) for row, _, cut in block]))
            templates.append(self.model.encode(crops))
            vectors += [identities(self.network, crops, templates[-1])] if self.network else []
            pictures += map(_thumbnail, crops.faces) if thumbnails else []
        if not faces:
            return None
        where, who = np.vstack(places), np.vstack(vectors) if vectors else None
        return Scan(
            faces, where[:, 0], where[:, 1:], Templates.concatenate(templates), who, pictures, kept
        )
