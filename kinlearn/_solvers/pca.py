"""Principal axes, and whitening."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._utils.arrays import blocks, float_type
from .._utils.typing import Array

_EXACT_PCA_FEATURES = 512
_SPARE_AXES, _MANY_FACES = 20, 2500
# An eigenvalue under this share of the largest counts as zero.
_NO_VARIANCE = 1e-11
_FEWEST_ROWS, _NUMBERS_AT_ONCE = 512, 2**19


def leading_axes(moments: Array, count: int) -> tuple[Array, Array]:
    """Return a symmetric matrix's largest eigenvalues, and their vectors as rows."""
    values, vectors = np.linalg.eigh(moments)
    return values[::-1][:count], vectors.T[::-1][:count]


def sign_of_largest(axes: Array) -> Array:
    """Return the sign of each row's largest entry, as a column.

    An eigenvector's sign is arbitrary, and follows rounding errors unless it is fixed by this.
    """
    return np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=1, keepdims=True), axis=1))


def _varying_axes(moments: Array, count: int) -> tuple[Array, Array]:
    values, axes = leading_axes(moments, count)
    count = max(1, int(np.count_nonzero(values > _NO_VARIANCE * values[0])))
    return values[:count], axes[:count]


def _orthonormal(columns: Array) -> Array:
    """Return a basis of the columns' span. For a tall matrix this is faster than a QR."""
    precise = columns.astype(float)
    squares, mixes = _varying_axes(precise.T @ precise, columns.shape[1])
    return (precise @ (mixes.T / np.sqrt(np.maximum(squares, 1e-300)))).astype(columns.dtype)


def content_order(faces: Array) -> Array:
    """Return an order of the rows that does not depend on how they are stored."""
    return np.argsort(np.einsum("ij,j->i", faces, np.cos(np.arange(faces.shape[1]))))


def _centred(faces: Array, mean: Array, dtype: DTypeLike) -> Iterator[tuple[slice, Array]]:
    """Yield the faces less their mean in blocks, to spare a copy of them all."""
    for rows in blocks(len(faces), max(_FEWEST_ROWS, _NUMBERS_AT_ONCE // faces.shape[1])):
        yield rows, (faces[rows] - mean).astype(dtype, copy=False)


def project(faces: Array, mean: Array, axes: Array, dtype: DTypeLike | None = None) -> Array:
    """Return ``(faces - mean) @ axes.T``, by default in the precision of ``mean``."""
    columns = axes.astype(dtype or mean.dtype, copy=False).T
    return np.vstack([part @ columns for _, part in _centred(faces, mean, columns.dtype)])


def principal_axes(faces: Array, mean: Array, count: int) -> Array:
    """Return at most ``count`` orthonormal rows, leaving out those without variance.

    Many features get a randomised range finder with one power step (Halko et al., 2011). That of
    scikit-learn alternates between NumPy's and SciPy's BLAS, whose threads then double the time.
    """
    if faces.shape[1] <= _EXACT_PCA_FEATURES:
        centred = faces - mean
        return _varying_axes(centred.T @ centred, count)[1]
    mean, width = mean.astype(float_type(faces)), count + _SPARE_AXES

    def sums(weights: Any) -> Array:
        """Add up the centred faces, by each row of weights."""
        parts = (weights[:, rows] @ part for rows, part in _centred(faces, mean, np.float32))
        return reduce(np.add, parts)

    def weights_along(directions: Array) -> Array:
        return _orthonormal(project(faces, mean, directions, np.float32)).T

    if len(faces) > _MANY_FACES:
        # Sums of groups of faces lean to the leading axes too, and cost two products less.
        groups = np.arange(len(faces)) % width, content_order(faces)
        start = sums(sparse.csc_array((np.ones(len(faces), np.float32), groups)))
    else:
        start = sums(weights_along(np.random.RandomState(0).normal(size=(len(mean), width)).T))
    sketch = sums(weights_along(start)).astype(float)
    variances, mixes = _varying_axes(sketch @ sketch.T, count)
    return mixes @ sketch / np.sqrt(np.maximum(variances, 1e-300))[:, None]


def difference_covariance(faces: Array, index: Array) -> Array:
    """Return the mean of ``(a - b)(a - b)'``, through the graph Laplacian of the pairs."""
    n = len(faces)
    links = sparse.csr_matrix((np.ones(len(index)), index.T), shape=(n, n))
    degree = np.bincount(index.ravel(), minlength=n)
    return faces.T @ (degree[:, None] * faces - (links + links.T) @ faces) / len(index)


def whitening_matrix(covariance: Array, shrinkage: float, scale: float) -> Array:
    """Return the map that whitens the shrunk covariance. ``scale`` is a typical variance."""
    variances, basis = np.linalg.eigh(covariance)
    variances = (1 - shrinkage) * variances + shrinkage * variances.mean()
    return (basis / np.sqrt(np.maximum(variances, 1e-10 * scale or 1.0))).T[::-1]
