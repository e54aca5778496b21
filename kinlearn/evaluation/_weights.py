"""How much each tested pair counts in a figure."""

import numpy as np

from .._pairs.balance import fair_size
from .._pairs.families import label_codes
from .._utils.typing import Array


def cell_codes(*columns: Array) -> Array:
    """Give rows one number where they agree in every column."""
    codes = np.zeros(len(columns[0]), dtype=np.intp)
    for column in columns:
        values = label_codes(column)
        codes = codes * (values.max() + 1) + values
    return label_codes(codes)


def family_discounts(kin: Array, families: Array) -> Array:
    """Return 1 for each pair, or less for those of a family that would outweigh the rest."""
    discounts = np.ones(len(kin))
    for rows in (kin, ~kin):
        for owner in families[rows].T:
            fair = fair_size(owner) / np.bincount(owner)[owner]
            discounts[rows] = np.minimum(discounts[rows], fair)
    return discounts


def balance_classes(kin: Array, weights: Array) -> Array:
    """Scale weights so that the classes count the same, and all sum to 1."""
    weights = weights / np.bincount(kin, weights)[1 * kin]
    return weights / weights.sum()


def cell_weights(kin: Array, cell: Array) -> Array:
    """Weigh rows so that the classes count the same, and the cells the same within a class."""
    group = 2 * cell_codes(cell) + kin
    return balance_classes(kin, 1 / np.bincount(group)[group])
