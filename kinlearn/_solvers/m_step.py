"""ADMM's M-step: minimise ``loss(M) + stiffness / 2 * ||M - centre||^2`` over symmetric M."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._utils.typing import Array

Loss = Callable[[Array], tuple[float, Array]]

_MEMORY = 6
_MAX_STEPS = 50
# A step is shortened while its end climbs by more than this share of the fall at its start.
_OVERSHOOT, _MAX_SHORTENINGS, _LEAST_SHARE_KEPT = 0.5, 20, 0.1


class Curvature(NamedTuple):
    """A rough Hessian: ``weights[i, j]`` along ``outer(basis[:, i], basis[:, j])``."""

    basis: Array
    weights: Array


def _turned(matrix: Array, basis: Array) -> Array:
    """Express a matrix in an orthonormal basis, in the basis's precision."""
    return basis.T @ matrix.astype(basis.dtype, copy=False) @ basis


class LBFGS:
    """L-BFGS that keeps its point, gradient and curvature from one M-step to the next.

    Only the quadratic term changes between steps, and its derivatives are known exactly, so a
    step usually costs one or two evaluations of the loss. SciPy's version would start afresh.
    """

    def __init__(self, loss: Loss, start: Array, curvature: Curvature | None) -> None:
        self._loss, self.point, self._curvature = loss, start, curvature
        self.value, self._gradient = loss(start)
        self._memory: deque[tuple[Array, Array, float, float]] = deque(maxlen=_MEMORY)

    @property
    def flattest(self) -> float:
        """The least curvature that the loss has shown along the recent steps."""
        return min((sy / ss for _, _, ss, sy in self._memory), default=0.0)

    def _divided(self, direction: Array, stiffness: float) -> Array:
        """Divide by a first guess of the Hessian, scaled to agree with the last step."""
        if self._curvature is None:
            if not self._memory:
                return direction / stiffness
            _, change, ss, sy = self._memory[-1]
            squared = np.vdot(change, change) + stiffness * (2 * sy + stiffness * ss)
            return direction * ((sy + stiffness * ss) / squared)
        basis, weights = self._curvature
        if self._memory:
            step, _, _, sy = self._memory[-1]
            expected = np.vdot(_turned(step, basis) ** 2, weights)
            weights = weights * (sy / expected if expected > 0 else 1)
        divided = _turned(_turned(direction, basis) / (stiffness + weights), basis.T)
        return np.add(divided, divided.T, dtype=float) / 2

    def _direction(self, gradient: Array, stiffness: float) -> Array:
        direction, passed = -gradient, []
        for step, change, ss, sy in reversed(self._memory):
            change, curvature = change + stiffness * step, sy + stiffness * ss
            coefficient = np.vdot(step, direction) / curvature
            direction -= coefficient * change
            passed.append((step, change, curvature, coefficient))
        direction = self._divided(direction, stiffness)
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
            for _ in range(_MAX_SHORTENINGS):
                value, loss_gradient = self._loss(self.point + step)
                new = loss_gradient + stiffness * (self.point + step - centre)
                # Slopes judge the step, as rounding hides small changes in the value.
                before, after = np.vdot(gradient, step), np.vdot(new, step)
                if after <= -_OVERSHOOT * before:
                    break
                step = step * max(_LEAST_SHARE_KEPT, before / (before - after))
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
