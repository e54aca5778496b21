"""Choosing a photo's face with either detector, and taking it to a framing."""

import os
import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._networks.files import PINS, NetworkFile, pinned_network
from .._pairs.pairs import is_file
from .._utils.typing import Array
from . import cascade, detection
from .condition import fault_of
from .crops import looks_like_crop
from .decoding import FaceError
from .framing import Framing, align, is_inside, locate
from .images import Photo, resized


class Found(NamedTuple):
    """A face from either detector."""

    landmarks: Array
    width: float


class Wish(NamedTuple):
    """What the user says about one image."""

    eyes: tuple[float, ...] | None = None
    number: int | None = None
    vouched: bool = False
    refuse_poor: bool = False


def split_number(face: Any) -> tuple[Any, int | None]:
    """Read ``photo.jpg#2`` as a photo and a face's number, unless a file has that very name."""
    match = is_file(face) and re.fullmatch(r"(.+)#(\d{1,6})", os.fspath(face), re.DOTALL)
    return (match[1], int(match[2])) if match and not os.path.exists(face) else (face, None)


@dataclass(frozen=True)
class Cropping:
    """The one way from any image to a framing. ``network`` None means the pinned YuNet."""

    framing: Framing
    detector: str
    keep_crops: bool
    network: NetworkFile | None

    @property
    def key(self) -> Hashable:
        """All that a crop depends on, besides the image and the wish."""
        network = self.network.sha256 if self.network else PINS["yunet"].sha256
        return "aligned", self.framing, self.detector, self.keep_crops, network

    def open(self, source: Any) -> Photo:
        return Photo(source, in_full=self.detector == "cascade")

    def find(self, photo: Photo, *, every: bool) -> list[Found]:
        """Return the faces, largest first."""
        if self.detector == "cascade":
            return [Found(face.eyes, face.width) for face in cascade.find_faces(photo.image)]
        faces = detection.find_faces(self._network(), photo, every=every)
        return [Found(face.landmarks, face.width) for face in faces]

    def numbered(self, photo: Photo) -> list[Found]:
        """Return every face, from left to right."""
        return sorted(self.find(photo, every=True), key=lambda face: face.landmarks.real.mean())

    def __call__(self, source: Any, wish: Wish) -> Array:
        photo = self.open(source)
        crop, fault = self._cut(photo, self._landmarks(photo, wish), wish)
        if fault:
            raise FaceError(fault)
        return crop

    def every_face(self, source: Any, wish: Wish) -> tuple[list[Array], list[str]]:
        """Return a photo's crops from left to right, and what is wrong with each, if anything."""
        photo = self.open(source)
        found: list[Array | None]
        if wish.number is not None or wish.vouched or self._keeps(photo):
            found = [self._landmarks(photo, wish)]
        else:
            found = [face.landmarks for face in self.numbered(photo)]
            found = found or [None] * self._fills(photo)
        cuts = [self._cut(photo, landmarks, wish) for landmarks in found]
        return [crop for crop, _ in cuts], [fault for _, fault in cuts]

    def _cut(self, photo: Photo, landmarks: Array | None, wish: Wish) -> tuple[Array, str]:
        if landmarks is None:
            side = min(photo.size)
            crop = resized(photo.view(side / self.framing.size / 2)[0], self.framing.size)
        else:
            crop = align(photo, landmarks, self.framing)
            side = round(abs(locate(landmarks, "kinfacew")[1]))
        return crop, fault_of(crop, side) if wish.refuse_poor else ""

    def _keeps(self, photo: Photo) -> bool:
        return self.keep_crops and looks_like_crop(photo.image)

    def _fills(self, photo: Photo) -> bool:
        """The cascade places no face without a margin around it, but can tell that it is there."""
        return self.detector == "cascade" and cascade.face_fills(photo.image)

    def _network(self) -> NetworkFile:
        return self.network or pinned_network("yunet")

    def _landmarks(self, photo: Photo, wish: Wish) -> Array | None:
        """Return those of the face that is meant, or None where the whole image stands for it."""
        if wish.eyes is not None:
            return _given_eyes(photo, wish.eyes)
        if wish.number is not None:
            faces = self.numbered(photo)
            if not 1 <= wish.number <= len(faces):
                raise FaceError(f"shows {len(faces)} face(s), so it has no face #{wish.number}")
            return faces[wish.number - 1].landmarks
        if wish.vouched and (self.keep_crops or self.detector == "cascade"):
            return None
        if wish.vouched:
            face = detection.find_in_crop(self._network(), photo)
            return None if face is None else face.landmarks
        if self._keeps(photo):
            return None
        if faces := self.find(photo, every=False):
            return _main_face(faces, photo).landmarks
        if self._fills(photo):
            return None
        raise FaceError(
            "shows no face that the detector can find: if it is a face crop, vouch for it "
            "(cropped=True, or --cropped), and otherwise give its eyes"
        )


def _given_eyes(photo: Photo, numbers: tuple[float, ...]) -> Array:
    if len(numbers) != 4:
        raise FaceError(f"has {len(numbers)} numbers for its eyes, not (x, y, x, y)")
    eyes = np.array(numbers, dtype=float).view(complex)
    if not is_inside(eyes, photo.size) or abs(eyes[1] - eyes[0]) < 2:
        raise FaceError(
            f"has {photo.size[0]} x {photo.size[1]} pixels, and cannot have eyes at "
            f"{np.reshape(numbers, (2, 2)).tolist()}"
        )
    return eyes


def _main_face(faces: list[Found], photo: Photo) -> Found:
    """Return the largest face, unless another could be the one that was meant."""
    whole = [face for face in faces if is_inside(face.landmarks, photo.size)] or faces
    rivals = sum(face.width >= detection.SIMILAR_SIZE * whole[0].width for face in whole)
    if rivals > 1:
        raise FaceError(
            f"shows {rivals} faces of similar size: name one by adding #1, #2 and so on to the "
            "path, counting from the left as 'kinlearn faces' does, or give one's eyes"
        )
    return whole[0]
