"""Whitening the channels of feature maps."""

import numpy as np

from .._pairs.pairs import Pairs
from .._solvers.scatter import whitening_matrix
from .._utils.arrays import float_type, thinned
from .._utils.parameters import check_count, check_number
from .._utils.typing import Array
from ._whitening import KinWhitening

# Every cell of a pair is a sample, so this many pairs are plenty.
_MAX_PAIRS = 2000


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
