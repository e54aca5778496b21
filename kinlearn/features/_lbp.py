"""Uniform local binary patterns."""

import numpy as np

from .._core.images import to_grey
from .._core.typing import Array
from ._base import SIZE, CellDescriptor, cell_starts

_CELL, _BINS = 8, 59
_GRID = SIZE // _CELL
# Rows down and columns right of each bit's neighbour, anticlockwise from the right.
_NEIGHBOURS = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))
# A diagonal neighbour lies on the unit circle, between four pixels. Bilinear interpolation
# weighs the two beside the centre by this much, relative to the corner.
_SIDE_WEIGHT = np.float32(np.sqrt(2) - 1)


def _bin_tables() -> tuple[Array, Array]:
    """Return each 8-bit code's bin, in scikit-image's order, and each bin's mirror image."""
    bins = np.full(256, _BINS - 1, dtype=np.uint16)
    bins[0], bins[255] = 0, _BINS - 2
    for ones in range(1, 8):
        for turn in range(8):
            run = (2**ones - 1) << (-turn % 8)
            bins[(run | run >> 8) & 255] = 1 + 8 * (ones - 1) + turn
    codes = np.arange(256)
    flipped = sum((codes >> bit & 1) << ((4 - bit) % 8) for bit in range(8))
    mirrored = np.empty(_BINS, dtype=np.intp)
    mirrored[bins] = bins[flipped]
    return bins, mirrored


_BIN_OF_CODE, _MIRRORED_BIN = _bin_tables()
_MIRRORED = np.arange(_GRID**2 * _BINS).reshape(_GRID, _GRID, _BINS)[:, ::-1, _MIRRORED_BIN].ravel()
_CELL_START = cell_starts(_CELL, _BINS)


def _codes(grey: Array) -> Array:
    # All images lie in one flat buffer, with a black border after each row and each image,
    # so that a neighbour is a fixed offset and every operation is one contiguous loop.
    n, width = len(grey), SIZE + 1
    margin, length = width + 1, n * width * width
    buffer = np.zeros(length + 2 * margin, dtype=np.int16)
    centre = buffer[margin:-margin]
    centre.reshape(n, width, width)[:, :SIZE, :SIZE] = grey
    rise = [
        buffer[margin + down * width + right :][:length] - centre for down, right in _NEIGHBOURS
    ]
    codes = np.zeros(length, dtype=np.uint8)
    for bit in reversed(range(8)):
        if bit % 2:
            sides = (rise[bit - 1] + rise[(bit + 1) % 8]).astype(np.float32)
            sides *= -_SIDE_WEIGHT
            brighter = rise[bit].astype(np.float32) >= sides
        else:
            brighter = rise[bit] >= 0
        codes += codes
        codes += brighter.view(np.uint8)
    return codes.reshape(n, width, width)[:, :SIZE, :SIZE]


class LBP(CellDescriptor):
    """Histograms of uniform local binary patterns: 8 x 8 cells of 59 bins, 3,776 in all.

    Faces are resized to 64 x 64 grey pixels. The patterns are those of scikit-image's
    ``local_binary_pattern(image, 8, 1, "nri_uniform")``, with ties decided exactly.

    Parameters
    ----------
    sqrt : bool, default=True
        Take the square root of each cell's histogram, which sums to 1 before.
    smoothing : float, default=0.5
        Share each histogram with its neighbours, by a Gaussian of this many cells.
    focus : float, default=0.75
        Weigh a cell at the distance ``r`` from the centre by ``exp(-focus * r**2)``, where
        ``r`` is 1 at the middle of an edge.
    mirror : bool, default=True
        Average the descriptors of the face and its mirror image.
    n_jobs : int, default=None
        The number of joblib workers.

    Examples
    --------
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.features import LBP
    >>> LBP().transform(make_kin_faces(10, random_state=0).X).shape
    (20, 2, 3776)
    """

    def __init__(
        self,
        *,
        sqrt: bool = True,
        smoothing: float = 0.5,
        focus: float = 0.75,
        mirror: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.sqrt = sqrt
        self.smoothing = smoothing
        self.focus = focus
        self.mirror = mirror
        self.n_jobs = n_jobs

    def _describe(self, images: Array) -> Array:
        slots = _BIN_OF_CODE.take(_codes(to_grey(images)))
        slots += _CELL_START
        counts = [np.bincount(face.ravel(), minlength=len(_MIRRORED)) for face in slots]
        cells = np.array(counts, dtype=np.float32).reshape(-1, _GRID, _GRID, _BINS)
        cells = self._smoothed(cells / _CELL**2)
        features = self._focused(np.sqrt(cells, out=cells) if self.sqrt else cells)
        if self.mirror:
            features += features.take(_MIRRORED, axis=1)
            features /= 2
        return features
