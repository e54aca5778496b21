"""What the hand-made descriptors share."""

from functools import partial

from .._core.base import ImageTransformer
from .._core.crops import read_crop
from .._core.face_map import map_faces
from .._core.pairs import Pairs
from .._core.typing import Array

SIZE = 64


class Descriptor(ImageTransformer):
    """Describes 64 x 64 crops by a vector that depends on the parameters alone."""

    n_jobs: int | None

    def _transform_faces(self, pairs: Pairs) -> Array:
        settings = {**self.get_params(), "n_jobs": None}
        return map_faces(
            pairs,
            partial(read_crop, size=SIZE),
            self._describe,
            key=(type(self), repr(settings)),
            n_jobs=self.n_jobs,
        )

    def _describe(self, images: Array) -> Array:
        """Map uint8 images ``(n, 64, 64, 3)`` to float32 vectors."""
        raise NotImplementedError
