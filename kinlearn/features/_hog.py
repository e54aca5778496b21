"""Histograms of oriented gradients."""

from functools import cache

import numpy as np

from .._faces.images import to_grey
from .._utils.parameters import check_option
from .._utils.typing import Array
from ._base import SIZE, CellDescriptor, cell_starts, histograms

_CELL, _BINS = 4, 9
_GRID = SIZE // _CELL
_SLOPES = np.arange(-255, 256)


@cache
def _sectors(signed: bool) -> tuple[Array, Array]:
    """Sort every gradient that 8-bit pixels can have by its bin and its mirror image's bin.

    Return each gradient's sector, and the matrix that sums sectors into the bins of both views.
    One count of the sectors then serves both the face and its mirror image.
    """
    span = 360 if signed else 180
    bins = (np.rad2deg(np.arctan2(_SLOPES[:, None], _SLOPES)) % span // (span / _BINS)).astype(int)
    both = (bins * _BINS + bins[:, ::-1]).ravel()
    used = np.bincount(both) > 0
    one_hot = np.eye(_BINS, dtype=np.float32)
    folds = np.hstack([one_hot[view] for view in np.divmod(np.flatnonzero(used), _BINS)])
    return (np.cumsum(used) - 1).astype(np.int32)[both], folds


def _cells(grey: Array, signed: bool, n_views: int) -> Array:
    """Return the mean gradient magnitude by small cell, with the bins of each view in turn."""
    down, right = np.empty_like(grey), np.empty_like(grey)
    np.subtract(grey[:, 2:], grey[:, :-2], out=down[:, 1:-1])
    np.subtract(grey.ravel()[2:], grey.ravel()[:-2], out=right.ravel()[1:-1])
    down[:, :: SIZE - 1] = right[:, :, 0] = right[:, :, -1] = 0
    sector, folds = _sectors(signed)
    entry = down * len(_SLOPES)
    entry += right
    entry += len(sector) // 2
    slots = sector.take(entry.astype(np.intp))
    slots += cell_starts(_CELL, len(folds))
    squares = np.square(down, out=down)
    squares += np.square(right, out=right)
    sums = histograms(slots, np.sqrt(squares, out=squares), _GRID**2 * len(folds))
    cells = sums.reshape(len(grey), -1, len(folds)) @ (
        folds[:, : n_views * _BINS] / (255 * _CELL**2)
    )
    return cells.reshape(len(grey), _GRID, _GRID, -1)


@cache
def _places(grid: int) -> tuple[Array, Array]:
    """Return where the face's features lie among those of both views, and the mirror image's."""
    places = np.arange(grid**2 * 2 * _BINS).reshape(grid, grid, 2, _BINS)
    return places[:, :, 0].ravel(), places[:, ::-1, 1].ravel()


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
        cells = _cells(to_grey(images), bool(self.signed), 2 if self.mirror else 1)
        return np.hstack([self._features(self._smoothed(cells, merge)) for merge in (1, 2)])

    def _features(self, cells: Array) -> Array:
        n, grid = cells.shape[:2]
        bins = cells.reshape(n, -1, _BINS)
        if self.norm == "sqrt":
            bins = np.sqrt(bins)
        else:
            bins = bins / np.sqrt(np.square(bins) @ np.ones((_BINS, 1), np.float32) + 1e-10)
        features = bins.reshape(n, -1)
        if not self.mirror:
            return self._weighted(features, grid, 1)
        direct, mirrored = (features.take(places, axis=1) for places in _places(grid))
        return self._weighted(direct + mirrored, grid, 2)
