"""Scores that allow for what two faces share without being kin.

Two faces score ``embedding . embedding - nuisance . nuisance - |appearance - appearance|^2 -
quality * quality``, less ``photo_gain`` if they are from one photo. Each also pays its
``pooling_penalty``, which is 0 for a single photo.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from ..._pairs.pairs import Pairs
from ..._pairs.photos import ORIGIN_SIZE, share_photo
from ..._scoring.templates import Persons, Templates
from ..._solvers.pca import leading_axes, principal_axes, project, whitening_matrix
from ..._utils.arrays import dot_products, paired_dot, thinned, unit_length
from ..._utils.typing import Array
from .appearance import MAX_FACES, AppearanceMixture
from .copies import DegradedCopies, by_condition
from .quality import QualityOffset

_CONDITION_AXES, _FEATURES_PER_AXIS = 12, 8
_N_TRAITS, _SHRINKAGE = 16, 0.01
# A mean face must score higher, by this much for the disagreement of its photos. It was fitted on
# RFIW's validation families.
_POOLING_PENALTY = 0.5


class LinearMap(NamedTuple):
    """Some axes through a mean face, as rows."""

    mean: Array
    axes: Array

    @classmethod
    def of_traits(cls, features: Array) -> Self:
        """The axes along which faces differ most, which hold their sex, age and pose."""
        faces = thinned(features, MAX_FACES)
        return cls(mean := faces.mean(axis=0), principal_axes(faces, mean, _N_TRAITS))

    @classmethod
    def of_detail(cls, embeddings: Array) -> Self:
        """All axes alike, so that most are the weak ones, which tell more of photos than of kin."""
        covariance = np.atleast_2d(np.cov(thinned(embeddings, MAX_FACES).T, bias=True))
        return cls(embeddings.mean(axis=0), whitening_matrix(covariance, _SHRINKAGE, 1.0).copy())

    def __call__(self, faces: Array) -> Array:
        return project(faces, self.mean.astype(faces.dtype), self.axes)


class Weights(NamedTuple):
    """The weight of each term, in the order of ``term_scores``."""

    likeness: float = 1.0
    identity: float = 0.0
    detail: float = 0.0
    traits: float = 0.0
    appearance: float = 1.0


def term_scores(terms: Templates, index: Array) -> Array:
    """Return what each term adds to each pair's score at the weight 1."""
    parts = terms.likeness, terms.identity, terms.detail, unit_length(terms.traits)
    likeness, identity, detail, traits = (paired_dot(part, part, index) for part in parts)
    distance = np.square(np.subtract(*terms.appearance[index.T])).sum(axis=1)
    return np.column_stack([likeness, identity, -detail, -traits, -distance])


def _mixture(
    view: Callable[[Pairs], Array], pairs: Pairs, rows: Array, copies: DegradedCopies | None
) -> AppearanceMixture:
    """Fit a mixture that also ignores the directions in which poor pictures move faces."""
    faces = view(pairs)[rows]
    if copies is None:
        return AppearanceMixture.fit(faces, None)
    degraded, originals = view(copies.pairs), view(pairs)[copies.originals]
    mean = faces.mean(axis=0)
    shifts = by_condition(unit_length(degraded - mean) - unit_length(originals - mean)).mean(axis=1)
    n_axes = min(_CONDITION_AXES, faces.shape[1] // _FEATURES_PER_AXIS)
    return AppearanceMixture.fit(faces, leading_axes(shifts.T @ shifts, n_axes)[1].T)


class ScoreNormalizer(NamedTuple):
    """Makes those templates of a model's embeddings. A part that is None adds nothing.

    It reads these extras of the faces: SFace's "outputs", the "traits" that its own ``traits``
    found in the features, the picture's "statistics", and the face's "origin".
    """

    appearance: AppearanceMixture
    quality: QualityOffset | None = None
    identity: AppearanceMixture | None = None
    detail: LinearMap | None = None
    traits: LinearMap | None = None
    weights: Weights = Weights()
    photo_gain: float = 0.0
    pooling_penalty: float = _POOLING_PENALTY

    @classmethod
    def fit(cls, faces: Pairs, rows: Array, copies: DegradedCopies | None) -> Self:
        """Learn the terms from these rows of some embedded faces, and leave them unweighted."""
        identity = None
        if "outputs" in faces._extras:
            identity = _mixture(lambda pairs: pairs._extras["outputs"], faces, rows, copies)
        appearance = _mixture(lambda pairs: pairs.faces, faces, rows, copies)
        return cls(appearance, None, identity, LinearMap.of_detail(faces.faces[rows]))

    def terms(self, faces: Pairs) -> Templates:
        """Return all that the score is made of, for each embedded face."""
        embeddings, extras = faces.faces, faces._extras
        if self.quality is not None and "statistics" not in extras:
            raise ValueError("This model allows for the quality of pictures, so it needs them.")
        nothing = np.empty((len(embeddings), 0), embeddings.dtype)
        likeness, appearance = self.appearance.split(embeddings)
        return Templates(
            likeness=likeness,
            identity=self.identity.split(extras["outputs"])[0] if self.identity else nothing,
            detail=unit_length(self.detail(embeddings)) if self.detail else nothing,
            traits=extras.get("traits", nothing),
            appearance=appearance,
            signs=np.c_[self.appearance.excess(embeddings), extras.get("statistics", nothing)],
            origin=extras.get("origin", np.zeros((len(embeddings), ORIGIN_SIZE), np.float32)),
        )

    def weighted(self, terms: Templates) -> Templates:
        """Return the templates whose ``normalized_scores`` are the weighted sum of the terms."""
        root, zeros = Weights(*np.sqrt(self.weights)), np.zeros(len(terms))
        shared = {"origin": terms.origin, "photo_gain": zeros + self.photo_gain}
        return Templates(
            embedding=np.c_[root.likeness * terms.likeness, root.identity * terms.identity],
            nuisance=np.c_[root.detail * terms.detail, root.traits * unit_length(terms.traits)],
            appearance=root.appearance * terms.appearance,
            traits=terms.traits,
            quality=self.quality(terms.signs) if self.quality else zeros,
            pooling_penalty=zeros,
            **shared if self.photo_gain else {},
        )

    def encode(self, faces: Pairs) -> Templates:
        templates = self.weighted(self.terms(faces))
        if self.identity is None:
            return templates
        return templates.replace(outputs=faces._extras["outputs"].copy())

    def mean_faces(self, persons: Persons) -> Templates:
        """Pool each person's templates into one, whose embedding is as long as a single face's."""
        faces, averaging, agreement = persons.templates, persons.averaging, persons.agreement
        return Templates(
            embedding=averaging @ faces.embedding / np.sqrt(agreement)[:, None],
            nuisance=averaging @ faces.nuisance / np.sqrt(agreement)[:, None],
            appearance=averaging @ faces.appearance,
            quality=averaging @ faces.quality,
            pooling_penalty=self.pooling_penalty * (1 - agreement),
        )


def normalized_scores(first: Templates, second: Templates, index: Array | None) -> Array:
    """Return the score of the module's formula, laid out as by ``dot_products``."""
    scores = dot_products(first.embedding, second.embedding, index)
    scores -= dot_products(first.nuisance, second.nuisance, index)
    # Each of the small terms is a product of something of the first face and of the second.
    ours, theirs = (
        -np.square(t.appearance).sum(axis=1) - t.pooling_penalty for t in (first, second)
    )
    left = np.c_[2 * first.appearance, -first.quality, ours, np.ones(len(ours))]
    right = np.c_[second.appearance, second.quality, np.ones(len(theirs)), theirs]
    scores += dot_products(left, right, index)
    if all("origin" in faces and faces.origin.any() for faces in (first, second)):
        scores -= first.photo_gain[0] * share_photo(first.origin, second.origin, index)
    return scores
