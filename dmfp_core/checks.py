"""Checks on what a caller passes. Each returns the value, or refuses it by name."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError, require
from .numerics.arrays import Floats, Ints

NEGLIGIBLE = 1e-6
"""A probability this far below 0 is what subtraction left of 0."""
MAX_REWARD = 1e100
_ONE_REWARD = (
    "; make it one with a wrapper, such as "
    "gymnasium.wrappers.TransformReward(env, lambda r: float(numpy.sum(r)))"
)


def is_finite(value: Any) -> bool:
    """Whether it is one real number that a float can hold."""
    try:
        return isinstance(value, Real) and math.isfinite(value)
    except OverflowError:
        return False


def is_whole(value: Any) -> bool:
    """1e4 is, and True is not."""
    if isinstance(value, Integral):
        return not isinstance(value, bool)
    return is_finite(value) and value == int(value)


def whole(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if not (is_whole(value) and low <= int(value) <= high):
        wanted = f"from {low:,} to {high:,}" if high < 10**30 else f"of at least {low:,}"
        raise InputError(f"{name} must be a whole number {wanted}, got {value!r}")
    return int(value)


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if type(value) is float and low < value < high:
        return value
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if not (is_finite(value) and low <= float(value) <= high):
        wanted = f" in [{low:g}, {high:g}]" if (low, high) != (-math.inf, math.inf) else ""
        raise InputError(f"{name} must be one finite number{wanted}, got {value!r}")
    return float(value)


def reward_bounds(name: str, bounds: tuple[float, float] | None) -> None:
    """Beliefs square a reward's scale, and divide by that."""
    low, high = (0, 1) if bounds is None else bounds
    require(
        abs(low) <= MAX_REWARD and abs(high) <= MAX_REWARD,
        f"{name} must be finite and at most {MAX_REWARD:g} in size, got {bounds}",
    )
    require(low < high, f"{name} needs low < high, got {bounds}")
    require(high - low >= 1 / MAX_REWARD, f"{name} must be at least {1 / MAX_REWARD:g} wide")


def unmasked(name: str, values: Any, advice: str = "") -> Any:
    """`np.asarray` would drop a mask, also in a list, and use the numbers under it."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries; give them a value by .filled(value){advice}")
    is_objects = isinstance(values, np.ndarray) and values.dtype == object
    for part in values.flat if is_objects else values if isinstance(values, list | tuple) else ():
        if not isinstance(part, (float, int)):
            unmasked(name, part, advice)
    return values


def finite(name: str, values: ArrayLike) -> Floats:
    unmasked(name, values)
    try:
        array = np.asarray(values)
        casting: Any = "unsafe" if array.dtype == object else "same_kind"
        array = array.astype(np.float64, casting=casting, copy=False)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of real numbers") from None
    require(np.isfinite(array).all(), f"{name} must be finite, but holds NaN or infinity")
    return array


def rounding_slack(row: Ints, probability: Floats, totals: Floats) -> Floats:
    """How far each row's total may be from 1: half a unit of the last decimal for each entry.

    It is at least 0.001, which covers half precision, and at most 0.02.
    """
    slack = np.full(totals.size, 1.001e-3)
    if (abs(totals - 1) > slack).any():
        entries = np.bincount(row, probability > 0, totals.size)
        for decimals in (4, 3, 2):
            longer = abs(probability - probability.round(decimals)) > 1e-7
            rounded = np.bincount(row, longer, totals.size) == 0
            slack = np.maximum(slack, rounded * entries * 0.5001 * 10.0**-decimals)
    return slack.clip(max=0.02001)


def sum_to_one(weights: Floats) -> bool:
    """Whether these are probabilities along the last axis, up to rounding."""
    flat, totals = weights.ravel().astype(float), np.ravel(weights.sum(axis=-1, dtype=float))
    slack = rounding_slack(np.arange(flat.size) // max(weights.shape[-1], 1), flat, totals)
    return bool((flat >= -NEGLIGIBLE).all() and (abs(totals - 1) <= slack).all())


def checked_reward(reward: Any) -> float:
    try:
        value = float(reward)
    except (TypeError, ValueError):
        remedy = _ONE_REWARD * isinstance(reward, np.ndarray | list | tuple | dict)
        raise InputError(f"the reward {reward!r} is not a number{remedy}") from None
    if not -MAX_REWARD < value < MAX_REWARD:
        raise InputError(f"the reward is {value}; rewards must be finite and below 1e100 in size")
    return value
