"""The container for pairs of faces."""

import os
import re
import sys
import traceback
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from PIL import Image

from .._utils.typing import Array, PathLike, Source
from .photos import labelled_origins


class CropPath(str):
    """A path that its loader knows to be a face crop, even once it has left its ``Pairs``."""

    __slots__ = ()


def is_file(face: object) -> TypeGuard[PathLike]:
    return isinstance(face, str | os.PathLike)


def is_stream(face: object) -> bool:
    return hasattr(face, "read")


def _content(stream: Any) -> bytes:
    """Read an open file from its start, and leave it where it was."""
    if not stream.seekable():
        return bytes(stream.read())
    if not isinstance(stream.read(0), bytes):
        raise ValueError(f"{stream!r} is open as text. Open an image with the mode 'rb'.")
    place = stream.tell()
    stream.seek(0)
    content = stream.read()
    stream.seek(place)
    return bytes(content)


def is_encoded(face: object) -> bool:
    """Tell an image that is still to be decoded or converted from an array of numbers."""
    return isinstance(face, str | os.PathLike | bytes | Image.Image) or is_stream(face)


def _plain(face: Any) -> Any:
    if is_stream(face):
        return _content(face)
    return face.detach().cpu().numpy() if hasattr(face, "detach") else face  # A torch tensor.


def object_array(items: Any) -> Array:
    """One element per item, where ``np.array`` would look inside images."""
    return np.fromiter(items, dtype=object, count=len(items))


def as_faces(faces: Any) -> Array:
    """Return a numeric array ``(n_faces, ...)``, or a 1-D object array of paths and images."""
    if isinstance(faces, list | tuple):
        faces = [face if isinstance(face, str | np.ndarray) else _plain(face) for face in faces]
        kinds = {None if is_encoded(face) else _layout(face) for face in faces}
        if None in kinds or len(kinds) > 1:
            return object_array(faces)
    faces = np.asarray(faces)
    if faces.dtype.kind == "U":
        return faces.astype(object)
    if faces.dtype == object and faces.ndim > 1:
        return faces.astype(float)
    if faces.dtype == object and faces.ndim and faces.size:
        first = faces[0]  # A DataFrame's column may hold an upload or an embedding in each cell.
        if is_stream(first) or (not is_encoded(first) and np.ndim(first) == 1):
            return as_faces(list(faces))
    return faces


def _layout(face: Any) -> tuple[Any, ...]:
    # Stacking uint8 and float images would put them on one scale, which they are not on.
    face = np.asarray(face)
    return (face.shape, face.dtype if face.ndim > 1 else None)


def join_faces(*groups: Array) -> Array:
    """Concatenate faces, without stacking images of different types or sizes."""
    layouts = {(g.shape[1:], g.dtype if g.ndim != 2 else None) for g in groups}
    return np.concatenate(groups) if len(layouts) == 1 else as_faces([f for g in groups for f in g])


def split_number(face: Any) -> tuple[Any, int | None]:
    """Read ``photo.jpg#2`` as a photo and a face's number, unless a file has that very name."""
    match = is_file(face) and re.fullmatch(r"(.+)#(\d{1,6})", os.fspath(face), re.DOTALL)
    return (match[1], int(match[2])) if match and not os.path.exists(face) else (face, None)


def file_stamp(path: PathLike) -> tuple[int, ...] | None:
    """Return numbers that change when the file of a photo, or of a numbered face, does."""
    try:
        stat = os.stat(split_number(path)[0])
    except OSError, ValueError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _refuse_union() -> None:
    """Object if a union is reading ``Pairs`` in order to join them. It would blame their axes."""
    for frame, _ in islice(traceback.walk_stack(sys._getframe(2)), 4):
        if frame.f_code.co_name == "_hstack" and frame.f_globals["__name__"] == "sklearn.pipeline":
            raise ValueError(
                "A union joins tables, but its steps gave pairs. To join descriptors, use "
                "PerFace(make_union(...)). To join tables, end each branch in FlattenPairs()."
            )


class Pairs:
    """Pairs of faces, with each face stored once.

    It behaves as an array of shape ``(n_pairs, 2, ...)`` as far as scikit-learn's
    cross-validation needs. Work and memory go by the face, and splitters know who is who.

    Parameters
    ----------
    faces : array-like of shape (n_faces, ...)
        Feature vectors, images, image paths or open image files.
    index : array-like of shape (n_pairs, 2)
        Each pair's rows in ``faces``, older relative first.
    families : array-like of shape (n_faces,), default=None
        Each face's family. Faces joined by kin pairs always count as one family.
    cropped : bool, default=False
        Whether every image is a face crop already, so that no step refuses one.

    Examples
    --------
    >>> from kinlearn import Pairs
    >>> pairs = Pairs([[0.0, 1.0], [2.0, 3.0], [4.0, 5.0]], [[0, 1], [0, 2]])
    >>> pairs.shape
    (2, 2, 2)
    >>> pairs[[1]].faces
    array([[0., 1.],
           [4., 5.]])
    """

    # What steps have found out about each face, besides what they pass on as ``faces``.
    _extras: Mapping[str, Array] = {}

    def __init__(
        self,
        faces: FacesLike | Sequence[Source | ArrayLike],
        index: ArrayLike,
        families: ArrayLike | None = None,
        *,
        cropped: bool = False,
    ) -> None:
        self.faces, self.cropped = as_faces(faces), cropped
        index = np.asarray(index)
        if self.faces.ndim == 0:
            raise ValueError("faces must be a sequence with one entry for each face.")
        if index.ndim != 2 or index.shape[1] != 2 or index.dtype.kind not in "iu":
            raise ValueError(
                f"index must hold integers in the shape (n_pairs, 2), not {index.dtype} "
                f"in the shape {index.shape}."
            )
        if index.size and not 0 <= index.min() <= index.max() < len(self.faces):
            raise ValueError(
                f"index runs from {index.min()} to {index.max()}, but the faces are "
                f"numbered 0 to {len(self.faces) - 1}."
            )
        self.index = index.astype(np.intp, copy=False)
        self.families = None if families is None else np.asarray(families)
        if self.families is not None and self.families.shape != (len(self.faces),):
            raise ValueError(
                f"families must hold one label for each of the {len(self.faces)} faces, "
                f"but has the shape {self.families.shape}."
            )

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the equivalent array, with a last axis of 1 for paths."""
        _refuse_union()
        return (len(self), 2, *(self.faces.shape[1:] or (1,)))

    @property
    def ndim(self) -> int:
        """The length of ``shape``."""
        return len(self.shape)

    def with_faces(self, faces: Array | Sequence[Source | ArrayLike]) -> Pairs:
        """Return the same pairs over another representation of the faces."""
        if len(faces) != len(self.faces):
            raise ValueError(f"Got {len(faces)} rows for {len(self.faces)} faces.")
        return self._changed(faces=faces)

    def with_index(self, index: ArrayLike) -> Pairs:
        """Return other pairs of the same faces."""
        return self._changed(index=index)

    def with_families(self, families: ArrayLike | None) -> Pairs:
        """Return the same pairs, with these labels for the faces' families."""
        return self._changed(families=families)

    def with_photos(self, photos: ArrayLike) -> Pairs:
        """Return the same pairs, with a label for the photograph that each face was cut from.

        A model with ``look_alikes`` then allows for a shared photo in crops, as it does by itself
        in whole photos.
        """
        if np.shape(photos) != (len(self.faces),):
            raise ValueError(f"photos must hold one label for each of the {len(self.faces)} faces.")
        return self._with_extras(origin=labelled_origins(photos))

    def _with_extras(self, **extras: Array) -> Pairs:
        return self._changed(extras={**self._extras, **extras})

    def _changed(self, extras: Mapping[str, Array] | None = None, **parts: Any) -> Pairs:
        own = {name: getattr(self, name) for name in ("faces", "index", "families", "cropped")}
        pairs = Pairs(**own | parts)
        pairs._extras = self._extras if extras is None else extras
        return pairs

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, tuple):
            if len(rows) != 2 or rows[1] is not Ellipsis:
                return np.asarray(self)[rows]
            rows = rows[0]
        index = self.index[rows]
        if index.ndim == 1:
            return self.faces[index]
        # A face that stayed without its pairs would let a training step see the test fold.
        used = np.zeros(len(self.faces), dtype=bool)
        used[index] = True
        if used.all():
            return self.with_index(index)
        families = None if self.families is None else self.families[used]
        extras = {name: values[used] for name, values in self._extras.items()}
        index = (np.cumsum(used) - 1)[index]
        return self._changed(extras, faces=self.faces[used], index=index, families=families)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("Pairs cannot become an array without a copy.")
        return np.asarray(self.faces[self.index].reshape(self.shape), dtype=dtype)

    def __getstate__(self) -> dict[str, Any]:
        # joblib.Memory hashes this state, so an edited file must change it.
        files = filter(is_file, self.faces) if self.faces.dtype == object else ()
        return {**vars(self), "stamps": [file_stamp(path) for path in files]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: value for name, value in state.items() if name != "stamps"})

    def __repr__(self) -> str:
        return f"<Pairs: {len(self)} pairs of {len(self.faces)} faces, shape {self.shape}>"


# What users pass as X, and as a list of single faces.
PairsLike = Pairs | ArrayLike | Sequence[Sequence[Source]]
FacesLike = ArrayLike | Sequence[Source]


def unpaired(faces: Pairs | Array | Sequence[Source], *, cropped: bool = False) -> Pairs:
    """Pair each face with itself, so that single faces can pass through pair steps."""
    if isinstance(faces, Pairs):
        return faces
    return Pairs(faces, np.arange(len(faces)).repeat(2).reshape(-1, 2), cropped=cropped)


def known_crops(pairs: Pairs) -> list[bool]:
    """Tell for each face whether the user or a loader says that it is a crop."""
    if pairs.cropped or pairs.faces.dtype != object:
        return [pairs.cropped] * len(pairs.faces)
    return [isinstance(face, CropPath) for face in pairs.faces]


def face_list(faces: FacesLike, name: str) -> Array:
    array = as_faces(faces)
    if array.ndim == 0 or len(array) == 0 or (array.ndim == 1 and array.dtype != object):
        raise ValueError(f"{name} must be a list of one or more faces, not of shape {array.shape}.")
    return array


def pairs_of_triples(index: Array) -> Array:
    """Turn rows of father, mother and child into the fathers' pairs, and then the mothers'."""
    return np.vstack([index[:, [0, 2]], index[:, [1, 2]]])
