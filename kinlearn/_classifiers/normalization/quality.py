"""Allowing for the quality of two photographs.

Blur, grain or a tint moves all faces the same way, so that two strangers seem related. Degraded
copies of training faces show which way that is, and how much likeness remains once it is ignored. A
smooth function of a picture's statistics then predicts that remainder for any new face.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist

from ..._faces.crops import map_crops
from ..._faces.quality import picture_statistics
from ..._pairs.pairs import Pairs
from ..._solvers.pca import whitening_matrix
from ..._utils.typing import Array
from ..._utils.workers import on_one_thread
from .copies import FACES_PER_CONDITION

_N_CENTRES, _KERNEL_WIDTH, _RIDGE, _SHRINKAGE = 100, 6.0, 0.1, 0.1
_FEWEST_PICTURES = 3
# A picture unlike any that was seen gets this quantile of all gains.
_UNKNOWN = 0.9
# With ``caution``, at least this share of the guess is kept. Then likeness below this many standard
# deviations is left alone, and the rest is taken with a margin that grows with it.
_LEAST_OF_GUESS, _NEGLIGIBLE, _MARGIN = 0.7, 0.1, 0.25


def statistics_of(crops: Pairs, side: int) -> Array:
    return map_crops(crops, side, picture_statistics, key=("quality", side))


class QualityOffset(NamedTuple):
    """How much likeness two strangers gain from a condition that they share.

    ``caution`` is 1 in stored models that have no other term for this gain, and otherwise 0. They
    take the first of a picture's statistics for a guess at it, which the others correct.
    """

    mean: Array
    whitening: Array
    centres: Array
    width: float
    coef: Array
    unknown: float
    caution: float = 0.0

    @classmethod
    def fit(cls, degraded_statistics: Array, clean_statistics: Array, gains: Array) -> Self:
        """Learn from each condition's gain, and from clean pictures, which have none."""
        statistics = np.vstack([degraded_statistics, clean_statistics[::2]]).astype(float)
        target = np.pad(gains.repeat(FACES_PER_CONDITION), (0, len(clean_statistics[::2])))
        mean, scale = statistics.mean(axis=0), statistics.std(axis=0) + 1e-6
        standard = (statistics - mean) / scale
        whitening = whitening_matrix(standard.T @ standard / len(standard), _SHRINKAGE, 1.0) / scale
        points = (statistics - mean) @ whitening.T
        centres = _centres(points)
        distances = cdist(points, centres, "sqeuclidean")
        width = _KERNEL_WIDTH * max(float(np.median(distances.min(axis=1))), 1e-6)
        kernel, unknown = np.exp(-distances / width), float(np.quantile(gains, _UNKNOWN))
        gram = kernel.T @ kernel + _RIDGE * np.eye(len(centres))
        coef = np.linalg.solve(gram, kernel.T @ (target - unknown))
        return cls(mean, whitening, centres, width, coef, unknown)

    def __call__(self, statistics: Array) -> Array:
        """Return a factor for each picture. A pair's offset is the product of its two."""
        distances = cdist((statistics - self.mean) @ self.whitening.T, self.centres, "sqeuclidean")
        guess = self.caution * statistics[:, 0]
        gains = self.unknown + guess + np.exp(-distances / self.width) @ self.coef
        gains = np.maximum(gains, _LEAST_OF_GUESS * guess)
        gains = np.maximum(gains - self.caution * _NEGLIGIBLE, 0)
        return np.sqrt(gains * (1 + self.caution * _MARGIN * gains))


def _centres(points: Array) -> Array:
    """Return the means of clusters. None is so small that a model would hold one picture's own."""
    from sklearn.cluster import KMeans

    distinct = np.unique(points, axis=0)
    count = max(1, min(_N_CENTRES, len(distinct) // FACES_PER_CONDITION))
    with on_one_thread():
        clusters = KMeans(count, n_init=1, random_state=0).fit(distinct)
    sizes = np.bincount(clusters.labels_, minlength=count)
    return np.asarray(clusters.cluster_centers_[sizes >= min(_FEWEST_PICTURES, int(sizes.max()))])
