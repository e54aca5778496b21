"""Summing up a grid of cells."""

import numpy as np

from .._utils.typing import Array


def centre_weights(grid: int, focus: float) -> Array:
    """Weigh a grid's cells by ``exp(-focus * r**2)``, where ``r`` is 1 at the middle of an edge."""
    place = (np.arange(grid) + 0.5) * 2 / grid - 1
    return np.exp(-focus * np.add.outer(place**2, place**2), dtype=np.float32)
