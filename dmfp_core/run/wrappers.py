"""An environment's table as it looks through its wrappers, and proof that they change no more."""

from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from ..errors import InputError, require
from ..mdp.known import Mdp
from ..spaces import codec
from ..wrapping.chain import unvouched, wrappers


def require_vouched(env: gym.Env[Any, Any]) -> None:
    """A step that is changed only where the agent never goes would still make V* wrong."""
    require(not wrappers(env, gym.wrappers.RepeatAction), "a wrapper takes steps of its own")
    if layers := unvouched(env):
        names = list(dict.fromkeys(type(x).__name__ for x in layers))
        kind = "wrapper" if isinstance(layers[0], gym.Wrapper) else "subclass"
        raise InputError(
            f"the {kind} {names[0]} may change steps in ways that the table does not "
            f"show; if it changes none, add `trust_wrappers={names!r}`"
        )


def require_listed_rewards(env: gym.Env[Any, Any], mdp: Mdp) -> None:
    """Asked beforehand, since a short run might never reach a reward that has been changed."""
    changed = wrappers(env, gym.wrappers.NormalizeReward) or any(
        not np.array_equal(wrapper.reward(reward), reward)
        for wrapper in wrappers(env, gym.RewardWrapper)
        for reward in np.unique(mdp.reward).tolist()
    )
    require(not changed, "a wrapper changes the rewards of its table")


def observation_codes(env: gym.Env[Any, Any], n_states: int) -> list[int] | None:
    """The code of the observation that shows each state of the table; None if it is the same."""
    chain, outer = wrappers(env, gym.ObservationWrapper), codec(env.observation_space)
    if not chain:
        require(outer.size == n_states, "its observations are not the states of its table")
        return None
    inner, codes = codec(env.unwrapped.observation_space), []
    for state in range(n_states):
        observation = inner.decode(state)
        for wrapper in reversed(chain):
            observation = wrapper.observation(observation)
        codes.append(outer.encode(observation))
    require(len(set(codes)) == n_states, "its observations do not tell its states apart")
    return codes


def action_codes(env: gym.Env[Any, Any], n_actions: int) -> list[int]:
    """The table's action for each action of the agent."""
    chain, outer = wrappers(env, gym.ActionWrapper), codec(env.action_space, "action")
    if not chain:
        require(outer.size == n_actions, "its actions are not those of its table")
        return list(range(n_actions))
    require(not wrappers(env, gym.wrappers.StickyAction), "a wrapper repeats actions at random")
    require(outer.size <= 100 * n_actions, "it has far more actions than its table")
    inner, codes = codec(env.unwrapped.action_space, "action"), []
    for code in range(outer.size):
        action = outer.decode(code)
        for wrapper in chain:
            action = wrapper.action(action)
        codes.append(inner.encode(action))
    return codes


def with_actions(mdp: Mdp, codes: list[int]) -> Mdp:
    """The MDP in which action a does what `codes[a]` did."""
    if codes == list(range(mdp.n_actions)):
        return mdp
    source = (np.arange(mdp.layers * mdp.n_states)[:, None] * mdp.n_actions + codes).ravel()
    sizes = np.diff(mdp.first_outcome)[source].astype(np.int64)
    first = np.append(0, sizes.cumsum())
    kept = np.arange(first[-1]) + (mdp.first_outcome[source] - first[:-1]).repeat(sizes)
    columns = ("probability", "successor", "reward", "terminates", "noise")
    taken: dict[str, Any] = {name: getattr(mdp, name)[kept] for name in columns}
    if mdp.allowed is not None:
        offered = mdp.allowed[:, codes]
        taken["allowed"] = offered | ~offered.any(axis=1, keepdims=True)
    return replace(mdp, n_actions=len(codes), first_outcome=first.astype(np.uint32), **taken)
