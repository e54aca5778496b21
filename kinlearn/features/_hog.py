"""Histograms of oriented gradients."""

from functools import cache

import numpy as np

from .._core.images import to_grey
from .._core.typing import Array
from .._core.validation import check_option
from ._base import SIZE, Descriptor

_CELL, _BINS = 4, 9
_GRID = SIZE // _CELL
_CELL_START = _BINS * np.add.outer(np.arange(SIZE) // _CELL * _GRID, np.arange(SIZE) // _CELL)
_SLOPES = np.arange(-255, 256)


@cache
def _bin_table(signed: bool) -> Array:
    """Return the orientation bin of every gradient that 8-bit pixels can have."""
    span = 360 if signed else 180
    degrees = np.rad2deg(np.arctan2(_SLOPES[:, None], _SLOPES)) % span
    return (degrees // (span / _BINS)).astype(np.uint8).ravel()


def _histograms(grey: Array, signed: bool) -> Array:
    """Return the mean gradient magnitude in each small cell and orientation."""
    n, grey = len(grey), grey.astype(np.float32)
    down, right = np.zeros_like(grey), np.zeros_like(grey)
    np.subtract(grey[:, 2:], grey[:, :-2], out=down[:, 1:-1])
    np.subtract(grey.ravel()[2:], grey.ravel()[:-2], out=right.ravel()[1:-1])
    right[:, :, [0, -1]] = 0
    table = _bin_table(signed)
    entry = (down * len(_SLOPES) + right + len(table) // 2).astype(np.intp)
    slots = table.take(entry) + _CELL_START
    length = _GRID**2 * _BINS
    slots += length * np.arange(n)[:, None, None]
    sums = np.bincount(slots.ravel(), np.sqrt(down**2 + right**2).ravel(), n * length)
    return sums.astype(np.float32).reshape(n, _GRID, _GRID, _BINS) / (255 * _CELL**2)


class HOG(Descriptor):
    """Histograms of oriented gradients: 9 bins in cells of 4, then of 8 pixels, 2,880 in all.

    Faces are resized to 64 x 64 grey pixels. ``HOG(signed=False, norm="l2", mirror=False)``
    equals scikit-image's ``hog`` with one cell in a block, at those two cell sizes.

    Parameters
    ----------
    signed : bool, default=True
        Spread the bins over 360 degrees, to tell dark-to-light from light-to-dark edges.
    norm : {"sqrt", "l2"}, default="sqrt"
        Take the square root of each bin, or scale each cell to unit length.
    mirror : bool, default=True
        Average the descriptors of the face and its mirror image.
    n_jobs : int, default=None
        The number of joblib workers.

    Examples
    --------
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.features import HOG
    >>> HOG().transform(make_kin_faces(10, random_state=0).X.faces).shape
    (20, 2880)
    """

    def __init__(
        self,
        *,
        signed: bool = True,
        norm: str = "sqrt",
        mirror: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.signed = signed
        self.norm = norm
        self.mirror = mirror
        self.n_jobs = n_jobs

    def _describe(self, images: Array) -> Array:
        check_option("norm", self.norm, ("sqrt", "l2"))
        grey = to_grey(images)
        features = self._describe_grey(grey)
        return (features + self._describe_grey(grey[:, :, ::-1])) / 2 if self.mirror else features

    def _describe_grey(self, grey: Array) -> Array:
        small = _histograms(grey, bool(self.signed))
        rows = small[:, ::2] + small[:, 1::2]
        large = (rows[:, :, ::2] + rows[:, :, 1::2]) / 4
        cells = np.hstack([grid.reshape(len(grey), -1, _BINS) for grid in (small, large)])
        if self.norm == "sqrt":
            np.sqrt(cells, out=cells)
        else:
            cells /= np.sqrt(np.einsum("ncb,ncb->nc", cells, cells) + 1e-10)[:, :, None]
        return cells.reshape(len(grey), -1)
