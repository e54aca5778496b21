"""Writing a model file with rounded weights, which keeps the pretrained one small."""

import numpy as np

from kinlearn._models.file import write
from kinlearn._models.tree import Encoder

MIDDLING, LARGE = 2**16, 2**18


class RoundingEncoder(Encoder):
    """Stores a large matrix in 8 bits with a step for each row, and a middling one in 16 bits."""

    def _array(self, array):
        if array.dtype not in (np.float32, np.float64) or array.ndim < 2 or array.size < MIDDLING:
            return super()._array(array)
        if array.size < LARGE:
            return {"rounded": self(array.astype(np.float16)), "by": 1.0}
        steps = np.abs(array).max(axis=(*range(1, array.ndim),), keepdims=True)
        steps = np.maximum(steps / 127, np.finfo(np.float32).tiny, dtype=np.float32)
        return {"rounded": self(np.rint(array / steps).astype(np.int8)), "by": self(steps)}


def write_rounded(model, path):
    write(model, path, RoundingEncoder(), include_pinned=False)
