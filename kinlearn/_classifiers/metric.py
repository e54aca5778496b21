"""Classifiers whose similarity is a bilinear form."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._pairs.families import in_order_of_use
from .._pairs.pairs import Pairs
from .._pairs.steps import PairTransformer
from .._pairs.validation import as_labels, as_vector_pairs
from .._solvers.cohort import COHORT_SIZE, covariance_root, nearest_means, score_variances
from .._utils.arrays import float_type, lengths, paired_dot, unit_length
from .._utils.memory import check_memory
from .._utils.parameters import check_option
from .._utils.typing import Array
from .base import PairClassifier, Scorer, check_direction

# A face's variance of scores counts as at least this share of the typical one.
_LEAST_VARIANCE = 1e-6


class _Standing(NamedTuple):
    """Two faces score ``a' M b * (scale_a + scale_b) - offset_a - offset_b``."""

    scale: Array
    offset: Array


class MetricClassifier(PairClassifier, PairTransformer):
    """Scores ``a' M b``, and may standardise it by how each face scores against the training faces.

    A subclass supplies ``_learn``, and ``_times_metric`` and ``_project`` unless ``M = I``.
    """

    _stored: tuple[str, ...] = ("cohort_mean_", "cohort_spread_", "cohort_")

    normalize: bool | str
    n_features_in_: int

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the similarity and its calibration.

        Parameters
        ----------
        X : Pairs or array-like
            Pairs of feature vectors.
        y : array-like of shape (n_pairs,)
            Labels, of which the larger means kin.
        """
        pairs = as_vector_pairs(X, self, reset=True)
        kin, classes = as_labels(y, len(pairs))
        check_option("normalize", self.normalize, (False, True, "nearest"))
        check_direction(pairs.faces, pairs.index, kin)
        optimism = self._learn(pairs, kin)
        vectors = self._vectors(pairs.faces)
        mapped = self._times_metric(vectors)
        self._keep_cohort(mapped, pairs.index)
        self._calibrate(self._similarity(vectors, mapped, pairs.index, optimism), kin)
        self.classes_ = classes
        return self

    def pair_similarity(self, X: Any) -> Array:
        """Return each pair's score before calibration. Larger means more alike."""
        pairs = self._checked(X)
        vectors = self._vectors(pairs.faces)
        return self._similarity(vectors, self._times_metric(vectors), pairs.index)

    def transform(self, X: Any) -> Pairs:
        """Map the faces to the learned space, where a pair's dot product is ``a' M b``."""
        pairs = self._checked(X)
        return pairs.with_faces(self._project(self._vectors(pairs.faces)))

    def embed(self, pairs: Pairs) -> Array:
        """Return each face's vector in the learned space, scaled by its features' length."""
        return self.transform(pairs).faces * lengths(pairs.faces)

    def _learn(self, pairs: Pairs, kin: Array) -> Array | float:
        """Fit ``M``, and return by how much each pair's ``a' M b`` gained from being fitted."""
        return 0.0

    def _check_room_for(self, n_matrices: int) -> None:
        check_memory(
            n_matrices * 8 * self.n_features_in_**2,
            f"{type(self).__name__} on {self.n_features_in_:,} features",
            "Put IntraClassWhitening() before it, to reduce them.",
        )

    def _vectors(self, faces: Array, dtype: Any = float) -> Array:
        return unit_length(faces, dtype)

    def _times_metric(self, vectors: Array) -> Array:
        return vectors

    def _project(self, vectors: Array) -> Array:
        return vectors

    def _checked(self, X: Any) -> Pairs:
        check_is_fitted(self, "classes_")
        return as_vector_pairs(X, self, reset=False)

    def _keep_cohort(self, mapped: Array, index: Array) -> None:
        """Keep what ``normalize`` needs of the training faces' rows ``a' M``."""
        if self.normalize == "nearest":
            used = in_order_of_use(index.ravel())[0]
            kept = np.random.default_rng(0).permutation(used)[:COHORT_SIZE]
            self.cohort_ = mapped[kept].astype(np.float32)
        elif self.normalize:
            # Scores are linear in the other face, so their mean and spread over the training
            # faces follow from those faces' first two moments.
            self.cohort_mean_ = mapped.mean(axis=0)
            self.cohort_spread_ = covariance_root(mapped - self.cohort_mean_)

    def _standing(self, vectors: Array) -> _Standing:
        halves = np.full(len(vectors), 0.5, vectors.dtype)
        if not self.normalize:
            return _Standing(halves, np.zeros_like(halves))
        if self.normalize == "nearest":
            return _Standing(halves, halves * nearest_means(vectors, self.cohort_))
        mean, root = self.cohort_mean_, self.cohort_spread_
        least = max(_LEAST_VARIANCE * float(np.vdot(root, root)) / len(mean), 1e-12)
        scale = halves / np.sqrt(score_variances(vectors, root.astype(vectors.dtype)) + least)
        return _Standing(scale, vectors @ mean.astype(vectors.dtype) * scale)

    def _similarity(
        self, vectors: Array, mapped: Array, index: Array, optimism: Array | float = 0.0
    ) -> Array:
        (scale, offset), (a, b) = self._standing(vectors), index.T
        product = paired_dot(mapped, vectors, index) - optimism
        return product * (scale[a] + scale[b]) - offset[a] - offset[b]

    def scorer(self, first: Pairs) -> Scorer:
        """Return a function that scores all of ``first`` with other faces, by one product."""
        ours = self._vectors(self._checked(first).faces)
        a, mapped = self._standing(ours), self.slope_ * self._times_metric(ours)
        bias = self.slope_ * (a.offset + self.threshold_)

        def score(second: Pairs) -> Array:
            dtype = float_type(second.faces)
            theirs = self._vectors(self._checked(second).faces, dtype)
            scores = mapped.astype(dtype) @ theirs.T
            if self.normalize:
                b = self._standing(theirs)
                scores *= a.scale.astype(dtype)[:, None] + b.scale
                scores -= self.slope_ * b.offset
            scores -= bias.astype(dtype)[:, None]
            return scores

        return score


class CosineClassifier(MetricClassifier):
    """Cosine similarity with a fitted threshold: the baseline that learns no metric.

    Parameters
    ----------
    normalize : bool or "nearest", default=False
        True standardises each score by how its two faces score against the training faces.
        "nearest" subtracts their mean score against the most alike 3% of those, and so keeps the
        vectors of up to 2,048 training faces in the model.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels of non-kin and kin.
    threshold_ : float
        The ``pair_similarity`` above which a pair is kin.
    slope_ : float
        The log-odds that one unit of similarity adds.

    Examples
    --------
    >>> from kinlearn import CosineClassifier
    >>> X = [[[1, 0], [2, 0.1]], [[0, 1], [0.1, 3]], [[1, 0], [0.1, 3]], [[0, 1], [2, 0.1]]]
    >>> CosineClassifier().fit(X, [1, 1, 0, 0]).predict([[[3, 1], [4, 1]]])
    array([1])
    """

    def __init__(self, *, normalize: bool | str = False) -> None:
        self.normalize = normalize
