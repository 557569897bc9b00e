"""The loop between an agent and an environment."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from ..agent import DEFAULT_HORIZON, Agent, require_single, time_limit
from ..arrays import Floats, Ints
from ..checks import checked_reward
from ..errors import InputError, require
from .regret import RegretMeter, Step


class Episode(NamedTuple):
    steps: int
    total_reward: float
    regret: float | None


@dataclass(frozen=True)
class History:
    """One entry an episode. Regret is NaN where it is not known exactly."""

    steps: Ints
    returns: Floats
    regret: Floats

    @classmethod
    def of(cls, episodes: Iterable[Episode]) -> "History":
        table = np.fromiter(
            ((e.steps, e.total_reward, np.nan if e.regret is None else e.regret) for e in episodes),
            (float, 3),
        )
        return cls(table[:, 0].astype(int), table[:, 1], table[:, 2])


class Loop:
    """Plays numbered episodes, truncating them at the time limit so that none can hang.

    Each episode's reset gets a seed of its own, so it needs nothing from earlier episodes: a run
    can resume from any of them, and agents compared on one seed meet the same luck.
    """

    def __init__(
        self,
        agent: Agent,
        env: gym.Env[Any, Any],
        seed: int | None,
        action_masks: bool = False,
        learn: bool = True,
    ) -> None:
        require_single(env)
        self.agent, self.env, self.action_masks, self.learn = agent, env, action_masks, learn
        limits = (getattr(agent, "horizon", None), agent.task.time_limit, time_limit(env))
        self.limit: int = min((limit for limit in limits if limit), default=DEFAULT_HORIZON)
        self.meter = RegretMeter.of(env, agent, self.limit, action_masks)
        key = np.random.SeedSequence(seed, spawn_key=(2 if learn else 3,))
        self._first_seed = int(key.generate_state(1)[0])
        self._mutable = not isinstance(env.observation_space, gym.spaces.Discrete)

    @property
    def exact(self) -> bool:
        """Whether the regrets given so far hold."""
        return self.meter is not None and self.meter.trusted

    def play(self, number: int, measure: bool = True) -> Episode:
        agent, step, learn, limit = self.agent, self.env.step, self.learn, self.limit
        meter = self.meter if self.exact else None
        observation, mask = self._reset(number)
        regret = meter.regret(observation, not learn) if meter and measure else None
        steps: list[Step] = []
        total, n, done = 0.0, 0, False
        while not done:
            if meter and mask is not None:
                meter.check_mask(observation, mask)
            if not learn:
                action = agent.exploit(observation, n, mask)
            else:
                action = agent.act(observation) if mask is None else agent.act(observation, mask)
            try:
                arrived, reward, terminated, truncated, info = step(action)
            except ValueError as error:
                require("expected 5, got 4" not in str(error), _OLD_STEP)
                raise
            n += 1
            if self._mutable:  # some environments hand out one buffer and then change it
                arrived = copy.deepcopy(arrived)
            reward, truncated = checked_reward(reward), truncated or n == limit
            if mask is not None:
                mask = mask if terminated else _mask(info)
                if learn:
                    agent.observe(observation, action, reward, arrived, terminated, truncated, mask)
            elif learn:
                agent.observe(observation, action, reward, arrived, terminated, truncated)
            if meter:
                steps.append((observation, action, reward, arrived, terminated))
            observation, total, done = arrived, total + reward, terminated or truncated
        if meter and meter.trusted:
            meter.check(steps)
        return Episode(n, total, regret if self.exact else None)

    def history(self, episodes: int) -> History:
        require(0 <= episodes <= 10**8, f"episodes must be from 0 to 1e8, got {episodes}")
        history = History.of(self.play(number) for number in range(episodes))
        if not self.exact:
            history.regret[:] = np.nan
        return history

    def _reset(self, number: int) -> tuple[Any, Any]:
        try:
            result = self.env.reset(seed=(self._first_seed + number) % 2**32)
        except TypeError as error:
            require("reset() got an unexpected keyword" not in str(error), _OLD_RESET)
            raise
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise InputError(_OLD_RESET)
        observation = copy.deepcopy(result[0]) if self._mutable else result[0]
        return observation, _mask(result[1]) if self.action_masks else None


_OLD_RESET = (
    "reset() follows the old Gym API; it must take seed= and options=, "
    "and return (observation, info)"
)
_OLD_STEP = (
    "step() returned four values, as in the old Gym API; it must return "
    "(observation, reward, terminated, truncated, info)"
)


def _mask(info: dict[str, Any]) -> Any:
    require("action_mask" in info, "action masks were asked for, but info has no 'action_mask'")
    return info["action_mask"]


def train(
    agent: Agent,
    env: gym.Env[Any, Any],
    episodes: int,
    seed: int | None = None,
    action_masks: bool = False,
) -> History:
    """Let the agent learn. `seed` seeds the environment; give another one to a further call."""
    loop = Loop(agent, env, seed, action_masks)
    agent.abandon_episode()
    try:
        return loop.history(episodes)
    except BaseException:
        agent.abandon_episode()
        raise


def evaluate(
    agent: Agent,
    env: gym.Env[Any, Any],
    episodes: int = 100,
    seed: int | None = None,
    action_masks: bool = False,
) -> History:
    """Play the policy that the agent believes best, without exploring or learning."""
    return Loop(agent, env, seed, action_masks, learn=False).history(episodes)
