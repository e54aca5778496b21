"""Allowing for the quality of two photographs.

Blur, grain or a tint moves all faces the same way, so that two strangers seem related. Degraded
copies of training faces show which way that is, and how much likeness remains once it is ignored. A
smooth function of a picture's statistics then predicts that remainder for any new face.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist

from ..._faces.crops import map_crops
from ..._faces.degradation import degrade
from ..._faces.face_map import map_faces
from ..._faces.quality import picture_statistics
from ..._pairs.digests import digests
from ..._pairs.pairs import Pairs, unpaired
from ..._solvers.scatter import whitening_matrix
from ..._utils.typing import Array

FACES_PER_CONDITION = 10
_N_CONDITIONS = (104, 260)
_N_CENTRES, _KERNEL_WIDTH, _RIDGE, _SHRINKAGE = 100, 6.0, 0.1, 0.1
# A picture unlike any that was seen gets that guess, plus this quantile of all gains.
_UNKNOWN = 0.8
# The correction keeps at least this share of the guess.
_LEAST_OF_GUESS = 0.7
# Likeness below this many standard deviations is left alone. The rest is taken with a margin that
# grows with it, as the error of the prediction does.
_NEGLIGIBLE, _MARGIN = 0.1, 0.25


class DegradedCopies(NamedTuple):
    """Copies of training faces, one condition after the other, beside their originals.

    ``degraded`` and ``clean`` hold pictures at first, and then what a model's steps make of them.
    """

    degraded: Array
    clean: Array
    degraded_statistics: Array
    clean_statistics: Array
    family: Array

    @classmethod
    def of(cls, crops: Array, family: Array) -> Self:
        """Choose by the crops' content, so that the folds of a search share most copies."""
        n_conditions = int(np.clip(len(crops) // FACES_PER_CONDITION, *_N_CONDITIONS))
        lots = np.frombuffer(b"".join(digests(crops)), dtype=np.uint64)[::2]
        mixers = np.random.default_rng(0).integers(2**63, size=n_conditions, dtype=np.uint64)
        rows = np.concatenate(
            [np.resize(np.argsort(lots * (2 * mixer + 1)), FACES_PER_CONDITION) for mixer in mixers]
        )
        conditions = np.arange(n_conditions).repeat(FACES_PER_CONDITION).tolist()
        clean = crops[rows]
        degraded = map_faces(unpaired(clean), degrade, key="degrade", arguments=conditions)
        after, before = (
            statistics_of(unpaired(c, cropped=True), len(c[0])) for c in (degraded, clean)
        )
        return cls(degraded, clean, after, before, family[rows])

    def mapped(self, function: Callable[[Pairs], Array]) -> "DegradedCopies":
        degraded, clean = (function(unpaired(faces, cropped=True)) for faces in self[:2])
        return self._replace(degraded=degraded, clean=clean)


def statistics_of(crops: Pairs, side: int) -> Array:
    return map_crops(crops, side, picture_statistics, key=("quality", side))


def by_condition(rows: Array) -> Array:
    return rows.reshape(-1, FACES_PER_CONDITION, *rows.shape[1:])


class QualityOffset(NamedTuple):
    """How much likeness two strangers gain from a condition that they share.

    The first of a picture's statistics is a guess at that gain, which the others correct.
    """

    mean: Array
    whitening: Array
    centres: Array
    width: float
    coef: Array
    unknown: float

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
        coef = np.linalg.solve(gram, kernel.T @ (target - unknown - statistics[:, 0]))
        return cls(mean, whitening, centres, width, coef, unknown)

    def __call__(self, statistics: Array) -> Array:
        """Return a factor for each picture. A pair's offset is the product of its two."""
        distances = cdist((statistics - self.mean) @ self.whitening.T, self.centres, "sqeuclidean")
        gains = self.unknown + statistics[:, 0] + np.exp(-distances / self.width) @ self.coef
        gains = np.maximum(gains, _LEAST_OF_GUESS * statistics[:, 0])
        gains = np.maximum(gains - _NEGLIGIBLE, 0)
        return np.sqrt(gains * (1 + _MARGIN * gains))


def _centres(points: Array) -> Array:
    from sklearn.cluster import KMeans

    distinct = np.unique(points, axis=0)
    count = max(1, min(_N_CENTRES, len(distinct) // FACES_PER_CONDITION))
    return np.asarray(KMeans(count, n_init=1, random_state=0).fit(distinct).cluster_centers_)
