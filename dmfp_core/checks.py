"""Checks on what a caller passes. Each returns the value, or refuses it by name."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats
from .errors import InputError, require


def whole(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        wanted = f"from {low:,} to {high:,}" if high < math.inf else f"of at least {low:,}"
        raise InputError(f"{name} must be a whole number {wanted}, got {value!r}")
    return int(value)


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
        wanted = f" in [{low:g}, {high:g}]" if (low, high) != (-math.inf, math.inf) else ""
        raise InputError(f"{name} must be one finite number{wanted}, got {value!r}")
    return float(value)


def finite(name: str, values: ArrayLike) -> Floats:
    try:
        array = np.asarray(values)
        casting: Any = "unsafe" if array.dtype == object else "same_kind"
        array = array.astype(np.float64, casting=casting, copy=False)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of real numbers") from None
    require(np.isfinite(array).all(), f"{name} must be finite, but holds NaN or infinity")
    return array


def checked_reward(reward: Any) -> float:
    try:
        value = float(reward)
    except (TypeError, ValueError):
        raise InputError(f"the reward {reward!r} is not a number") from None
    if not -1e100 < value < 1e100:
        raise InputError(f"the reward is {value}; rewards must be finite and below 1e100 in size")
    return value
