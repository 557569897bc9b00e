"""The ways in which one task can be written down."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np

from dmfp_core.task import Task
from dmfp_envs.table_env import TableEnv

from .drawn import Drawn

HUGE = 10**9
LOOSE = 4
"""A loose limit is this many times the tight one."""


class Writing(NamedTuple):
    """The defaults are the plain task."""

    unit: float = 1.0
    offset: float = 0.0
    """Added to every reward, in plain units. It would change a task that can terminate, so such a
    task ignores it."""
    declared: bool = False
    space: Literal["exact", "one-hot", "huge"] = "exact"
    limit: Literal["tight", "loose", "hidden"] = "tight"

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> "Writing":
        choices: tuple[tuple[Any, ...], ...] = (
            (0.001, 0.1, 1.0, 1.0, 10.0, 1000.0),
            (0.0, 0.0, -1.0, 5.0),
            (False, True),
            ("exact", "one-hot", "huge"),
            ("tight", "loose", "hidden"),
        )
        return cls._make(x[rng.integers(len(x))] for x in choices)


def written(drawn: Drawn, writing: Writing) -> tuple[gym.Env[Any, Any], Task, int]:
    """The environment, what its agent is told, and the number of episodes."""
    mdp, horizon, episodes = drawn
    ends = bool(mdp.terminates.any())
    if writing.limit == "loose":
        horizon, episodes = LOOSE * horizon, episodes if ends else episodes // LOOSE
    reward = writing.unit * (mdp.reward + (0 if ends else writing.offset))
    mdp = replace(mdp, reward=reward, noise=writing.unit * mdp.noise)
    bounds = np.append(reward, 0) if ends else reward
    reward_range = float(bounds.min()), float(bounds.max())
    env: gym.Env[Any, Any] = TableEnv(mdp, horizon, reward_range)
    if writing.space == "one-hot":
        env = gym.wrappers.FlattenObservation(env)
    elif writing.space == "huge":
        stride, space = HUGE // mdp.n_states, gym.spaces.Discrete(HUGE)
        env = gym.wrappers.TransformObservation(env, lambda s: s * stride, space)
    limit = None if writing.limit == "hidden" else horizon
    told = reward_range if writing.declared else None
    return env, Task(env.observation_space, env.action_space, limit, told), episodes
