"""Choosing a photo's face with either detector, and taking it to a framing."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._networks.files import PINS, NetworkFile, pinned_network
from .._pairs.photos import ORIGIN_SIZE, origin_in
from .._utils.typing import Array, Source
from . import cascade, detection
from .crops import looks_like_crop
from .decoding import FaceError
from .framing import Framing, align, is_inside, locate
from .images import Photo, resized
from .quality import fault_of

NO_FACE = "shows no face that the detector can find"
_NEGATIVE = "looks like a photographic negative: invert it in an editor"


class Found(NamedTuple):
    """A face from either detector, or from the user."""

    landmarks: Array
    width: float = 0.0
    is_negative: bool = False


class CropOptions(NamedTuple):
    """What the user says about one image."""

    eyes: tuple[float, ...] | None = None
    number: int | None = None
    is_crop: bool = False
    refuse_poor: bool = False


class Cut(NamedTuple):
    """A face's crop, and why it cannot be judged or "".

    ``box`` is its left, top, right and bottom in the pixels of the upright photo of this ``size``.
    """

    crop: Array
    fault: str
    box: tuple[int, ...]
    size: tuple[int, int]
    origin: Array


@dataclass(frozen=True)
class Cropping:
    """The one way from any image to a framing. ``network`` None means the pinned YuNet."""

    framing: Framing
    detector: str
    keep_crops: bool
    network: NetworkFile | None

    @property
    def key(self) -> Hashable:
        """All that a crop depends on, besides the image and the options."""
        network = self.network.sha256 if self.network else PINS["yunet"].sha256
        return "aligned", self.framing, self.detector, self.keep_crops, network

    def open(self, source: Source) -> Photo:
        return Photo(source, in_full=self.detector == "cascade")

    def find(self, photo: Photo, *, every: bool) -> list[Found]:
        """Return the faces, largest first."""
        if self.detector == "cascade":
            return [Found(face.eyes, face.width) for face in cascade.find_faces(photo.image)]
        network = self._network()
        return [
            Found(face.landmarks, face.width, detection.is_negative(network, photo, face))
            for face in detection.find_faces(network, photo, every=every)
        ]

    def numbered(self, photo: Photo) -> list[Found]:
        """Return every face, from left to right."""
        return sorted(self.find(photo, every=True), key=lambda face: face.landmarks.real.mean())

    def __call__(self, source: Source, options: CropOptions) -> Array:
        """Return one record, with the fields "crop" and "origin"."""
        cut = self.one_face(source, options)
        if cut.fault:
            raise FaceError(cut.fault)
        fields = [("crop", np.uint8, cut.crop.shape), ("origin", np.float32, ORIGIN_SIZE)]
        return np.array((cut.crop, cut.origin), fields)

    def one_face(self, source: Source, options: CropOptions) -> Cut:
        photo = self.open(source)
        return self._cut(photo, self._meant(photo, options), options)

    def every_face(self, source: Source, options: CropOptions) -> list[Cut]:
        """Return a photo's faces from left to right, of which there is one at least."""
        photo = self.open(source)
        found: Sequence[Found | None]
        if options.number is not None or options.is_crop or self._keeps(photo):
            found = [self._meant(photo, options)]
        elif not (found := self.numbered(photo)):
            self._without_face(photo, NO_FACE)
            found = [None]
        return [self._cut(photo, face, options) for face in found]

    def _cut(self, photo: Photo, face: Found | None, options: CropOptions) -> Cut:
        box: tuple[int, ...] = (0, 0, *photo.size)
        origin = np.zeros(ORIGIN_SIZE, np.float32)
        if face is None:
            width = min(photo.size)
            crop = resized(photo.view(width / self.framing.size / 2)[0], self.framing.size)
        else:
            crop = align(photo, face.landmarks, self.framing)
            centre, side = locate(face.landmarks, "kinfacew")
            width = round(abs(side))
            edges = np.array([centre.real, centre.imag] * 2) + np.repeat([-0.5, 0.5], 2) * width
            box = tuple(edges.clip(0, photo.size * 2).round().astype(int).tolist())
            if not options.is_crop:
                place = centre.real / photo.size[0], centre.imag / photo.size[1]
                origin = origin_in(photo.thumbnail, *place)
        fault = ""
        if options.refuse_poor:
            fault = _NEGATIVE if face and face.is_negative else fault_of(crop, width)
        return Cut(crop, fault, box, photo.size, origin)

    def _keeps(self, photo: Photo) -> bool:
        return self.keep_crops and looks_like_crop(photo.image)

    def _without_face(self, photo: Photo, reason: str) -> None:
        """Refuse a photo in which no face was found, unless the whole of it is one.

        The cascade places no face without a margin around it, but can tell that it is there.
        """
        if self.detector != "cascade":
            is_negative = detection.hides_negative(self._network(), photo)
            raise FaceError(_NEGATIVE if is_negative else reason)
        if not cascade.face_fills(photo.image):
            raise FaceError(reason)

    def _network(self) -> NetworkFile:
        return self.network or pinned_network("yunet")

    def _meant(self, photo: Photo, options: CropOptions) -> Found | None:
        """Return the face that is meant, or None where the whole image stands for it."""
        if options.eyes is not None:
            return Found(_given_eyes(photo, options.eyes))
        if options.number is not None:
            faces = self.numbered(photo)
            if not 1 <= options.number <= len(faces):
                raise FaceError(f"shows {len(faces)} face(s), so it has no face #{options.number}")
            return faces[options.number - 1]
        if options.is_crop and (self.keep_crops or self.detector == "cascade"):
            return None
        if options.is_crop:
            face = detection.find_in_crop(self._network(), photo)
            return None if face is None else Found(face.landmarks)
        if self._keeps(photo):
            return None
        if faces := self.find(photo, every=False):
            return _main_face(faces, photo)
        remedy = "if it is a face crop, pass cropped=True or --cropped, and otherwise give its eyes"
        self._without_face(photo, f"{NO_FACE}: {remedy}")
        return None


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
