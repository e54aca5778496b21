"""Type aliases."""

import os
from typing import Any

import numpy as np
from PIL.Image import Image

Array = np.ndarray[Any, np.dtype[Any]]
PathLike = str | os.PathLike[str]
# One image, as a file's name, a file's content, a PIL image or an array of pixels.
Source = PathLike | bytes | Image | Array
Seed = int | np.random.RandomState | None
Split = tuple[Array, Array]
