"""Classifiers whose similarity is a bilinear form."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.utils.validation import check_is_fitted

from .._pairs.families import in_order_of_use
from .._pairs.pairs import Pairs, PairsLike
from .._pairs.steps import PairTransformer
from .._pairs.validation import as_labels, as_vector_pairs, as_weights, check_direction
from .._scoring.calibration import Calibration
from .._scoring.scorer import PairClassifier
from .._scoring.templates import Templates
from .._solvers.cohort import COHORT_SIZE, covariance_root, nearest_means
from .._utils.arrays import dot_products, lengths, sides_of, unit_length, working_type
from .._utils.memory import check_memory
from .._utils.parameters import check_option
from .._utils.typing import Array

# A face's variance of scores counts as at least this share of the typical one.
_LEAST_VARIANCE = 1e-6


class MetricClassifier(PairClassifier, PairTransformer):
    """Scores ``a' M b``, and may standardise it by how each face scores against the training faces.

    A subclass supplies ``_learn``, and ``_times_metric`` and ``_project`` unless ``M = I``.
    """

    _stored: tuple[str, ...] = ("cohort_mean_", "cohort_spread_", "cohort_")
    _compare_params = ("normalize",)

    normalize: bool | str
    n_features_in_: int

    def fit(self, X: PairsLike, y: ArrayLike | None = None) -> Self:
        """Learn the similarity and its calibration.

        Parameters
        ----------
        X : Pairs or array-like
            Pairs of feature vectors.
        y : array-like of shape (n_pairs,)
            Labels, of which the larger means kin.
        """
        return self._fit(X, y, None)

    def _fit(self, X: PairsLike, y: ArrayLike | None, sample_weight: ArrayLike | None) -> Self:
        pairs = as_vector_pairs(X, self, reset=True)
        weight = as_weights(sample_weight, len(pairs))
        if not weight.all():
            as_labels(y, len(pairs))
            return self._fit(pairs[weight > 0], np.asarray(y)[weight > 0], weight[weight > 0])
        kin, classes = as_labels(y, len(pairs))
        check_option("normalize", self.normalize, (False, True, "nearest"))
        check_direction(pairs.faces, pairs.index, kin)
        optimism = self._learn(pairs, kin, weight)
        faces = self._templates(pairs.faces)
        self._keep_cohort(faces.mapped, pairs.index)
        products = dot_products(faces.mapped, faces.vectors, pairs.index) - optimism
        similarity = self._normalized(products, faces, faces, pairs.index)
        self.calibration_ = Calibration.fit(similarity, kin, counts=weight)
        self.classes_ = classes
        return self

    def encode(self, pairs: Pairs) -> Templates:
        """Return each face's template. Its embedding is as long as its features are."""
        return self._templates(self._checked(pairs).faces)

    def compare(self, first: Templates, second: Templates, index: Array | None = None) -> Array:
        """Return the similarities of the templates in ``index``, or of all against all."""
        products = dot_products(first.mapped, second.vectors, index)
        return self._normalized(products, first, second, index)

    def transform(self, X: PairsLike) -> Pairs:
        """Map the faces to the learned space, where a pair's dot product is ``a' M b``."""
        pairs = self._checked(X)
        return pairs.with_faces(self._project(self._vectors(pairs.faces)))

    def _templates(self, faces: Array) -> Templates:
        return Templates(
            vectors=self._vectors(faces, working_type(faces)),
            length=lengths(faces),
            mapped=lambda t: self._times_metric(t.vectors),
            standing=lambda t: self._standing(t.vectors),
            embedding=lambda t: self._project(t.vectors) * t.length,
        )

    def _learn(self, pairs: Pairs, kin: Array, weight: Array) -> Array | float:
        """Fit ``M``, and return by how much each pair's ``a' M b`` gained from being fitted."""
        return 0.0

    def _check_room_for(self, n_matrices: int) -> None:
        check_memory(
            n_matrices * 8 * self.n_features_in_**2,
            f"{type(self).__name__} on {self.n_features_in_:,} features",
            "Put IntraClassWhitening() before it, to reduce them.",
        )

    def _vectors(self, faces: Array, dtype: DTypeLike = float) -> Array:
        return unit_length(faces, dtype)

    def _times_metric(self, vectors: Array) -> Array:
        return vectors

    def _project(self, vectors: Array) -> Array:
        return vectors

    def _checked(self, X: PairsLike) -> Pairs:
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

    def _standing(self, vectors: Array) -> Array:
        """Return each face's scale and offset against the training faces, as two rows."""
        halves = np.full(len(vectors), 0.5, vectors.dtype)
        if self.normalize == "nearest":
            return np.array([halves, halves * nearest_means(vectors, self.cohort_)])
        mean, root = self.cohort_mean_, self.cohort_spread_
        least = max(_LEAST_VARIANCE * float(np.vdot(root, root)) / len(mean), 1e-12)
        spread = vectors @ root.astype(vectors.dtype)
        scale = halves / np.sqrt(np.vecdot(spread, spread) + least)
        return np.array([scale, vectors @ mean.astype(vectors.dtype) * scale])

    def _normalized(
        self, products: Array, first: Templates, second: Templates, index: Array | None
    ) -> Array:
        """Turn each ``a' M b`` into ``a' M b * (scale_a + scale_b) - offset_a - offset_b``."""
        if self.normalize:
            ours, theirs = first.standing.astype(products.dtype), second.standing
            products *= np.add(*sides_of(ours[0], theirs[0], index))
            for offsets in sides_of(ours[1], theirs[1], index):
                products -= offsets
        return products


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
