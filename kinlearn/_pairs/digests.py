"""Fingerprints of faces, by which equal ones are found."""

import hashlib
import os
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

import numpy as np
from PIL import Image
from xxhash import xxh3_64_intdigest, xxh3_128, xxh3_128_digest

from .._utils.typing import Array, PathLike
from .pairs import is_file, split_number


def _array_digests(arrays: Array) -> list[bytes]:
    seed = xxh3_64_intdigest(f"{arrays.dtype.str}{arrays.shape[1:]}".encode())
    return [xxh3_128_digest(np.ascontiguousarray(array).data, seed) for array in arrays]


def _digest(face: Any) -> bytes:
    if isinstance(face, bytes):
        return xxh3_128_digest(face)
    if isinstance(face, Image.Image):
        header = repr((face.mode, face.size, face.getpalette(), face.info))
        return xxh3_128_digest(header.encode() + face.tobytes())
    return _array_digests(np.asarray(face)[None])[0]


def file_digest(path: PathLike) -> Hashable:
    """Fingerprint a file by its content, together with the face's number if the name has one."""
    photo, number = split_number(path)
    try:
        with open(photo, "rb", buffering=0) as file:
            return hashlib.file_digest(file, xxh3_128).digest(), number
    except OSError, ValueError:
        return os.path.abspath(path)  # Reading the face fails too, and reports why.


def digests(faces: Array, of_file: Callable[[str], Hashable] = os.path.abspath) -> list[Any]:
    """Fingerprint arrays and PIL images by their content, and files by ``of_file``."""
    if faces.dtype != object:
        return _array_digests(faces)
    of_file = cache(of_file)  # A file may be in many pairs.
    return [of_file(os.fspath(face)) if is_file(face) else _digest(face) for face in faces]
