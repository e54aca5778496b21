"""The container for pairs of faces."""

import os
from typing import Any

import numpy as np
from PIL import Image

from .._utils.typing import Array


class CropPath(str):
    """A path that its loader vouches for as a face crop."""

    __slots__ = ()


def is_file(face: object) -> bool:
    return isinstance(face, str | os.PathLike)


def object_array(items: Any) -> Array:
    """One element per item, where ``np.array`` would look inside images."""
    return np.fromiter(items, dtype=object, count=len(items))


def as_faces(faces: Any) -> Array:
    """Return a numeric array ``(n_faces, ...)``, or a 1-D object array of paths and images."""
    if isinstance(faces, list | tuple):
        kinds = {
            None if is_file(face) or isinstance(face, Image.Image) else _layout(face)
            for face in faces
        }
        if None in kinds or len(kinds) > 1:
            return object_array(faces)
    faces = np.asarray(faces)
    if faces.dtype.kind == "U":
        return faces.astype(object)
    if faces.dtype == object and faces.ndim > 1:
        return faces.astype(float)
    if faces.dtype == object and faces.size and np.ndim(faces[0]) == 1:
        return as_faces(list(faces))  # A DataFrame column with one embedding in each cell.
    return faces


def _layout(face: Any) -> tuple[Any, ...]:
    # Stacking uint8 and float images would put them on one scale, which they are not on.
    face = np.asarray(face)
    return (face.shape, face.dtype if face.ndim > 1 else None)


def file_stamp(path: Any) -> tuple[int, ...] | None:
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


class Pairs:
    """Pairs of faces, with each face stored once.

    It behaves as an array of shape ``(n_pairs, 2, ...)`` as far as scikit-learn's
    cross-validation needs. Work and memory go by the face, and splitters know who is who.

    Parameters
    ----------
    faces : array-like of shape (n_faces, ...)
        Feature vectors, images or image paths.
    index : array-like of shape (n_pairs, 2)
        Each pair's rows in ``faces``, older relative first.
    families : array-like of shape (n_faces,), default=None
        Each face's family. Faces joined by kin pairs always count as one family.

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

    def __init__(self, faces: Any, index: Any, families: Any = None) -> None:
        self.faces = as_faces(faces)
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
        return (len(self), 2, *(self.faces.shape[1:] or (1,)))

    @property
    def ndim(self) -> int:
        """The length of ``shape``."""
        return len(self.shape)

    def with_faces(self, faces: Any) -> "Pairs":
        """Return the same pairs over another representation of the faces."""
        if len(faces) != len(self.faces):
            raise ValueError(f"Got {len(faces)} rows for {len(self.faces)} faces.")
        return Pairs(faces, self.index, self.families)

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
            return Pairs(self.faces, index, self.families)
        families = None if self.families is None else self.families[used]
        return Pairs(self.faces[used], (np.cumsum(used) - 1)[index], families)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("Pairs cannot become an array without a copy.")
        return np.asarray(self.faces[self.index].reshape(self.shape), dtype=dtype)

    def __getstate__(self) -> dict[str, Any]:
        # joblib.Memory hashes this state, so an edited file must change it.
        files = filter(is_file, self.faces) if self.faces.dtype == object else ()
        return {**vars(self), "stamps": [file_stamp(path) for path in files]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.faces, self.index, self.families = state["faces"], state["index"], state["families"]

    def __repr__(self) -> str:
        return f"<Pairs: {len(self)} pairs of {len(self.faces)} faces, shape {self.shape}>"


def unpaired(faces: Any) -> Pairs:
    """Pair each face with itself, so that single faces can pass through pair steps."""
    return Pairs(faces, np.arange(len(faces)).repeat(2).reshape(-1, 2))
