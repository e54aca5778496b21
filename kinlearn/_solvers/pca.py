"""Principal axes."""

import numpy as np

from .._utils.arrays import blocks, float_type
from .._utils.typing import Array

_EXACT_PCA_FEATURES = 512
_SPARE_AXES = 20
# An eigenvalue under this share of the largest counts as zero.
_NO_VARIANCE = 1e-11
_FEWEST_ROWS, _NUMBERS_AT_ONCE = 256, 2**19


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


def principal_axes(faces: Array, mean: Array, count: int) -> Array:
    """Return at most ``count`` orthonormal rows, leaving out those without variance."""
    if faces.shape[1] <= _EXACT_PCA_FEATURES:
        centred = faces - mean
        return _varying_axes(centred.T @ centred, count)[1]
    centred = np.subtract(faces, mean.astype(float_type(faces))).astype(np.float32, copy=False)
    # A randomised range finder with one power step (Halko et al., 2011). scikit-learn's alternates
    # between NumPy's and SciPy's BLAS, whose threads then fight and double the time.
    span = np.random.RandomState(0).normal(size=(faces.shape[1], count + _SPARE_AXES))
    span = _orthonormal(centred @ span.astype(np.float32))
    span = _orthonormal(centred @ (centred.T @ span))
    sketch = (span.T @ centred).astype(float)
    variances, mixes = _varying_axes(sketch @ sketch.T, count)
    return mixes @ sketch / np.sqrt(np.maximum(variances, 1e-300))[:, None]


def project(faces: Array, mean: Array, axes: Array) -> Array:
    """Project in the precision of ``mean``, without a centred copy of all the faces."""
    step = max(_FEWEST_ROWS, _NUMBERS_AT_ONCE // faces.shape[1])
    columns = axes.astype(mean.dtype, copy=False).T
    return np.vstack([(faces[rows] - mean) @ columns for rows in blocks(len(faces), step)])
