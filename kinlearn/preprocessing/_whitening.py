"""PCA, then whitening by the differences within kin pairs."""

from copy import copy
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from .._faces.cache import remembered
from .._pairs.families import count_families, find_families
from .._pairs.pairs import Pairs
from .._pairs.steps import PairTransformer
from .._pairs.validation import as_labels, as_vector_pairs, digests
from .._solvers.scatter import difference_covariance, whitening_matrix
from .._utils.parameters import check_number
from .._utils.typing import Array

_FEWEST, _USUAL, _MOST = 10, 100, 512
_FACES_PER_COMPONENT = 25
_FEWEST_ROWS = 256
_EXACT_PCA_FEATURES = 512


def _leading(matrix: Array, count: int) -> tuple[Array, Array]:
    """Return up to ``count`` of the largest eigenvalues above 0, and their vectors as rows."""
    values, vectors = np.linalg.eigh(matrix)
    count = int(np.clip(np.count_nonzero(values > 1e-11 * values[-1]), 1, count))
    return values[::-1][:count], vectors.T[::-1][:count]


def _principal_axes(faces: Array, mean: Array, count: int) -> Array:
    """Return at most ``count`` orthonormal rows, leaving out those without variance."""
    if faces.shape[1] <= _EXACT_PCA_FEATURES:
        centred = faces - mean
        return _leading(centred.T @ centred, count)[1]
    centred = np.subtract(faces, mean.astype(np.result_type(faces.dtype, np.float32)))
    centred = centred.astype(np.float32, copy=False)
    # A randomised range finder with one power step (Halko et al., 2011). scikit-learn's alternates
    # between NumPy's and SciPy's BLAS, whose threads then fight and double the time.
    span = np.random.RandomState(0).normal(size=(faces.shape[1], count + 20)).astype(np.float32)
    span = np.linalg.qr(centred @ span).Q
    span = np.linalg.qr(centred @ (centred.T @ span)).Q
    sketch = (span.T @ centred).astype(float)
    variances, mixes = _leading(sketch @ sketch.T, count)
    return mixes @ sketch / np.sqrt(np.maximum(variances, 1e-300))[:, None]


def _project(faces: Array, mean: Array, axes: Array) -> Array:
    """Project in the precision of ``mean``, without a centred copy of all the faces."""
    step, axes = max(_FEWEST_ROWS, 2**19 // faces.shape[1]), axes.astype(mean.dtype, copy=False)
    return np.vstack([(faces[i : i + step] - mean) @ axes.T for i in range(0, len(faces), step)])


def _pca(faces: Array, count: int) -> list[Array]:
    """Return the mean, the axes and the projected faces. A search asks again for each candidate."""

    def compute() -> list[Array]:
        mean = faces.mean(axis=0, dtype=float)
        axes = _principal_axes(faces, mean, count)
        return [mean, axes, _project(faces, mean, axes)]

    return remembered(("pca", digests(faces[None])[0], count), 3, compute)


class KinWhitening(PairTransformer):
    """A linear map that is learned from the kin pairs."""

    _stored: tuple[str, ...] = ("components_",)

    components_: Array

    def fit(self, X: Any, y: Any) -> Self:
        """Fit on pairs of feature vectors and their labels."""
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Pairs:
        """Fit, and return the whitened pairs."""
        pairs = as_vector_pairs(X, self, reset=True)
        kin, _ = as_labels(y, len(pairs), need_both=False)
        if not kin.any():
            raise ValueError("y holds one class only, and no kin pairs to whiten by.")
        return pairs.with_faces(self._learn(pairs, kin))

    def transform(self, X: Any) -> Pairs:
        """Return the whitened pairs."""
        pairs = self._checked(X)
        return pairs.with_faces(self._apply(pairs.faces))

    def _checked(self, X: Any) -> Pairs:
        check_is_fitted(self, "components_")
        return as_vector_pairs(X, self, reset=False)

    def _learn(self, pairs: Pairs, kin: Array) -> Array:
        """Fit the map, and return the mapped faces."""
        raise NotImplementedError

    def _apply(self, faces: Array) -> Array:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class IntraClassWhitening(KinWhitening):
    """PCA, then whitening by the covariance of the differences within kin pairs.

    Directions in which relatives differ, such as age, pose and expression, shrink. The PCA is
    exact for up to 512 features, and above that randomised with a fixed seed.

    Parameters
    ----------
    n_components : int, "auto" or "wide", default="auto"
        The output dimension, which is capped at the rank of the faces. "auto" is a third of the
        number of kin pairs, and from 10 to 100. With over 2,500 faces it may reach one for
        every 25 of them, up to 512. "wide" is twice that, up to 512, and suits a network's maps.
    shrinkage : float or "auto", default="auto"
        How far the covariance moves towards a sphere, from 0 to 1. With ``d`` components, "auto" is
        ``2.5 d / (2.5 d + n)``, where ``n`` is the geometric mean of the number of families and
        half the number of their faces. Without shrinkage, accuracy collapses as the dimension
        nears the number of kin pairs.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        The mean face.
    components_ : ndarray of shape (n_components, n_features)
        The linear map, applied after subtracting the mean.
    n_components_ : int
        The output dimension.
    shrinkage_ : float
        The shrinkage that was used.

    Examples
    --------
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.features import HOG
    >>> from kinlearn.preprocessing import IntraClassWhitening
    >>> data = make_kin_faces(36, random_state=0)
    >>> IntraClassWhitening().fit_transform(HOG().transform(data.X), data.y).shape
    (72, 2, 12)
    """

    _stored = ("mean_", "n_components_", "shrinkage_")

    def __init__(
        self, n_components: int | str = "auto", *, shrinkage: float | str = "auto"
    ) -> None:
        self.n_components = n_components
        self.shrinkage = shrinkage

    def _learn(self, pairs: Pairs, kin: Array) -> Array:
        if self.n_components in ("auto", "wide"):
            most = np.clip(len(pairs.faces) // _FACES_PER_COMPONENT, _USUAL, _MOST)
            count = int(np.clip(kin.sum() // 3, _FEWEST, most))
            count = min(2 * count, _MOST) if self.n_components == "wide" else count
        else:
            count = check_scalar(self.n_components, "n_components", Integral, min_val=1)
        mean, axes, projected = _pca(pairs.faces, count)

        n_families = count_families(find_families(pairs, kin), pairs.index[kin])
        evidence = np.sqrt(n_families * len(np.unique(pairs.index[kin])) / 2)
        auto = 2.5 * len(axes) / (2.5 * len(axes) + evidence)
        shrinkage = check_number("shrinkage", self.shrinkage, auto=auto, top=1)
        covariance = difference_covariance(projected, pairs.index[kin])
        whitening = whitening_matrix(covariance, shrinkage, projected.var())
        components = whitening @ axes
        # An eigenvector's sign is arbitrary, and would otherwise follow rounding errors.
        sign = np.sign(components[np.arange(len(axes)), np.abs(components).argmax(axis=1)])[:, None]

        self.mean_, self.components_ = mean, sign * components
        self.n_components_, self.shrinkage_ = len(axes), shrinkage
        return projected @ (sign * whitening).T

    def _apply(self, faces: Array) -> Array:
        return _project(faces, self.mean_, self.components_)

    def recentred(self, pairs: Pairs) -> Self:
        """Return a copy that is centred on these faces."""
        step = copy(self)
        step.mean_ = self._checked(pairs).faces.mean(axis=0, dtype=float)
        return step

    def transform_quickly(self, pairs: Pairs) -> Pairs:
        """Like ``transform``, for a search: in no more precision than the faces have."""
        pairs = self._checked(pairs)
        dtype = np.result_type(pairs.faces.dtype, np.float32)
        mean, components = self.mean_.astype(dtype), self.components_.astype(dtype)
        return pairs.with_faces(_project(pairs.faces, mean, components))
