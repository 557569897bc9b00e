"""Make continuous observations and actions finite."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from dmfp_core.errors import InputError, require
from dmfp_core.numerics.arrays import Floats

MAX_BINS = 1_000_000
ENDLESS = 99_999
"""A space's bound of this size or more is taken to stand for infinity."""


def discretised(
    env: gym.Env[Any, Any], bins: Sequence[int], bounds: Sequence[float], as_declared: bool = False
) -> gym.Env[Any, Any]:
    """Bin a Box observation. One count, or one (low, high) pair, serves all dimensions.

    `as_declared` is for a saved run, which has learned on the space's bounds whatever their size.
    """
    space = env.observation_space
    if not isinstance(space, gym.spaces.Box):
        raise InputError(f"`bins` needs Box observations, and these are {type(space).__name__}")
    n = space.low.size
    counts = _counts("`bins`", bins, n)
    require(len(bounds) in (0, 2, 2 * n), f"`bounds` takes LOW HIGH once, or {n} times")
    low, high = space.low.ravel().astype(float), space.high.ravel().astype(float)
    if bounds:
        low, high = np.broadcast_to(np.reshape(bounds, (-1, 2)), (n, 2)).T.astype(float)
        require((low < high).all(), "`bounds` needs each LOW below its HIGH")
    is_doubted = (np.maximum(abs(low), abs(high)) >= ENDLESS) & (not (bounds or as_declared))
    endless = np.flatnonzero((high - low > 1e30) | is_doubted).tolist()
    require(
        not endless,
        f"dimensions {endless} of the observations have no bounds, or ones so large that they "
        f"may stand for infinity; give `bounds` LOW HIGH for each of the {n} dimensions",
    )

    boxed = Bounded(env, low, high)
    return gym.wrappers.DiscretizeObservation(boxed, counts, multidiscrete=True)


class Bounded(gym.ObservationWrapper[Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Flat, and with the bounds of the bins as those of its space."""

    def __init__(self, env: gym.Env[Any, Any], low: Floats, high: Floats) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, low=low, high=high)
        gym.ObservationWrapper.__init__(self, env)
        self.observation_space, self._size = gym.spaces.Box(low, high, dtype=np.float64), low.size

    def observation(self, observation: Any) -> Any:
        values = np.ravel(observation)
        if values.size != self._size or not np.isfinite(values).all():
            raise InputError(f"the observation {values.tolist()} is outside its space")
        return values


def with_binned_actions(env: gym.Env[Any, Any], bins: Sequence[int]) -> gym.Env[Any, Any]:
    """Offer the centres of equal bins of actions that are numbers."""
    space = env.action_space
    if isinstance(space, gym.spaces.Discrete | gym.spaces.MultiDiscrete):
        env = WholeActions(env)
        space = env.action_space
    if not isinstance(space, gym.spaces.Box):
        raise InputError(
            f"`action_bins` needs numbers for actions, and these are {type(space).__name__}"
        )
    require(
        space.is_bounded(),
        "`action_bins` needs bounded actions; give them bounds with a wrapper of your own",
    )
    counts = _counts("`action_bins`", bins, space.low.size)
    return gym.wrappers.DiscretizeAction(env, counts, multidiscrete=True)


class WholeActions(gym.ActionWrapper[Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Each whole number gets the unit interval above it, so that all have the same share."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.ActionWrapper.__init__(self, env)
        space: Any = env.action_space
        low, count = np.atleast_1d(space.start, space.nvec if space.shape else space.n)
        self.action_space = gym.spaces.Box(low, low + count.astype(float), dtype=np.float64)

    def action(self, action: Any) -> Any:
        space: Any = self.env.action_space
        return np.floor(action).astype(space.dtype).reshape(space.shape)[()]


def _counts(name: str, bins: Sequence[int], n: int) -> tuple[int, ...]:
    require(len(bins) in (1, n), f"{name} takes one number or {n}, one a dimension")
    require(
        all(0 < b <= MAX_BINS // n for b in bins), f"{name} must be from 1 to {MAX_BINS // n:,}"
    )
    return tuple(np.broadcast_to(bins, n).tolist())
