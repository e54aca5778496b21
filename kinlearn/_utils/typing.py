"""Type aliases."""

import os
from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
PathLike = str | os.PathLike[str]
Seed = int | np.random.RandomState | None
Split = tuple[Array, Array]
