"""Descriptors of colour, which know nothing of a face's shape."""

import numpy as np
from PIL import Image
from skimage.color import rgb2lab

from .._utils.typing import Array
from ._base import SIZE, Descriptor, histograms, pixel_shares

_LUMA_BINS, _LUMA_STEP = 6, 43
# Skin covers a small part of the blue and the red axis, which starts at these bins.
_CHROMA_BINS, _CHROMA_STEP, _FIRST_BINS = 16, 4, (22, 29)


class ColorStatistics(Descriptor):
    """The mean and standard deviation of a face's CIELAB colour: six numbers.

    Whatever they score comes from skin tone, lighting and the camera.

    Parameters
    ----------
    n_jobs : int, default=None
        The number of joblib workers.

    Examples
    --------
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.features import ColorStatistics
    >>> ColorStatistics().transform(make_kin_faces(10).X).shape
    (20, 2, 6)
    """

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def _describe(self, images: Array) -> Array:
        # One pixel in four gives the same six numbers, nearly, in a quarter of the time.
        pixels = images[:, ::2, ::2].reshape(len(images), -1, 3)
        lab = np.ascontiguousarray(rgb2lab(pixels.astype(np.float32) / 255).transpose(0, 2, 1))
        return np.hstack([lab.mean(axis=2), lab.std(axis=2)])


class ColorHistogram(Descriptor):
    """The square root of a joint YCbCr histogram, with 6 x 16 x 16 bins around skin tones.

    Parameters
    ----------
    n_jobs : int, default=None
        The number of joblib workers.

    Examples
    --------
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.features import ColorHistogram
    >>> ColorHistogram().transform(make_kin_faces(10).X).shape
    (20, 2, 1536)
    """

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def _describe(self, images: Array) -> Array:
        strip = Image.fromarray(images.reshape(len(images), -1, 3)).convert("YCbCr")
        luma, *chromas = (np.asarray(band).astype(np.int32) for band in strip.split())
        slots = luma // _LUMA_STEP
        for chroma, first in zip(chromas, _FIRST_BINS, strict=True):
            own_bin = np.clip(chroma // _CHROMA_STEP - first, 0, _CHROMA_BINS - 1)
            slots = slots * _CHROMA_BINS + own_bin
        shares = pixel_shares(len(images), SIZE)
        return np.sqrt(histograms(slots, shares, _LUMA_BINS * _CHROMA_BINS**2))
