"""Scores that are judged against strangers of like appearance, in pictures of like condition."""

from typing import Any, NamedTuple, Self

import numpy as np

from ..._pairs.pairs import Pairs
from ..._solvers.pca import leading_axes
from ..._utils.arrays import paired_dot, unit_length
from ..._utils.typing import Array
from ..base import Scorer
from .allowance import Allowance, by_condition
from .looks import Looks

_CONDITION_AXES, _FEATURES_PER_AXIS = 12, 8


class WornCopies(NamedTuple):
    """Copies of training faces, one condition after the other, beside their originals."""

    worn: Array
    clean: Array
    worn_statistics: Array
    clean_statistics: Array
    family: Array


class Described(NamedTuple):
    """Two faces score ``own . own - |place - place|^2 - allowance * allowance``.

    Each also pays its ``handicap``, which is 0 for a single photo.
    """

    own: Array
    places: Array
    allowance: Array
    handicap: Array | float = 0.0

    def sides(self) -> tuple[Array, Array]:
        """Return vectors for the first and the second face, whose dot product is the score."""
        length, one = -np.square(self.places).sum(axis=1) - self.handicap, np.ones(len(self.own))
        return (
            np.column_stack([self.own, 2 * self.places, -self.allowance, length, one]),
            np.column_stack([self.own, self.places, self.allowance, one, length]),
        )

    def scores(self, index: Array) -> Array:
        return paired_dot(*self.sides(), index)


def judging_scorer(model: Any, first: Pairs) -> Scorer:
    """Return the ``scorer`` of a model that has ``describe`` and ``sides``."""
    ours = model.sides(model.describe(first))[0]
    return lambda second: model._log_odds(ours @ model.sides(model.describe(second))[1].T)


class Judge(NamedTuple):
    """``allowance`` is None for a model that is given no pictures."""

    looks: Looks
    allowance: Allowance | None

    @classmethod
    def fit(cls, embeddings: Array, copies: WornCopies | None) -> Self:
        if copies is None:
            return cls(Looks.fit(embeddings, None), None)
        mean = embeddings.mean(axis=0)
        moves = unit_length(copies.worn - mean) - unit_length(copies.clean - mean)
        n_axes = min(_CONDITION_AXES, embeddings.shape[1] // _FEATURES_PER_AXIS)
        shifts = by_condition(moves).mean(axis=1)
        looks = Looks.fit(embeddings, leading_axes(shifts.T @ shifts, n_axes)[1].T)
        worn, clean = (
            _stranger_means(cls(looks, None).describe(faces, None), copies.family)
            for faces in (copies.worn, copies.clean)
        )
        signs = (
            _signs(looks, copies.worn, copies.worn_statistics),
            _signs(looks, copies.clean, copies.clean_statistics),
        )
        return cls(looks, Allowance.fit(*signs, worn - clean))

    def describe(self, embeddings: Array, statistics: Array | None) -> Described:
        if self.allowance is None:
            return Described(*self.looks.split(embeddings), np.zeros(len(embeddings)))
        if statistics is None:
            raise ValueError("This model allows for the condition of pictures, so it needs them.")
        return Described(
            *self.looks.split(embeddings),
            self.allowance(_signs(self.looks, embeddings, statistics)),
        )

    def to_state(self) -> dict[str, Any]:
        return {name: part and part._asdict() for name, part in self._asdict().items()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(Looks(**state["looks"]), state["allowance"] and Allowance(**state["allowance"]))


def _signs(looks: Looks, embeddings: Array, statistics: Array) -> Array:
    """Return the likeness that a face's unusual length suggests, and its picture's statistics."""
    return np.column_stack([looks.excess(embeddings), statistics])


def _stranger_means(faces: Described, family: Array) -> Array:
    """Return the mean score of the unrelated faces within each condition."""
    first, second = map(by_condition, faces.sides())
    family = by_condition(family)
    unrelated = family[:, :, None] != family[:, None]
    total = (first @ second.mT * unrelated).sum(axis=(1, 2))
    return total / np.maximum(unrelated.sum(axis=(1, 2)), 1)
