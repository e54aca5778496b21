"""Histograms of oriented gradients."""

from functools import cache

import numpy as np

from .._core.images import to_grey
from .._core.typing import Array
from .._core.validation import check_option
from ._base import SIZE, CellDescriptor, cell_starts

_CELL, _BINS = 4, 9
_GRID = SIZE // _CELL
_SLOPES = np.arange(-255, 256)


@cache
def _sectors(signed: bool) -> tuple[Array, Array]:
    """Sort every gradient that 8-bit pixels can have by its bin and its mirror image's bin.

    Return each gradient's sector, and the two matrices that sum sectors into bins. One count
    of the sectors then serves both the face and its mirror image.
    """
    span = 360 if signed else 180
    bins = (np.rad2deg(np.arctan2(_SLOPES[:, None], _SLOPES)) % span // (span / _BINS)).astype(int)
    both = (bins * _BINS + bins[:, ::-1]).ravel()
    used = np.bincount(both) > 0
    folds = np.eye(_BINS, dtype=np.float32)[np.array(np.divmod(np.flatnonzero(used), _BINS))]
    return (np.cumsum(used) - 1).astype(np.uint8)[both], folds


def _histograms(grey: Array, signed: bool) -> tuple[Array, Array]:
    """Return the mean gradient magnitude by small cell and bin, of the faces and their mirrors."""
    grey = grey.astype(np.float32)
    down, right = np.zeros_like(grey), np.zeros_like(grey)
    np.subtract(grey[:, 2:], grey[:, :-2], out=down[:, 1:-1])
    np.subtract(grey.ravel()[2:], grey.ravel()[:-2], out=right.ravel()[1:-1])
    right[:, :, [0, -1]] = 0
    sector, folds = _sectors(signed)
    n_sectors = folds.shape[1]
    entry = (down * len(_SLOPES) + right + len(sector) // 2).astype(np.intp)
    slots = sector.take(entry) + cell_starts(_CELL, n_sectors)
    sums = [
        np.bincount(face.ravel(), magnitudes.ravel(), _GRID**2 * n_sectors)
        for face, magnitudes in zip(slots, np.sqrt(down**2 + right**2), strict=True)
    ]
    # One product for each face, so that its rounding does not depend on the others in the block.
    counted = np.array(sums, dtype=np.float32).reshape(len(grey), -1, n_sectors)
    cells = counted @ (folds[:, None] / (255 * _CELL**2))
    direct, mirrored = cells.reshape(2, len(grey), _GRID, _GRID, _BINS)
    return direct, mirrored[:, :, ::-1]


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
        direct, mirrored = _histograms(to_grey(images), bool(self.signed))
        features = self._both_sizes(direct)
        return (features + self._both_sizes(mirrored)) / 2 if self.mirror else features

    def _both_sizes(self, small: Array) -> Array:
        rows = small[:, ::2] + small[:, 1::2]
        large = (rows[:, :, ::2] + rows[:, :, 1::2]) / 4
        return np.hstack([self._focused(self._normed(self._smoothed(c))) for c in (small, large)])

    def _normed(self, cells: Array) -> Array:
        if self.norm == "sqrt":
            return np.sqrt(cells)
        return cells / np.sqrt(np.einsum("...b,...b", cells, cells) + 1e-10)[..., None]
