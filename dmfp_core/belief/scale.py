"""The scale of a task's rewards, in which fixed priors and hopes are stated."""

from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Floats

_LEAST_ROOM = 0.02
"""As a share of the range."""
_LEAST_SPAN = 1e-100
"""So that variances do not underflow."""


class Logged(NamedTuple):
    """The part of the evidence that came from logs."""

    steps: float = 0.0
    total: float = 0.0
    """The sum of their rewards."""


class RewardScale(NamedTuple):
    """It moves and stretches with the rewards, so that their origin and unit change nothing."""

    low: float
    span: float
    """The width of the range, as declared or seen."""
    declared: bool
    room: float
    """From the modest reward z to the top. A quarter of the tried pairs pay at most z."""
    unpaid: float
    """From the highest reward seen to a declared top."""
    average: float
    """Of all rewards seen."""
    surplus: float
    """The sum of the rewards that the agent itself has earned, each less z."""
    steps: float
    """How many rewards were seen."""


def seen_range(extremes: list[float], presumed_top: float | None) -> tuple[float, float]:
    low, top = extremes or (0.0, 0.0)
    top = top if presumed_top is None else max(top, presumed_top)
    if low == top:  # their size is the only unit there is
        top += abs(low) or 1.0
    return low, max(top, low + _LEAST_SPAN)


def reward_scale(
    averages: Floats,
    everything: Logged,
    logged: Logged,
    extremes: list[float],
    bounds: tuple[float, float],
    declared: bool,
) -> RewardScale:
    """From the tried pairs' average rewards, and the count and sum of all rewards."""
    (low, top), (steps, total) = map(float, bounds), everything
    quarter = (averages.size - 1) // 4
    (ordered := averages.copy() if averages.size else np.array([low])).partition(max(quarter, 0))
    quartile = float(ordered.item(quarter))
    modest = min(max(quartile, low), top)
    return RewardScale(
        low,
        top - low,
        declared,
        room=max(top - modest, _LEAST_ROOM * (top - low)),
        unpaid=max(top - (extremes[1] if extremes else low), 0.0) if declared else 0.0,
        average=total / steps if steps else low,
        surplus=total - logged.total - (steps - logged.steps) * modest,
        steps=steps,
    )
