"""Classifiers whose similarity is a bilinear form."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._pairs.families import in_order_of_use
from .._pairs.pairs import Pairs
from .._pairs.steps import PairTransformer
from .._pairs.validation import as_labels, as_vector_pairs
from .._solvers.losses import paired_dot
from .._utils.parameters import check_memory, check_option
from .._utils.typing import Array
from .base import PairClassifier, Scorer, check_direction, lengths, unit_length

_STRIP = 40
# With normalize="nearest": the training faces that are kept, and the nearest of them.
_COHORT, _NEAREST_SHARE, _FEWEST_NEAREST = 2048, 0.03, 20


class _Embedded(NamedTuple):
    """Two faces score ``a' M b * (scale_a + scale_b) - offset_a - offset_b``."""

    vectors: Array
    scale: Array
    offset: Array


def _covariance_root(centred: Array) -> Array:
    """Return a lower triangular root, with no more columns than there are rows or features."""
    root = centred
    if len(centred) > 10 * centred.shape[1]:  # The QR of a tall matrix is slow.
        values, basis = np.linalg.eigh(centred.T @ centred)
        root = (basis * np.sqrt(np.maximum(values, 0))).T
    return np.transpose(np.linalg.qr(root, mode="r")) / np.sqrt(len(centred))


def _squared_lengths(vectors: Array, lower: Array) -> Array:
    """Return those of the rows of ``vectors @ lower``, skipping the zeros above its diagonal."""
    total = np.zeros(len(vectors), vectors.dtype)
    for start in range(0, lower.shape[1], _STRIP):
        part = vectors[:, start:] @ lower[start:, start : start + _STRIP]
        total += np.einsum("ij,ij->i", part, part)
    return total


def _nearest_means(vectors: Array, cohort: Array) -> Array:
    """Return the mean of each face's best scores against the cohort."""
    count = min(len(cohort), max(_FEWEST_NEAREST, round(_NEAREST_SHARE * len(cohort))))
    columns = cohort.T.astype(vectors.dtype)
    blocks = (
        vectors[start : start + _COHORT] @ columns for start in range(0, len(vectors), _COHORT)
    )
    return np.concatenate([np.partition(b, -count)[:, -count:].mean(axis=1) for b in blocks])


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
        if self.normalize == "nearest":
            used = in_order_of_use(pairs.index.ravel())[0]
            kept = np.random.default_rng(0).permutation(used)[:_COHORT]
            self.cohort_ = self._times_metric(self._vectors(pairs.faces[kept])).astype(np.float32)
        elif self.normalize:
            cohort = self._times_metric(self._vectors(pairs.faces))
            self.cohort_mean_ = cohort.mean(axis=0)
            self.cohort_spread_ = _covariance_root(cohort - self.cohort_mean_)
        self._calibrate(self._similarity(pairs, optimism), kin)
        self.classes_ = classes
        return self

    def pair_similarity(self, X: Any) -> Array:
        """Return each pair's score before calibration. Larger means more alike."""
        return self._similarity(self._checked(X))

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

    def _embed(self, faces: Array, dtype: Any = float) -> _Embedded:
        vectors = self._vectors(faces, dtype)
        if not self.normalize or self.normalize == "nearest":
            offset = (
                _nearest_means(vectors, self.cohort_) / 2 if self.normalize else 0 * vectors[:, 0]
            )
            return _Embedded(vectors, np.full(len(faces), 0.5, dtype), offset)
        # Scores are linear in the other face, so their mean and spread over the training
        # faces follow from those faces' first two moments.
        floor = (
            1e-6 * float(np.vdot(self.cohort_spread_, self.cohort_spread_)) / len(self.cohort_mean_)
        )
        scale = 0.5 / np.sqrt(
            _squared_lengths(vectors, self.cohort_spread_.astype(dtype)) + max(floor, 1e-12)
        )
        return _Embedded(vectors, scale, vectors @ self.cohort_mean_.astype(dtype) * scale)

    def _similarity(self, pairs: Pairs, optimism: Array | float = 0.0) -> Array:
        vectors, scale, offset = self._embed(pairs.faces)
        a, b = pairs.index.T
        product = paired_dot(self._times_metric(vectors), vectors, pairs.index) - optimism
        return product * (scale[a] + scale[b]) - offset[a] - offset[b]

    def scorer(self, first: Pairs) -> Scorer:
        """Return a function that scores all of ``first`` with other faces, by one product."""
        a = self._embed(self._checked(first).faces)
        mapped = self.slope_ * self._times_metric(a.vectors)
        bias = self.slope_ * (a.offset + self.threshold_)

        def score(second: Pairs) -> Array:
            dtype = np.result_type(second.faces.dtype, np.float32)
            b = self._embed(self._checked(second).faces, dtype)
            scores = mapped.astype(dtype) @ b.vectors.T
            if self.normalize:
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
