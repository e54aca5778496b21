"""Neighbourhood repulsed metric learning."""

from numpy.typing import DTypeLike

from .._pairs.families import find_families
from .._pairs.pairs import Pairs
from .._solvers import nrml
from .._utils.arrays import unit_length
from .._utils.parameters import check_count
from .._utils.typing import Array
from .metric import MetricClassifier


class NRMLClassifier(MetricClassifier):
    """Neighbourhood repulsed metric learning (Lu et al., 2014), the field's usual baseline.

    It finds the subspace in which a face lies near its relative and far from that relative's
    look-alikes, and scores a pair by its cosine there.

    Parameters
    ----------
    n_components : int, default=40
        The dimension of the subspace, capped at the number of features.
    n_neighbors : int, default=5
        The number of look-alikes, which come from other families.
    max_iter : int, default=5
        The most times that the neighbours and then the subspace are found.
    normalize : bool, default=False
        Standardise each score by how its two faces score against the training faces.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        Orthonormal rows that span the subspace.
    mean_ : ndarray of shape (n_features,)
        The mean face.
    n_iter_ : int
        The number of rounds.

    Examples
    --------
    >>> from kinlearn import NRMLClassifier
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.features import ColorStatistics
    >>> data = make_kin_faces(30)
    >>> X = ColorStatistics().transform(data.X)
    >>> NRMLClassifier(4).fit(X, data.y).transform(X).shape
    (60, 2, 4)
    """

    _stored = ("mean_", "components_", "n_iter_")

    def __init__(
        self,
        n_components: int = 40,
        *,
        n_neighbors: int = 5,
        max_iter: int = 5,
        normalize: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.max_iter = max_iter
        self.normalize = normalize

    def _learn(self, pairs: Pairs, kin: Array, weight: Array) -> float:
        for name in ("n_components", "n_neighbors", "max_iter"):
            check_count(name, getattr(self, name))
        self._check_room_for(10)
        self.mean_: Array = pairs.faces.mean(axis=0, dtype=float)
        self.components_, self.n_iter_ = nrml.solve(
            pairs.faces - self.mean_,
            pairs.index[kin],
            find_families(pairs, kin),
            self.n_components,
            self.n_neighbors,
            self.max_iter,
        )
        return 0.0

    def _vectors(self, faces: Array, dtype: DTypeLike = float) -> Array:
        return unit_length((faces - self.mean_) @ self.components_.T, dtype)
