"""What the hand-made descriptors share."""

from functools import lru_cache, partial

import numpy as np
from scipy.ndimage import gaussian_filter1d

from .._core.base import ImageTransformer
from .._core.crops import read_crop
from .._core.face_map import map_faces
from .._core.images import centre_weights
from .._core.pairs import Pairs
from .._core.typing import Array
from .._core.validation import check_number

SIZE = 64


class Descriptor(ImageTransformer):
    """Describes 64 x 64 crops by a vector that depends on the parameters alone."""

    n_jobs: int | None

    def _transform_faces(self, pairs: Pairs) -> Array:
        settings = {**self.get_params(), "n_jobs": None}
        return map_faces(
            pairs,
            partial(read_crop, size=SIZE),
            self._describe,
            key=f"{type(self)}{settings}",
            n_jobs=self.n_jobs,
        )

    def _describe(self, images: Array) -> Array:
        """Map uint8 images ``(n, 64, 64, 3)`` to float32 vectors."""
        raise NotImplementedError


def cell_starts(cell: int, n_bins: int) -> Array:
    """Return, for each pixel, where its cell's histogram starts."""
    place = np.arange(SIZE) // cell
    return (n_bins * np.add.outer(place * (SIZE // cell), place)).astype(np.uint16)


@lru_cache
def _blur_matrix(grid: int, sigma: float) -> Array:
    return gaussian_filter1d(np.eye(grid, dtype=np.float32), sigma, axis=0)


class CellDescriptor(Descriptor):
    """A descriptor made of histograms on a grid, ``(n, rows, columns, bins)``."""

    smoothing: float
    focus: float

    def _smoothed(self, cells: Array) -> Array:
        if not (sigma := check_number("smoothing", self.smoothing, top=SIZE)):
            return cells
        n, grid = cells.shape[:2]
        blur = _blur_matrix(grid, sigma)
        return blur @ (blur @ cells.reshape(n, grid, -1)).reshape(cells.shape)

    def _focused(self, cells: Array) -> Array:
        """Weigh the cells, and lay them end to end."""
        weights = centre_weights(cells.shape[1], check_number("focus", self.focus))
        return cells.reshape(len(cells), -1) * weights.repeat(cells.shape[3])
