"""Save the running statistics of Gymnasium's normalising wrappers, which outlive an episode."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from ..errors import require
from ..run.wrappers import wrappers


def record_normalisers(env: gym.Env[Any, Any]) -> list[Any]:
    arrays = (np.asarray(getattr(owner, name)) for owner, name in _statistics(env))
    return [[array.dtype.name, array.tolist()] for array in arrays]


def restore_normalisers(env: gym.Env[Any, Any], saved: Sequence[Any] | None) -> None:
    """Format 1 saved none."""
    if saved:
        places = _statistics(env)
        require(len(places) == len(saved), "the environment's wrappers have changed since saving")
        for (owner, name), (dtype, values) in zip(places, saved, strict=True):
            is_count = name == "count"  # as an array it would widen single precision
            setattr(owner, name, values if is_count else np.array(values, dtype))


def share_normalisers(envs: Sequence[gym.Env[Any, Any]]) -> None:
    """Let copies of an environment scale what they show alike, by the first one's statistics."""
    for kind, name in (
        (gym.wrappers.NormalizeObservation, "obs_rms"),
        (gym.wrappers.NormalizeReward, "return_rms"),
    ):
        for first, *others in zip(*(wrappers(env, kind) for env in envs), strict=True):
            for other in others:
                setattr(other, name, getattr(first, name))


def _statistics(env: gym.Env[Any, Any]) -> list[tuple[Any, str]]:
    of_rewards = wrappers(env, gym.wrappers.NormalizeReward)
    running = [x.obs_rms for x in wrappers(env, gym.wrappers.NormalizeObservation)]
    running += [x.return_rms for x in of_rewards]
    moments = [(x, name) for x in running for name in ("mean", "var", "count")]
    return moments + [(x, "discounted_reward") for x in of_rewards]
