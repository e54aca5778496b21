"""Bridges between pairs and scikit-learn's ordinary estimators."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, MetaEstimatorMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from .._pairs.leakage import remember_training, warn_if_scored_on_training
from .._pairs.pairs import Pairs, PairsLike
from .._pairs.steps import PairTransformer
from .._pairs.validation import as_pairs, as_vector_pairs
from .._utils.arrays import TILE, blocks, float_type
from .._utils.memory import check_memory
from .._utils.parameters import check_option
from .._utils.stored import Stored
from .._utils.typing import Array


class PerFace(MetaEstimatorMixin, PairTransformer):
    """Apply any transformer to the distinct faces, and keep them paired.

    This is also the way to join descriptors: ``PerFace(make_union(LBP(), HOG()))``.

    Parameters
    ----------
    transformer : estimator
        It is fitted without labels, on one row for each face.

    Attributes
    ----------
    transformer_ : estimator
        The fitted copy.

    Examples
    --------
    >>> from sklearn.pipeline import make_union
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.features import HOG, LBP
    >>> from kinlearn.preprocessing import PerFace
    >>> PerFace(make_union(LBP(), HOG())).fit_transform(make_kin_faces(5).X).shape
    (10, 2, 6656)
    """

    _stored = ("transformer_",)

    def __init__(self, transformer: BaseEstimator) -> None:
        self.transformer = transformer

    def fit(self, X: PairsLike, y: ArrayLike | None = None) -> Self:
        """Fit the transformer on the distinct faces."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: PairsLike, y: ArrayLike | None = None) -> Pairs:
        """Fit, and return the transformed pairs."""
        transformer, pairs = clone(self.transformer), as_pairs(X)
        result = self._apply(transformer.fit_transform, pairs)
        remember_training(self, pairs)
        self.transformer_ = transformer
        return result

    def transform(self, X: PairsLike) -> Pairs:
        """Return the transformed pairs."""
        check_is_fitted(self, "transformer_")
        warn_if_scored_on_training(self, pairs := as_pairs(X))
        return self._apply(self.transformer_.transform, pairs)

    @property
    def n_features_in_(self) -> int:
        """The number of features of one face."""
        return int(self.transformer_.n_features_in_)

    @staticmethod
    def _apply(method: Callable[[Array], Any], pairs: Pairs) -> Pairs:
        # A transformer with copy=False would otherwise write to the caller's faces.
        with config_context(transform_output="default"):
            faces = method(pairs.faces.copy())
        return pairs.with_faces(faces.toarray() if sparse.issparse(faces) else faces)


# Each writes its result to ``out``.
_COMBINATIONS: dict[str, Callable[..., Any]] = {
    "absdiff": lambda a, b, out: np.abs(a - b, out=out),
    "product": np.multiply,
    "sum": np.add,
    "first": lambda a, _, out: np.copyto(out, a),
    "second": lambda _, b, out: np.copyto(out, b),
}


class FlattenPairs(Stored, TransformerMixin, BaseEstimator):
    """Turn each pair into one row, for any ordinary classifier.

    It must be the last pair step, because a flat row no longer says whose face is whose.

    Parameters
    ----------
    parts : tuple of str, default=("absdiff", "product")
        The blocks of columns, from "absdiff", "product", "sum", "first" and "second". The
        first three are the same either way round.

    Examples
    --------
    >>> from kinlearn.preprocessing import FlattenPairs
    >>> FlattenPairs().fit_transform([[[1.0, 2.0], [3.0, 5.0]]])
    array([[ 2.,  3.,  3., 10.]])
    """

    _stored = ("_sklearn_output_config",)  # What set_output chose.

    def __init__(self, parts: tuple[str, ...] = ("absdiff", "product")) -> None:
        self.parts = parts

    def fit(self, X: PairsLike, y: ArrayLike | None = None) -> Self:
        """Record the number of features."""
        as_vector_pairs(X, self, reset=True)
        for part in self._parts or [None]:
            check_option("Each part", part, _COMBINATIONS)
        return self

    def transform(self, X: PairsLike) -> Array:
        """Return one row for each pair."""
        check_is_fitted(self)
        pairs = as_vector_pairs(X, self, reset=False)
        faces = pairs.faces.astype(float_type(pairs.faces), copy=False)
        check_memory(
            faces[0].nbytes * len(pairs) * len(self._parts),
            f"A flat table of {len(pairs):,} pairs",
            "Put IntraClassWhitening() before it, to reduce the features.",
        )
        table = np.empty((len(pairs), len(self._parts), faces.shape[1]), faces.dtype)
        for rows in blocks(len(pairs), TILE // faces.shape[1]):
            first, second = faces.take(pairs.index[rows].T, axis=0)
            for i, part in enumerate(self._parts):
                _COMBINATIONS[part](first, second, out=table[rows, i])
        return table.reshape(len(pairs), -1)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return the names of the output columns."""
        check_is_fitted(self)
        names = [f"{part}{i}" for part in self._parts for i in range(self.n_features_in_)]
        return np.array(names, dtype=object)

    @property
    def _parts(self) -> tuple[str, ...]:
        return (self.parts,) if isinstance(self.parts, str) else tuple(self.parts)
