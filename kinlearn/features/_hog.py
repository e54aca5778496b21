"""Histograms of oriented gradients."""

from functools import cache

import numpy as np

from .._core.images import to_grey
from .._core.typing import Array
from .._core.validation import check_option
from ._base import SIZE, CellDescriptor, cell_starts

_CELL, _BINS = 4, 9
_GRID = SIZE // _CELL
_CELL_START = cell_starts(_CELL, _BINS)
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
    slots = (
        table.take((down * len(_SLOPES) + right + len(table) // 2).astype(np.intp)) + _CELL_START
    )
    magnitudes = np.sqrt(down**2 + right**2)
    sums = [
        np.bincount(face.ravel(), weights.ravel(), _GRID**2 * _BINS)
        for face, weights in zip(slots, magnitudes, strict=True)
    ]
    return np.array(sums, dtype=np.float32).reshape(n, _GRID, _GRID, _BINS) / (255 * _CELL**2)


class HOG(CellDescriptor):
    """Histograms of oriented gradients: 9 bins in cells of 4, then of 8 pixels, 2,880 in all.

    Faces are resized to 64 x 64 grey pixels. With ``norm="l2"`` and the other options off, it
    equals scikit-image's ``hog`` with one cell in a block, at those two cell sizes.

    Parameters
    ----------
    signed : bool, default=True
        Spread the bins over 360 degrees, to tell dark-to-light from light-to-dark edges.
    norm : {"sqrt", "l2"}, default="sqrt"
        Take the square root of each bin, or scale each cell to unit length.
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
    >>> from kinlearn.features import HOG
    >>> HOG().transform(make_kin_faces(10, random_state=0).X.faces).shape
    (20, 2880)
    """

    def __init__(
        self,
        *,
        signed: bool = True,
        norm: str = "sqrt",
        smoothing: float = 0.5,
        focus: float = 0.75,
        mirror: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.signed = signed
        self.norm = norm
        self.smoothing = smoothing
        self.focus = focus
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
        return np.hstack([self._focused(self._normed(self._smoothed(c))) for c in (small, large)])

    def _normed(self, cells: Array) -> Array:
        if self.norm == "sqrt":
            return np.sqrt(cells)
        return cells / np.sqrt(np.einsum("...b,...b", cells, cells) + 1e-10)[..., None]
