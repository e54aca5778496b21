"""Whitening by the differences within kin pairs."""

from copy import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._faces.cache import remembered
from .._pairs.digests import digests
from .._pairs.families import count_families, find_families
from .._pairs.pairs import Pairs, PairsLike
from .._pairs.steps import PairTransformer
from .._pairs.validation import as_labels, as_vector_pairs
from .._solvers.pca import (
    difference_covariance,
    principal_axes,
    project,
    sign_of_largest,
    whitening_matrix,
)
from .._utils.arrays import float_type, thinned, working_type
from .._utils.parameters import check_count, check_number
from .._utils.typing import Array

_FEWEST, _USUAL, _MOST = 10, 100, 512
_FACES_PER_COMPONENT = 25
_PAIRS_PER_COMPONENT = 3
# With this many independent kin pairs for each component, the automatic shrinkage is a half.
_EVEN_EVIDENCE = 2.5
# Every cell of a pair is a sample, so this many pairs are plenty.
_MAX_PAIRS = 2000


def _pca(faces: Array, count: int) -> list[Array]:
    """Return the mean, the axes and the projected faces. A search asks again for each candidate."""

    def compute() -> list[Array]:
        mean = faces.mean(axis=0, dtype=float)
        axes = principal_axes(faces, mean, count)
        return [mean, axes, project(faces, mean.astype(float_type(faces)), axes).astype(float)]

    return remembered(("pca", digests(faces[None])[0], count), 3, compute)


class KinWhitening(PairTransformer):
    """A linear map that is learned from the kin pairs."""

    _stored: tuple[str, ...] = ("components_",)

    components_: Array

    def fit(self, X: PairsLike, y: ArrayLike | None = None) -> Self:
        """Fit on pairs of feature vectors and their labels."""
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: PairsLike, y: ArrayLike | None = None) -> Pairs:
        """Fit, and return the whitened pairs."""
        pairs = as_vector_pairs(X, self, reset=True)
        kin, _ = as_labels(y, len(pairs), need_both=False)
        if not kin.any():
            raise ValueError("y holds one class only, and no kin pairs to whiten by.")
        return pairs.with_faces(self._learn(pairs, kin))

    def transform(self, X: PairsLike) -> Pairs:
        """Return the whitened pairs."""
        pairs = self._checked(X)
        return pairs.with_faces(self._apply(pairs.faces))

    def _checked(self, X: PairsLike) -> Pairs:
        check_is_fitted(self, "components_")
        return as_vector_pairs(X, self, reset=False)

    def _learn(self, pairs: Pairs, kin: Array) -> Array:
        """Fit the map, and return the mapped faces."""
        raise NotImplementedError

    def _apply(self, faces: Array) -> Array:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class IntraClassWhitening(KinWhitening):
    """PCA, then whitening by the covariance of the differences within kin pairs.

    Directions in which relatives differ, such as age, pose and expression, shrink. The PCA is
    exact for up to 512 features, and above that randomised with a fixed seed.

    Parameters
    ----------
    n_components : int, "auto" or "wide", default="auto"
        The output dimension, which is capped at the rank of the faces. "auto" is a third of the
        number of kin pairs, and from 10 to 100. With over 2,500 faces it may reach one for
        every 25 of them, up to 512. "wide" is twice that, up to 512, and suits a network's maps.
    shrinkage : float or "auto", default="auto"
        How far the covariance moves towards a sphere, from 0 to 1. With ``d`` components, "auto" is
        ``2.5 d / (2.5 d + n)``, where ``n`` is the geometric mean of the number of families and
        half the number of their faces. Without shrinkage, accuracy collapses as the dimension
        nears the number of kin pairs.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        The mean face.
    components_ : ndarray of shape (n_components, n_features)
        The linear map, applied after subtracting the mean.
    n_components_ : int
        The output dimension.
    shrinkage_ : float
        The shrinkage that was used.

    Examples
    --------
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.features import HOG
    >>> from kinlearn.preprocessing import IntraClassWhitening
    >>> data = make_kin_faces(36, random_state=0)
    >>> IntraClassWhitening().fit_transform(HOG().transform(data.X), data.y).shape
    (72, 2, 12)
    """

    _stored = ("mean_", "n_components_", "shrinkage_")

    def __init__(
        self, n_components: int | str = "auto", *, shrinkage: float | str = "auto"
    ) -> None:
        self.n_components = n_components
        self.shrinkage = shrinkage

    def _learn(self, pairs: Pairs, kin: Array) -> Array:
        if self.n_components in ("auto", "wide"):
            most = np.clip(len(pairs.faces) // _FACES_PER_COMPONENT, _USUAL, _MOST)
            count = int(np.clip(kin.sum() // _PAIRS_PER_COMPONENT, _FEWEST, most))
            count = min(2 * count, _MOST) if self.n_components == "wide" else count
        else:
            count = check_count("n_components", self.n_components)
        mean, axes, projected = _pca(pairs.faces, count)

        n_families = count_families(find_families(pairs, kin), pairs.index[kin])
        evidence = np.sqrt(n_families * len(np.unique(pairs.index[kin])) / 2)
        auto = 1 / (1 + evidence / (_EVEN_EVIDENCE * len(axes)))
        shrinkage = check_number("shrinkage", self.shrinkage, auto=auto, top=1)
        covariance = difference_covariance(projected, pairs.index[kin])
        whitening = whitening_matrix(covariance, shrinkage, projected.var())
        components = whitening @ axes
        sign = sign_of_largest(components)

        self.mean_, self.components_ = mean, sign * components
        self.n_components_, self.shrinkage_ = len(axes), shrinkage
        return projected @ (sign * whitening).T

    def _apply(self, faces: Array) -> Array:
        return project(faces, self.mean_.astype(working_type(faces)), self.components_)

    def recentred(self, pairs: Pairs) -> Self:
        """Return a copy that is centred on these faces."""
        step = copy(self)
        step.mean_ = self._checked(pairs).faces.mean(axis=0, dtype=float)
        return step


class ChannelWhitening(KinWhitening):
    """Whiten the channels of a feature map by their differences within kin pairs.

    One small matrix serves all cells, so it can be estimated from few pairs. Put it between
    :class:`~kinlearn.features.DeepFeatures`, with one stage, and :class:`IntraClassWhitening`.

    Parameters
    ----------
    n_channels : int, default=64
        Each vector holds this many channels, one after the other.
    shrinkage : float, default=0.2
        How far the covariance moves towards a sphere, from 0 to 1.

    Attributes
    ----------
    components_ : ndarray of shape (n_channels, n_channels)
        The linear map of each cell.

    Examples
    --------
    >>> import numpy as np
    >>> from kinlearn.preprocessing import ChannelWhitening
    >>> X = np.random.default_rng(0).normal(size=(10, 2, 4 * 9))
    >>> ChannelWhitening(4).fit(X, [1, 0] * 5).components_.shape
    (4, 4)
    """

    def __init__(self, n_channels: int = 64, *, shrinkage: float = 0.2) -> None:
        self.n_channels = n_channels
        self.shrinkage = shrinkage

    def _learn(self, pairs: Pairs, kin: Array) -> Array:
        n_channels = check_count("n_channels", self.n_channels)
        if pairs.faces.shape[1] % n_channels:
            raise ValueError(
                f"{pairs.faces.shape[1]} features are not {n_channels} whole channels."
            )
        a, b = thinned(pairs.index[kin], _MAX_PAIRS).T
        differences = np.subtract(pairs.faces[a], pairs.faces[b], dtype=float)
        cells = (
            differences.reshape(len(a), n_channels, -1).transpose(1, 0, 2).reshape(n_channels, -1)
        )
        shrinkage = check_number("shrinkage", self.shrinkage, top=1)
        self.components_ = whitening_matrix(
            cells @ cells.T / cells.shape[1], shrinkage, cells.var()
        )
        return self._apply(pairs.faces)

    def _apply(self, faces: Array) -> Array:
        matrix = self.components_.astype(float_type(faces))
        return (matrix @ faces.reshape(len(faces), len(matrix), -1)).reshape(len(faces), -1)
