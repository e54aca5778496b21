"""One pass of YuNet (Wu, Peng and Yu, 2023), a face detector with five landmarks."""

from typing import NamedTuple

import numpy as np

from .._utils.typing import Array
from .files import NetworkFile
from .runtime import session

_STRIDES = (8, 16, 32)
_SAME_FACE_OVERLAP = 0.3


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


def detect(network: NetworkFile, pixels: Array, threshold: float) -> list[Detection]:
    """Return the faces in an RGB array that score at least ``threshold``, best first."""
    planes = _as_input(pixels)
    outputs = session(network).run(None, {"input": planes})
    cells = []
    for level, stride in enumerate(_STRIDES):
        is_face, is_object, boxes, points = (o[0] for o in outputs[level :: len(_STRIDES)])
        squared = (is_face * is_object)[:, 0]
        cells += [
            (float(squared[i]) ** 0.5, stride, i, boxes[i], points[i])
            for i in np.flatnonzero(squared >= threshold**2).tolist()
        ]
    found: list[Detection] = []
    for score, stride, i, box, points in sorted(cells, key=lambda cell: -cell[0]):
        row, column = divmod(i, planes.shape[3] // stride)
        corner = complex(column, row)
        face = Detection(
            score,
            stride * (corner + complex(*box[:2])),
            stride * complex(*np.exp(box[2:])),
            stride * (corner + points.view(np.complex64).astype(complex)),
        )
        if all(_overlap(face, better) <= _SAME_FACE_OVERLAP for better in found):
            found.append(face)
    return found
