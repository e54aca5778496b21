"""One pass of YuNet (Wu, Peng and Yu, 2023), a face detector with five landmarks."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from .._utils.arrays import count_parts
from .._utils.typing import Array
from .files import NetworkFile
from .runtime import session

_ANY_PHOTO = (1, 3, None, None)
_STRIDES = (8, 16, 32)
# A large picture is searched in tiles, which stay in the cache and so take half the time and little
# memory. A face that is wider than their overlap may be cut, and needs a coarser pass.
_TILE, _OVERLAP = 704, 64
_SAME_FACE_OVERLAP = 0.3
_VOTE_POWER = 4


class Detection(NamedTuple):
    """Points are complex numbers, ``x + iy`` in pixels, so that turning is multiplying."""

    score: float
    centre: complex
    extent: complex
    landmarks: Array


def _as_input(pixels: Array) -> Array:
    """Return BGR planes in 0-255, padded to whole cells of the coarsest stride."""
    height, width = pixels.shape[:2]
    padded = [side + -side % _STRIDES[-1] for side in (height, width)]
    planes = np.zeros((1, 3, *padded), dtype=np.float32)
    planes[0, ::-1, :height, :width] = pixels.transpose(2, 0, 1)
    return planes


def _overlap(a: Detection, b: Detection) -> float:
    """Return the intersection of two boxes over their union."""
    gap, common = a.centre - b.centre, 1.0
    for first, second, apart in (
        (a.extent.real, b.extent.real, gap.real),
        (a.extent.imag, b.extent.imag, gap.imag),
    ):
        common *= max(0, min(first, second, (first + second) / 2 - abs(apart)))
    return common / (a.extent.real * a.extent.imag + b.extent.real * b.extent.imag - common)


def _cells(network: NetworkFile, pixels: Array, origin: complex, least: float) -> list[Detection]:
    """Return what each cell that scores at least ``least`` sees. The pixels start at ``origin``."""
    planes = _as_input(pixels)
    outputs = session(network, _ANY_PHOTO).run(None, {"input": planes})
    found = []
    for level, stride in enumerate(_STRIDES):
        is_face, is_object, boxes, points = (o[0] for o in outputs[level :: len(_STRIDES)])
        squared = (is_face * is_object)[:, 0]
        for i in np.flatnonzero(squared >= least**2).tolist():
            row, column = divmod(i, planes.shape[3] // stride)
            corner = complex(column, row) + origin / stride
            x, y, log_width, log_height = boxes[i].tolist()
            found.append(
                Detection(
                    float(squared[i]) ** 0.5,
                    stride * (corner + complex(x, y)),
                    stride * complex(math.exp(log_width), math.exp(log_height)),
                    stride * (corner + points[i].astype(float).view(complex)),
                )
            )
    return found


def _tiles(length: int) -> list[slice]:
    """Cut a side into overlapping parts, which start on whole cells."""
    cell, inner = _STRIDES[-1], max(length - _OVERLAP, 1)
    step = cell * count_parts(inner, cell * count_parts(inner, _TILE))
    return [slice(start, start + step + _OVERLAP) for start in range(0, inner, step)]


def _all_cells(network: NetworkFile, pixels: Array, least: float) -> list[Detection]:
    """Like ``_cells`` for a picture of any size, and best first."""
    found = []
    for rows, columns in product(*map(_tiles, pixels.shape[:2])):
        found += _cells(network, pixels[rows, columns], complex(columns.start, rows.start), least)
    return sorted(found, key=lambda cell: -cell.score)


def _merged(cells: list[Detection]) -> Detection:
    weights = np.array([cell.score for cell in cells]) ** _VOTE_POWER
    landmarks = weights @ [cell.landmarks for cell in cells] / weights.sum()
    return cells[0]._replace(landmarks=landmarks)


def detect(
    network: NetworkFile, pixels: Array, threshold: float, *, merge: bool = False
) -> list[Detection]:
    """Return the faces in an RGB array that score at least ``threshold``, best first.

    Several cells see each face. The best one's landmarks are kept, or with ``merge`` the mean of
    them all, which moves less when the photo shifts by a pixel.
    """
    groups: list[list[Detection]] = []
    for cell in _all_cells(network, pixels, threshold):
        same = (group for group in groups if _overlap(cell, group[0]) > _SAME_FACE_OVERLAP)
        if group := next(same, None):
            group.append(cell)
        else:
            groups.append([cell])
    return [_merged(group) if merge else group[0] for group in groups]
