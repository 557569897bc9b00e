"""One episode between an agent and an environment."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..agent import Agent
from ..checks import checked_reward
from ..masks import MaskSource
from ..wrapping.gym_api import explain_old_step
from .coasting import Coaster
from .table_check import Trajectory


class Played(NamedTuple):
    """An episode as the agent saw it. `observations`, if kept, has one more than the others."""

    observations: list[Any]
    actions: list[Any]
    rewards: list[float]
    terminated: bool
    numbered: Trajectory | None = None
    """The same as arrays, if those are at hand."""


def play_episode(
    agent: Agent,
    step: Callable[[Any], Any],
    observation: Any,
    mask: Any,
    limit: int,
    learn: bool,
    next_mask: MaskSource | None,
    check_mask: Callable[[Any, Any], None] | None,
    keep_observations: bool,
    coast: Coaster | None,
) -> Played:
    """From the `observation` and `mask` of a reset, until the episode ends or reaches `limit`."""
    observations, actions, rewards, n, done = [observation], [], [], 0, False
    while not done:
        if coast and (coasted := coast(observation, n)):
            (stretch, done), terminated = coasted, coasted[0].terminated
            actions += stretch.actions.tolist()
            rewards += stretch.rewards.tolist()
            if done and not n:
                return Played([], actions, rewards, terminated, stretch)
            observations += stretch.states[1:].tolist()
            observation, n = observations[-1], len(actions)
            continue
        if check_mask and mask is not None:
            check_mask(observation, mask)
        if not learn:
            action = agent.exploit(observation, n, mask)
        else:
            action = agent.act(observation) if mask is None else agent.act(observation, mask)
        try:
            arrived, reward, terminated, truncated, info = step(action)
        except ValueError as error:
            explain_old_step(error)
            raise
        n += 1
        if type(arrived) is not int:
            arrived = kept(arrived)
        reward, truncated = checked_reward(reward), truncated or n == limit
        if next_mask:
            mask = mask if terminated else next_mask(arrived, info)
            if learn:
                agent.observe(observation, action, reward, arrived, terminated, truncated, mask)
        elif learn:
            agent.observe(observation, action, reward, arrived, terminated, truncated)
        if keep_observations:
            observations.append(arrived)
        actions.append(action)
        rewards.append(reward)
        observation, done = arrived, terminated or truncated
    return Played(observations, actions, rewards, bool(terminated))


def kept(observation: Any) -> Any:
    """Some environments hand out one array, and then write the next observation into it."""
    return observation if isinstance(observation, int | np.integer) else copy.deepcopy(observation)
