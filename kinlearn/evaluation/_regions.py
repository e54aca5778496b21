"""Which parts of two faces drive their score."""

from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.base import BaseEstimator

from .._faces.crops import read_crops
from .._faces.framing import KINFACEW
from .._pairs.pairs import Pairs, PairsLike
from .._scoring.parts import ModelParts, log_odds
from .._utils.typing import Array, Source
from ._displays import Display

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIDE, _PATCH, _STRIDE = KINFACEW.size, 16, 8
# The blur, in pixels, of a patch's edge, of the detail under it, and of the tint that is drawn.
_EDGE, _BLUR, _TINT = 1.5, 6, 2


def _importance(model: BaseEstimator, faces: Array) -> Array:
    """Return how far two faces' score falls when the region around each pixel is smoothed away."""
    starts = np.arange(0, _SIDE - _PATCH + 1, _STRIDE)[:, None]
    bands = (starts <= np.arange(_SIDE)) & (np.arange(_SIDE) < starts + _PATCH)
    masks = (bands[:, None, :, None] & bands[:, None]).reshape(-1, _SIDE, _SIDE)
    # A blur removes the detail without adding the edges that a flat patch would.
    soft = gaussian_filter(masks.astype(float), (0, _EDGE, _EDGE))[..., None]
    blurred = gaussian_filter(faces.astype(float), (0, _BLUR, _BLUR, 0))
    hidden = [
        np.rint(f + soft * (b - f)).astype(np.uint8) for f, b in zip(faces, blurred, strict=True)
    ]
    n = len(masks)
    index = [(0, 1), *((2 + i, 1) for i in range(n)), *((0, 2 + n + i) for i in range(n))]
    scores = log_odds(model, Pairs(np.concatenate([faces, *hidden]), index))
    falls = (scores[0] - scores[1:]).reshape(2, n)
    return np.tensordot(falls, masks, 1) / masks.sum(axis=0)


class FaceRegionsDisplay(Display):
    """Two faces, tinted by how far their score falls when a region of one is smoothed away.

    Parameters
    ----------
    faces : ndarray of shape (2, 64, 64, 3)
        The pair.
    importance : ndarray of shape (2, 64, 64)
        The fall in the score. Red regions speak for kinship, and blue ones against.

    Examples
    --------
    >>> from kinlearn import make_verifier
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.evaluation import FaceRegionsDisplay
    >>> data = make_kin_faces(30)
    >>> model = make_verifier("ssml-hog").fit(data.X, data.y)
    >>> FaceRegionsDisplay.from_estimator(model, *data.X[0]).importance.shape
    (2, 64, 64)
    """

    def __init__(self, faces: Array, importance: Array) -> None:
        self.faces, self.importance = faces, importance

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        first: Source,
        second: Source,
        *,
        ax: "Axes | None" = None,
    ) -> Self:
        """Explain the score that a fitted model on images gives to one pair."""
        return cls.from_pairs(estimator, [[first, second]], ax=ax)

    @classmethod
    def from_pairs(
        cls, estimator: BaseEstimator, X: PairsLike, *, ax: "Axes | None" = None
    ) -> Self:
        """Average the faces and the maps of many pairs, which is steadier than one pair's map."""
        estimator, pairs = ModelParts(estimator).crop(X)
        crops = read_crops(pairs, _SIDE)
        importance = sum(_importance(estimator, crops[pair]) for pair in pairs.index) / len(pairs)
        faces = sum(crops[pair].astype(float) for pair in pairs.index) / len(pairs)
        return cls(np.rint(np.asarray(faces)).astype(np.uint8), np.asarray(importance)).plot(ax)

    def _draw(self, ax: "Axes") -> None:
        limit = np.abs(self.importance).max() or 1
        ax.imshow(np.hstack(list(self.faces)).mean(axis=2), cmap="gray")
        tint = gaussian_filter(self.importance, (0, _TINT, _TINT))
        image = ax.imshow(np.hstack(list(tint)), cmap="RdBu_r", vmin=-limit, vmax=limit, alpha=0.55)
        ax.set(xticks=[], yticks=[], title="Regions that drive the score")
        ax.figure.colorbar(image, ax=ax, label="Fall in log-odds when hidden", location="bottom")
