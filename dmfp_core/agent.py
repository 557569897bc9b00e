"""What an agent is told about its task, and what it must offer in return."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from .arrays import Bools, Floats
from .errors import InputError, require

DEFAULT_HORIZON = 200
"""Steps in an episode of a task that has no time limit."""

State = dict[str, Any]
"""Everything an agent has learned: each value is a NumPy array or can be written as JSON."""


@dataclass(frozen=True)
class Task:
    """All that an agent may know before it acts. It never holds the environment itself."""

    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    time_limit: int | None = None
    reward_range: tuple[float, float] | None = None

    @classmethod
    def of(cls, env: gym.Env[Any, Any]) -> "Task":
        require_single(env)
        return cls(env.observation_space, env.action_space, time_limit(env), _reward_range(env))


class Agent(ABC):
    """`act` and `observe` are all that a loop needs; the other methods serve the commands.

    A subclass declares its options as a dataclass named `Options`, each with a default and a
    docstring. They become keywords of `make_agent` and flags of `dmfp train`.
    """

    @dataclass(frozen=True)
    class Options:
        pass

    def __init__(self, task: Task, options: Any, seed: int | None = None) -> None:
        self.task, self.options = task, options
        # `reset(seed=k)` draws from `default_rng(k)`; the spawn key keeps us off that stream.
        self.rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1,)))

    @abstractmethod
    def act(self, observation: Any, action_mask: Any = None) -> Any:
        """Choose an action, among those that are true in `action_mask` if one is given."""

    @abstractmethod
    def observe(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool,
        truncated: bool,
        next_action_mask: Any = None,
    ) -> None:
        """Learn from one transition. Either flag ends the episode; termination wins."""

    def abandon_episode(self) -> None:  # noqa: B027 (optional for a subclass)
        """Keep what was learned, and treat the next observation as the start of an episode."""

    def exploit(self, observation: Any, step: int = 0, action_mask: Any = None) -> Any:
        """The action believed best at this step of an episode. Changes nothing in the agent."""
        raise InputError(f"{type(self).__name__} defines no exploit(), so it cannot be evaluated")

    def action_probabilities(
        self, observations: Sequence[Any], action_masks: Bools | None = None
    ) -> Floats | None:
        """The policy of the coming episode, [observations, actions], for exact regret.

        Calling it must not change what the agent then does. None means that it is not known.
        """
        return None

    def metrics(self) -> dict[str, float]:
        """Scalars for TensorBoard by tag, asked for after each episode."""
        return {}

    def state_dict(self) -> State | None:
        """What a checkpoint must hold, between episodes. None: the agent cannot be saved."""
        return None

    def load_state_dict(self, state: State) -> None:
        raise InputError(f"{type(self).__name__} defines no load_state_dict(), so it cannot load")


def checked_mask(action_mask: Any, n_actions: int) -> Bools:
    if isinstance(action_mask, tuple) and action_mask and np.ndim(action_mask[0]):
        # Gymnasium masks a MultiDiscrete space one dimension at a time.
        action_mask = functools.reduce(np.logical_and.outer, action_mask)
    mask = np.asarray(action_mask, dtype=bool).ravel()
    if mask.size != n_actions:
        raise InputError(f"the action mask has {mask.size} entries for {n_actions} actions")
    require(mask.any(), "the action mask allows no action")
    return mask


def require_single(env: object) -> None:
    require(
        not isinstance(env, gym.vector.VectorEnv),
        "this is a vector environment; pass a single one, made by gymnasium.make",
    )
    require(isinstance(env, gym.Env), f"{type(env).__name__} is not a gymnasium.Env")
    for name in ("observation_space", "action_space"):
        require(isinstance(getattr(env, name, None), gym.Space), f"the environment has no {name}")


def time_limit(env: gym.Env[Any, Any]) -> int | None:
    """The tightest limit among the wrappers, the spec and the `horizon` of one of our tasks."""
    limits = []
    while isinstance(env, gym.Wrapper):
        if isinstance(env, gym.wrappers.TimeLimit):
            limits.append(env._max_episode_steps)
        env = env.env
    limits += [env.spec.max_episode_steps] if env.spec and env.spec.max_episode_steps else []
    horizon = getattr(env, "horizon", None) if hasattr(env, "mdp") else None
    return min([*limits, horizon] if horizon else limits, default=None)


def _reward_range(env: gym.Env[Any, Any]) -> tuple[float, float] | None:
    """The declared range, if it is finite and no wrapper has changed the rewards since."""
    while not hasattr(env, "reward_range"):
        if not isinstance(env, gym.Wrapper) or isinstance(env, gym.RewardWrapper):
            return None
        env = env.env
    low, high = (float(bound) for bound in env.reward_range or (0, 0))
    return (low, high) if math.isfinite(high - low) and low < high else None
