"""Checking parameters."""

from annotationlib import Format
from collections.abc import Callable, Collection, Hashable, Mapping
from inspect import Parameter, signature
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from .typing import Seed


def check_option(name: str, value: object, options: Collection[object]) -> None:
    if not isinstance(value, Hashable) or value not in options:
        raise ValueError(f"{name} must be one of {list(options)}, not {value!r}.")


def own_generator(seed: Seed) -> np.random.RandomState:
    """Like ``check_random_state``, but None leaves the global generator alone."""
    return np.random.RandomState() if seed is None else check_random_state(seed)


def check_count(name: str, value: object, *, least: int = 1, most: int | None = None) -> int:
    return int(check_scalar(value, name, Integral, min_val=least, max_val=most))


def check_number(
    name: str, value: Any, *, auto: float | None = None, positive: bool = False, top: float = np.inf
) -> float:
    """Return a finite number that is not negative, or ``auto`` where the value is "auto"."""
    if auto is not None and isinstance(value, str) and value == "auto":
        return float(auto)
    if not (isinstance(value, Real) and np.isfinite(float(value))) or not (
        0 <= float(value) <= top and (value != 0 or not positive)
    ):
        wanted = "above 0" if positive else "at least 0"
        wanted += f" and at most {top:g}" if np.isfinite(top) else ""
        wanted += "" if auto is None else ", or 'auto'"
        raise ValueError(f"{name} must be a number {wanted}, not {value!r}.")
    return float(value)


def parameters_of(function: Callable[..., object]) -> Mapping[str, Parameter]:
    """Return the parameters, even if their annotations name what only a type checker imports."""
    return signature(function, annotation_format=Format.FORWARDREF).parameters
