"""Telling who is who, by the face network's own outputs."""

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.base import BaseEstimator

from .._networks.face_network import SFACE_OUTPUT
from .._pairs.families import label_codes
from .._pairs.pairs import Pairs
from .._scoring.parts import ModelParts
from .._scoring.templates import Templates
from .._utils.arrays import blocks, components, count_parts, unit_length
from .._utils.typing import Array
from ..features import DeepFeatures

# Two groups are one person above this mean cosine. A photo fits a person's folder above the second.
# Both were chosen on RFIW's validation families.
_SAME_PERSON, _FITS_FOLDER = 0.33, 0.25
# Even averaged with all other distances of two groups, this one keeps them apart.
_FORBIDDEN = 1e12
_GROUPS_AT_ONCE, _COSINES_AT_ONCE = 4000, 2**23


def identity_network(model: BaseEstimator) -> DeepFeatures | None:
    """Return a step that gives SFace's outputs, if the model has that network."""
    for step in ModelParts(model).fitted_steps:
        if (
            isinstance(step, DeepFeatures)
            and step._is_onnx
            and step._graph().pinned_name == "sface"
        ):
            return DeepFeatures(step._graph(), SFACE_OUTPUT, mirror=False)
    return None


def identities(network: DeepFeatures, crops: Pairs, templates: Templates) -> Array:
    """Return SFace's outputs at length 1. That takes a further pass if the templates lack them."""
    outputs = templates.outputs if "outputs" in templates else network.transform(crops).faces
    return unit_length(outputs, np.float32)


class _Groups:
    """Groups of faces. Two that share a photo, or that both have names, may never be joined."""

    def __init__(self, vectors: Array, labels: Array, photos: Array, is_named: Array) -> None:
        members = sparse.csr_array((np.ones(len(labels), np.float32), (labels, range(len(labels)))))
        self.means = members @ vectors / members.sum(axis=1)[:, None]
        self._photos = sparse.csr_array((np.ones(len(labels)), (labels, photos)))
        self._is_named = np.bincount(labels, is_named) > 0

    def cosines(self, rows: Array, columns: Array) -> Array:
        """Return the mean cosines between groups' faces. A group may not join itself."""
        cosines = self.means[rows] @ self.means[columns].T
        cosines[(self._photos[rows] @ self._photos[columns].T).nonzero()] = -_FORBIDDEN
        cosines[np.ix_(self._is_named[rows], self._is_named[columns])] = -_FORBIDDEN
        return cosines

    def joinable(self) -> Array:
        """Return the groups that are near another, in an order that keeps neighbours together."""
        everyone, links = np.arange(len(self.means)), []
        for rows in blocks(len(everyone), _COSINES_AT_ONCE // len(everyone)):
            cosines = self.cosines(everyone[rows], everyone)
            is_near = cosines.max(axis=1) > _SAME_PERSON
            links.append(np.column_stack([everyone[rows], cosines.argmax(axis=1)])[is_near])
        near = np.vstack(links)
        neighbourhood = components(near, len(everyone))
        groups = near[:, 0]
        return groups[neighbourhood[groups].argsort(kind="stable")]


def group_faces(vectors: Array, photos: Array, labels: Array, is_named: Array) -> Array:
    """Join the groups ``labels`` into persons by average linkage, and return the new labels.

    A large album is clustered in parts, and the resulting groups again, until none can be joined.
    """
    while True:
        groups = _Groups(vectors, labels, photos, is_named)
        joinable, joined = groups.joinable(), np.arange(len(groups.means))
        if len(joinable) < 2:
            return labels
        for part in np.array_split(joinable, count_parts(len(joinable), _GROUPS_AT_ONCE)):
            distances = np.maximum(1 - squareform(groups.cosines(part, part), checks=False), 0)
            clusters = label_codes(
                fcluster(linkage(distances, "average"), 1 - _SAME_PERSON, "distance")
            )
            joined[part] = part[np.unique(clusters, return_index=True)[1]][clusters]
        if len(np.unique(joined)) == len(joined):
            return labels
        labels = label_codes(joined[labels])


def find_strays(own: Array, others: list[Array]) -> tuple[list[int], bool]:
    """Return the photos of a folder that show someone else, and whether the rest are one person.

    A photo that fits the others badly is a stray if they outnumber it, or if it fits one of
    the ``others``, the persons whom the folder is compared with.
    """
    kept, strays = list(range(len(own))), list[int]()
    fits_others = np.max([np.zeros(len(own)), *(own @ o.mean(axis=0) for o in others)], axis=0)
    while len(kept) > 1:
        fits = (own[kept] @ own[kept].sum(axis=0) - 1) / (len(kept) - 1)
        if fits.min() >= _FITS_FOLDER:
            break
        if len(kept) - 1 > len(strays) + 1:
            worst = int(fits.argmin())
        elif fits_others[kept].max() >= _FITS_FOLDER:
            worst = int(fits_others[kept].argmax())
        else:
            return strays, False
        strays.append(kept.pop(worst))
    return strays, True
