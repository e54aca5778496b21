"""Scores that allow for the appearance of two faces and for the quality of their pictures.

Two faces score ``embedding . embedding - |appearance - appearance|^2 - quality * quality``. Each
also pays its ``pooling_penalty``, which is 0 for a single photo.
"""

from typing import NamedTuple, Self

import numpy as np

from ..._scoring.templates import Persons, Templates
from ..._solvers.pca import leading_axes
from ..._utils.arrays import dot_products, unit_length
from ..._utils.typing import Array
from .appearance import AppearanceMixture
from .quality import DegradedCopies, QualityOffset, by_condition

_CONDITION_AXES, _FEATURES_PER_AXIS = 12, 8
# A mean face must score higher, by this much for the disagreement of its photos. It was fitted on
# RFIW's validation families.
_POOLING_PENALTY = 0.85


def _templates(embedding: Array, appearance: Array, quality: Array | None = None) -> Templates:
    zeros = np.zeros(len(embedding), embedding.dtype)
    quality = zeros if quality is None else quality
    return Templates(
        embedding=embedding, appearance=appearance, quality=quality, pooling_penalty=zeros
    )


def _sides(first: Templates, second: Templates) -> tuple[Array, Array]:
    """Return vectors for the first and for the second faces, whose dot product is the score."""
    ours, theirs = (
        -np.square(t.appearance).sum(axis=1) - t.pooling_penalty for t in (first, second)
    )
    return (
        np.c_[first.embedding, 2 * first.appearance, -first.quality, ours, np.ones(len(ours))],
        np.c_[second.embedding, second.appearance, second.quality, np.ones(len(theirs)), theirs],
    )


def normalized_scores(first: Templates, second: Templates, index: Array | None) -> Array:
    return dot_products(*_sides(first, second), index)


def mean_faces(persons: Persons) -> Templates:
    """Pool each person's templates into one, whose embedding is as long as a single face's."""
    faces, averaging, agreement = persons.templates, persons.averaging, persons.agreement
    return Templates(
        embedding=averaging @ faces.embedding / np.sqrt(agreement)[:, None],
        appearance=averaging @ faces.appearance,
        quality=averaging @ faces.quality,
        pooling_penalty=_POOLING_PENALTY * (1 - agreement),
    )


class ScoreNormalizer(NamedTuple):
    """Makes those templates of a model's embeddings. Without pictures it has no ``quality``."""

    appearance: AppearanceMixture
    quality: QualityOffset | None = None

    @classmethod
    def fit(cls, embeddings: Array, copies: DegradedCopies | None) -> Self:
        """Learn from the training faces, and from the embeddings of some copies of them."""
        if copies is None:
            return cls(AppearanceMixture.fit(embeddings, None))
        mean = embeddings.mean(axis=0)
        moves = unit_length(copies.degraded - mean) - unit_length(copies.clean - mean)
        n_axes = min(_CONDITION_AXES, embeddings.shape[1] // _FEATURES_PER_AXIS)
        shifts = by_condition(moves).mean(axis=1)
        mixture = AppearanceMixture.fit(embeddings, leading_axes(shifts.T @ shifts, n_axes)[1].T)
        degraded, clean = (
            _stranger_means(_templates(*mixture.split(faces)), copies.family)
            for faces in (copies.degraded, copies.clean)
        )
        signs = (
            np.c_[mixture.excess(copies.degraded), copies.degraded_statistics],
            np.c_[mixture.excess(copies.clean), copies.clean_statistics],
        )
        return cls(mixture, QualityOffset.fit(*signs, degraded - clean))

    def encode(self, embeddings: Array, statistics: Array | None) -> Templates:
        if self.quality is None:
            return _templates(*self.appearance.split(embeddings))
        if statistics is None:
            raise ValueError("This model allows for the quality of pictures, so it needs them.")
        quality = self.quality(np.c_[self.appearance.excess(embeddings), statistics])
        return _templates(*self.appearance.split(embeddings), quality)


def _stranger_means(faces: Templates, family: Array) -> Array:
    """Return the mean score of the unrelated faces within each condition."""
    first, second = map(by_condition, _sides(faces, faces))
    family = by_condition(family)
    unrelated = family[:, :, None] != family[:, None]
    total = (first @ second.mT * unrelated).sum(axis=(1, 2))
    return total / np.maximum(unrelated.sum(axis=(1, 2)), 1)
