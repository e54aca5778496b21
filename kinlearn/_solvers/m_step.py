"""ADMM's M-step: minimise ``loss(M) + stiffness / 2 * ||M - centre||^2`` over symmetric M."""

from collections import deque
from collections.abc import Callable

import numpy as np

from .._core.typing import Array

Loss = Callable[[Array], tuple[float, Array]]

_MEMORY = 6
_MAX_STEPS = 50


class LBFGS:
    """L-BFGS that keeps its point, gradient and curvature from one M-step to the next.

    Only the quadratic term changes between steps, and its derivatives are known exactly, so a
    step usually costs one or two evaluations of the loss. SciPy's version would start afresh.
    """

    def __init__(self, loss: Loss, start: Array) -> None:
        self._loss, self.point = loss, start
        self.value, self._gradient = loss(start)
        self._memory: deque[tuple[Array, Array, float, float]] = deque(maxlen=_MEMORY)

    def _direction(self, gradient: Array, stiffness: float) -> Array:
        direction, passed = -gradient, []
        for step, change, ss, sy in reversed(self._memory):
            change, curvature = change + stiffness * step, sy + stiffness * ss
            coefficient = np.vdot(step, direction) / curvature
            direction -= coefficient * change
            passed.append((step, change, curvature, coefficient))
        direction /= np.vdot(passed[0][1], passed[0][1]) / passed[0][2] if passed else stiffness
        for step, change, curvature, coefficient in reversed(passed):
            direction += (coefficient - np.vdot(change, direction) / curvature) * step
        return direction

    def __call__(self, centre: Array, stiffness: float, reduction: float) -> Array:
        """Take steps until the gradient has shrunk by the factor ``reduction``."""
        gradient = self._gradient + stiffness * (self.point - centre)
        goal = reduction * np.linalg.norm(gradient)
        for _ in range(_MAX_STEPS):
            if np.linalg.norm(gradient) <= goal:
                break
            step = self._direction(gradient, stiffness)
            for _ in range(20):
                value, loss_gradient = self._loss(self.point + step)
                new = loss_gradient + stiffness * (self.point + step - centre)
                # Slopes judge the step, as rounding hides small changes in the value.
                before, after = np.vdot(gradient, step), np.vdot(new, step)
                if after <= -0.5 * before:
                    break
                step = step * max(0.1, before / (before - after))
            else:
                break
            change = loss_gradient - self._gradient
            ss, sy = float(np.vdot(step, step)), max(float(np.vdot(step, change)), 0.0)
            if ss == 0:
                break
            self._memory.append((step, change, ss, sy))
            self.point, self.value, self._gradient = self.point + step, value, loss_gradient
            gradient = new
        return self.point
