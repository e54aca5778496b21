"""What the hand-made descriptors share."""

from functools import cache, lru_cache

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d

from .._faces.crops import map_crops
from .._faces.framing import KINFACEW, Framing
from .._pairs.pairs import Pairs
from .._pairs.steps import ImageTransformer
from .._solvers.pooling import centre_weights
from .._utils.parameters import check_number
from .._utils.typing import Array

SIZE = KINFACEW.size


@cache
def _keep_temporaries() -> None:
    """Free one large buffer, after which glibc stops handing smaller ones back to the system.

    The page faults of taking a block's temporary arrays again would triple a descriptor's time.
    """
    np.empty(30 * 2**20, dtype=np.uint8)


class Descriptor(ImageTransformer):
    """Describes 64 x 64 crops by a vector that depends on the parameters alone."""

    n_jobs: int | None

    @property
    def input_framing(self) -> Framing:
        """The crops that this step is made for."""
        return KINFACEW

    def _transform_pairs(self, pairs: Pairs) -> Pairs:
        key = f"{type(self)}{self.get_params() | {'n_jobs': None}}"
        features = map_crops(pairs, SIZE, self._describe_block, key=key, n_jobs=self.n_jobs)
        return pairs.with_faces(features)

    def _describe_block(self, images: Array) -> Array:
        _keep_temporaries()
        return self._describe(images)

    def _describe(self, images: Array) -> Array:
        """Map uint8 images ``(n, 64, 64, 3)`` to float32 vectors."""
        raise NotImplementedError


@lru_cache
def cell_starts(cell: int, n_bins: int) -> Array:
    """Return, for each pixel, where its cell's histogram starts."""
    place = np.arange(SIZE) // cell
    return (n_bins * np.add.outer(place * (SIZE // cell), place)).astype(np.int32)


@lru_cache(maxsize=4)
def pixel_shares(n_faces: int, cell: int) -> Array:
    """Return what each pixel adds to its cell's histogram, if that is to sum to 1."""
    return np.full((n_faces, SIZE, SIZE), 1 / cell**2, dtype=np.float32)


def histograms(slots: Array, weights: Array, length: int) -> Array:
    """Sum each face's weights by slot. SciPy does all faces in one call, without the GIL."""
    starts = np.arange(0, slots.size + 1, slots[0].size, dtype=np.int32)
    return sparse.csr_array(
        (weights.ravel(), slots.ravel(), starts), (len(slots), length)
    ).toarray()


@lru_cache
def _blur_matrix(grid: int, merge: int, sigma: float) -> Array:
    means = np.eye(grid // merge, dtype=np.float32).repeat(merge, axis=1) / merge
    return gaussian_filter1d(means, sigma, axis=0) if sigma else means


@lru_cache
def _feature_weights(grid: int, n_bins: int, focus: float, n_views: int) -> Array:
    return (centre_weights(grid, focus) / n_views).repeat(n_bins)


class CellDescriptor(Descriptor):
    """A descriptor made of histograms on a grid, ``(n, rows, columns, bins)``.

    Every matrix product is taken face by face, so that its rounding does not depend on the
    other faces of a block.
    """

    smoothing: float
    focus: float

    def _smoothed(self, cells: Array, merge: int = 1) -> Array:
        """Average ``merge`` x ``merge`` cells into one, and blur the resulting grid."""
        sigma = check_number("smoothing", self.smoothing, top=SIZE)
        if not sigma and merge == 1:
            return cells
        n, grid = cells.shape[:2]
        blur = _blur_matrix(grid, merge, sigma)
        return blur @ (blur @ cells.reshape(n, grid, -1)).reshape(n, len(blur), grid, -1)

    def _weighted(self, features: Array, grid: int, n_views: int) -> Array:
        """Turn the sum of some views of each face into their mean, weighted towards the centre."""
        focus = check_number("focus", self.focus)
        features *= _feature_weights(grid, features.shape[1] // grid**2, focus, n_views)
        return features
