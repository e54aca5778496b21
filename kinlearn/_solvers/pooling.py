"""Summing up grids of cells, such as a network's activations, as feature vectors."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._utils.typing import Array

# Maps a block of RGB images to the activations of some stages, each (n, channels, ...).
Network = Callable[[Array], Sequence[Array]]


class Pooling(NamedTuple):
    """``grid`` None keeps every cell of a map."""

    grid: int | None
    kind: str
    sqrt: bool
    focus: float
    mirror: bool


def centre_weights(grid: int, focus: float) -> Array:
    """Weigh a grid's cells by ``exp(-focus * r**2)``, where ``r`` is 1 at the middle of an edge."""
    place = (np.arange(grid) + 0.5) * 2 / grid - 1
    return np.exp(-focus * np.add.outer(place**2, place**2), dtype=np.float32)


def _cell_means(length: int, grid: int) -> Array:
    """Return the matrix that averages a line in ``grid`` parts, which overlap where they must."""
    cell, place = np.arange(grid)[:, None], np.arange(length)
    inside = (cell * length // grid <= place) & (place < -(-(cell + 1) * length // grid))
    return inside / inside.sum(axis=1, keepdims=True)


@lru_cache(maxsize=16)
def _averaging(height: int, width: int, grid: int) -> Array:
    return np.kron(_cell_means(height, grid), _cell_means(width, grid)).T.astype(np.float32)


def _pool(values: Array, pooling: Pooling) -> Array:
    weights = None
    if values.ndim == 4:
        n, n_channels, height, width = values.shape
        values = values.reshape(n, n_channels, -1)
        if pooling.kind == "covariance":
            centred = values - values.mean(axis=2, keepdims=True)
            rows, columns = np.triu_indices(n_channels)
            values = (centred @ centred.mT)[:, rows, columns] / centred.shape[2]
        else:
            grid = pooling.grid or height
            if (height, width) != (grid, grid):
                values = values @ _averaging(height, width, grid)
            weights = centre_weights(grid, pooling.focus).ravel() if pooling.focus else None
    if pooling.sqrt:
        values = np.copysign(np.sqrt(np.abs(values)), values)
    return (values if weights is None else values * weights).reshape(len(values), -1)


def extract(network: Network, pooling: Pooling, images: Array) -> Array:
    """Return one float32 vector for each image, running over stages, channels and cells."""
    views = [images, np.ascontiguousarray(images[:, :, ::-1])] if pooling.mirror else [images]
    features = [np.hstack([_pool(stage, pooling) for stage in network(view)]) for view in views]
    return np.asarray(np.mean(features, axis=0, dtype=np.float32))
