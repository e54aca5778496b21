"""Anderson acceleration of a fixed-point iteration (Walker and Ni, 2011)."""

import numpy as np

from .._utils.typing import Array

_MEMORY = 8
# A jump is taken back if the next step is this many times as long as the last.
_WORSE = 1.5


class Anderson:
    """Extrapolates from the last few steps, and takes back a jump that made things worse."""

    def __init__(self, size: int) -> None:
        self._step_changes, self._image_changes = np.empty((2, _MEMORY, size))
        self._gram = np.empty((_MEMORY, _MEMORY))
        self.reset()

    def reset(self) -> None:
        self._count = 0
        self._last: tuple[Array, Array, float] | None = None

    def regrets(self, step: Array) -> bool:
        """Tell whether the last jump, which led to ``step``, made things worse."""
        return bool(self._count and self._last and np.linalg.norm(step) > _WORSE * self._last[2])

    def __call__(self, point: Array, step: Array) -> Array:
        """Return the next point, where the plain iteration would go to ``point + step``."""
        image, flat, length = point + step, step.ravel(), float(np.linalg.norm(step))
        regretted = self.regrets(step)
        last, self._last = self._last, (image, flat, length)
        if last is None:
            return image
        if regretted:
            self.reset()
            return last[0]
        slot, self._count = self._count % _MEMORY, self._count + 1
        n = min(self._count, _MEMORY)
        self._image_changes[slot] = (image - last[0]).ravel()
        self._step_changes[slot] = flat - last[1]
        changes, gram = self._step_changes[:n], self._gram[:n, :n]
        gram[slot] = gram[:, slot] = changes @ changes[slot]
        ridge = 1e-8 * (np.trace(gram) + length**2) + 1e-300
        mix = np.linalg.solve(gram + ridge * np.eye(n), changes @ flat)
        return image - (mix @ self._image_changes[:n]).reshape(point.shape)
