"""Small steps on arrays that many modules take."""

from collections.abc import Iterator
from contextvars import ContextVar, Token
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .typing import Array

# This many numbers fit a core's cache.
TILE = 2**16

_searching = ContextVar("searching", default=False)


def float_type(values: Array) -> np.dtype[Any]:
    """Return single precision where that holds these values, and otherwise double."""
    return np.result_type(values.dtype, np.float32)


def single_precision() -> Token[bool]:
    """Within a ``with``, keep faces that come in single precision in it, which is twice as fast."""
    return _searching.set(True)


def working_type(values: Array) -> np.dtype[Any]:
    return float_type(values) if _searching.get() else np.dtype(float)


def count_parts(length: int, most: int) -> int:
    """Return the fewest parts of at most ``most`` items that hold ``length`` of them."""
    return -(-length // most)


def blocks(length: int, size: int) -> Iterator[slice]:
    """Cut a range into slices of ``size``, or of 1 if that is more. The last may be shorter."""
    size = max(1, size)
    return (slice(start, start + size) for start in range(0, length, size))


def thinned[Rows: Any](rows: Rows, most: int) -> Rows:
    """Return evenly spaced rows, no more than ``most``."""
    return rows[:: count_parts(len(rows), most)]


def unit_length(vectors: Array, dtype: DTypeLike = float) -> Array:
    """Scale each row to length 1, and leave zero rows as they are."""
    vectors = vectors.astype(dtype, copy=False)
    squares = np.einsum("ij,ij->i", vectors, vectors)
    return vectors * (1 / np.sqrt(np.where(squares > 0, squares, 1)))[:, None]


def lengths(vectors: Array) -> Array:
    """Return the rows' lengths, as a column of positive numbers."""
    return np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)


def paired_dot(left: Array, right: Array, index: Array) -> Array:
    """Return ``left[i] @ right[j]`` for each row ``(i, j)``, in bounded memory."""
    left, right = np.ascontiguousarray(left), np.ascontiguousarray(right)
    chunks = (index[rows].T for rows in blocks(len(index) or 1, TILE // max(left.shape[1], 1)))
    return np.concatenate([np.vecdot(left.take(a, 0), right.take(b, 0)) for a, b in chunks])


def graph_of(edges: Array, n_nodes: int) -> sparse.csr_matrix:
    return sparse.csr_matrix((np.ones(len(edges), dtype=bool), edges.T), shape=(n_nodes, n_nodes))


def components(edges: Array, n_nodes: int) -> Array:
    """Give the nodes that some edges connect one number."""
    return connected_components(graph_of(edges, n_nodes), directed=False)[1]


def all_pairs(n_first: int, n_second: int) -> Array:
    return np.indices((n_first, n_second)).reshape(2, -1).T


def dot_products(left: Array, right: Array, index: Array | None) -> Array:
    """Like ``paired_dot``. Without an index, all against all in the precision of ``right``."""
    return left.astype(right.dtype) @ right.T if index is None else paired_dot(left, right, index)


def sides_of(first: Array, second: Array, index: Array | None) -> tuple[Array, Array]:
    """Lay out a number for each first and each second face as ``dot_products`` lays out pairs."""
    return (first[:, None], second) if index is None else (first[index[:, 0]], second[index[:, 1]])
