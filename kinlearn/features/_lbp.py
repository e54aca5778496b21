"""Uniform local binary patterns."""

import numpy as np

from .._faces.images import to_grey
from .._utils.typing import Array
from ._base import SIZE, CellDescriptor, cell_starts, histograms, pixel_shares

_CELL, _BINS = 8, 59
_GRID = SIZE // _CELL


def _bin_tables() -> tuple[Array, Array]:
    """Return each 8-bit code's bin, in scikit-image's order, and each bin's mirror image."""
    bins = np.full(256, _BINS - 1, dtype=np.int32)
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


def _codes(grey: Array) -> Array:
    """Give each pixel a bit for each neighbour that is no darker, anticlockwise from the right."""
    # All images lie in one flat buffer, with a black border after each row and each image,
    # so that a neighbour is a fixed offset and every operation is one contiguous loop.
    n, row = len(grey), SIZE + 1
    margin, length = row + 1, n * row * row
    buffer = np.zeros(length + 2 * margin, dtype=np.uint8)
    centre = buffer[margin:-margin]
    centre.reshape(n, row, row)[:, :SIZE, :SIZE] = grey

    # A diagonal neighbour lies on the unit circle, inside a square of pixels [a b; c d].
    # Interpolated bilinearly, it is as bright as a where d - a + bulge >= 0, and likewise for
    # the other corners, so one square settles a bit of each of its four pixels.
    wide = buffer.astype(np.int16)
    a, b, c, d = (wide[start:][: length + margin] for start in (0, 1, row, row + 1))
    bulge = (b + c - a - d).astype(np.float32)
    bulge *= np.float32(1 - np.sqrt(0.5))
    falling, rising = (d - a).astype(np.float32), (c - b).astype(np.float32)
    dip = -bulge
    bits = [
        buffer[margin + 1 :][:length] >= centre,
        (rising <= dip)[margin - row :],
        buffer[margin - row :][:length] >= centre,
        falling <= bulge,
        buffer[margin - 1 :][:length] >= centre,
        (rising >= bulge)[margin - 1 :],
        buffer[margin + row :][:length] >= centre,
        (falling >= dip)[margin:],
    ]
    codes = bits.pop()[:length].view(np.uint8)
    for bit in reversed(bits):
        codes += codes
        codes += bit[:length].view(np.uint8)
    return codes.reshape(n, row, row)[:, :SIZE, :SIZE]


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
        slots += cell_starts(_CELL, _BINS)
        cells = histograms(slots, pixel_shares(len(images), _CELL), len(_MIRRORED))
        features = self._smoothed(cells.reshape(-1, _GRID, _GRID, _BINS)).reshape(len(images), -1)
        if self.sqrt:
            np.sqrt(features, out=features)
        if self.mirror:
            features += features.take(_MIRRORED, axis=1)
        return self._weighted(features, _GRID, 2 if self.mirror else 1)
