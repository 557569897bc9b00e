"""Make continuous observations and actions finite."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from dmfp_core.errors import InputError, require

MAX_BINS = 1_000_000


def discretised(
    env: gym.Env[Any, Any], bins: Sequence[int], bounds: Sequence[float]
) -> gym.Env[Any, Any]:
    """Bin a Box observation. One count, or one (low, high) pair, serves all dimensions."""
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
    endless = np.flatnonzero(high - low > 1e30).tolist()
    require(
        not endless,
        f"dimensions {endless} of the observations have no bounds; give `bounds` LOW HIGH for "
        f"each of the {n} dimensions",
    )

    def checked(observation: Any) -> Any:
        values = np.ravel(observation)
        if values.size != n or not np.isfinite(values).all():
            raise InputError(f"the observation {values.tolist()} is outside its space")
        return values

    boxed: Any = gym.wrappers.TransformObservation(
        env, checked, gym.spaces.Box(low, high, (n,), np.float64)
    )
    return gym.wrappers.DiscretizeObservation(boxed, counts, multidiscrete=True)


def with_binned_actions(env: gym.Env[Any, Any], bins: Sequence[int]) -> gym.Env[Any, Any]:
    """Offer the centres of equal bins of a Box of actions."""
    space = env.action_space
    if not isinstance(space, gym.spaces.Box):
        raise InputError(f"`action_bins` needs Box actions, and these are {type(space).__name__}")
    require(
        space.is_bounded(),
        "`action_bins` needs bounded actions; give them bounds with a wrapper of your own",
    )
    counts = _counts("`action_bins`", bins, space.low.size)
    return gym.wrappers.DiscretizeAction(env, counts, multidiscrete=True)


def _counts(name: str, bins: Sequence[int], n: int) -> tuple[int, ...]:
    require(len(bins) in (1, n), f"{name} takes one number or {n}, one a dimension")
    require(
        all(0 < b <= MAX_BINS // n for b in bins), f"{name} must be from 1 to {MAX_BINS // n:,}"
    )
    return tuple(np.broadcast_to(bins, n).tolist())
