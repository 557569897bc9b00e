"""An environment's table as it looks through its wrappers, and proof that they change no more."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from ..errors import require
from ..mdp import Mdp
from ..spaces import codec

_TRANSPARENT = (
    gym.wrappers.TimeLimit,
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
    gym.wrappers.RecordEpisodeStatistics,
    gym.wrappers.HumanRendering,
)
_IDLE_STEPS = gym.Wrapper.step, gym.wrappers.OrderEnforcing.step


def wrappers(env: gym.Env[Any, Any], kind: Any = gym.Wrapper) -> list[Any]:
    """From the outermost inwards."""
    if not isinstance(env, gym.Wrapper):
        return []
    return [env] * isinstance(env, kind) + wrappers(env.env, kind)


def is_transparent(env: gym.Env[Any, Any]) -> bool:
    """Whether the wrappers are known to pass every step and reset through as it is."""
    return all(map(passes_through, wrappers(env)))


def passes_through(wrapper: Any) -> bool:
    return _inherits(wrapper, "step") and _inherits(wrapper, "reset")


def stepped(env: gym.Env[Any, Any], limit: int) -> gym.Env[Any, Any]:
    """Where a loop may step, if it resets `env` itself and cuts episodes at `limit`.

    That is inside the outer wrappers which would only repeat its work. Together they cost as much
    as a step of a small task.
    """
    while isinstance(env, gym.Wrapper) and passes_through(env) and "step" not in vars(env):
        cuts_later = type(env) is gym.wrappers.TimeLimit and env._max_episode_steps >= limit
        if not (cuts_later or type(env).step in _IDLE_STEPS):
            break
        env = env.env
    return env


def unreadable(env: gym.Env[Any, Any]) -> list[str]:
    """The names of the wrappers with a `step` of their own, which only running it can explain."""
    maps = gym.ActionWrapper, gym.ObservationWrapper, gym.RewardWrapper
    return [type(x).__name__ for x in wrappers(env) if not _inherits(x, "step", *maps)]


def _inherits(wrapper: Any, method: str, *others: type) -> bool:
    kinds = (gym.Wrapper, *_TRANSPARENT, *others)
    return any(getattr(type(wrapper), method) is getattr(kind, method) for kind in kinds)


def require_listed_rewards(env: gym.Env[Any, Any], mdp: Mdp) -> None:
    """Asked beforehand, since a short run might never reach a reward that has been changed."""
    changed = wrappers(env, gym.wrappers.NormalizeReward) or any(
        wrapper.reward(reward) != reward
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
    first, sizes = mdp.first_outcome[source], np.diff(mdp.first_outcome)[source]
    pair = np.repeat(np.arange(source.size), sizes)
    kept = np.arange(pair.size) + (first - (np.cumsum(sizes) - sizes))[pair]
    columns = ("probability", "successor", "reward", "terminates", "noise")
    taken: dict[str, Any] = {name: getattr(mdp, name)[kept] for name in columns}
    if mdp.allowed is not None:
        offered = mdp.allowed[:, codes]
        taken["allowed"] = offered | ~offered.any(axis=1, keepdims=True)
    return replace(mdp, n_actions=len(codes), pair=pair, **taken)


@contextmanager
def tapped(env: gym.Env[Any, Any], steps: list[tuple[int, float, int]]) -> Iterator[None]:
    """Note the action, reward and state of each step that the innermost environment takes.

    On a dense table a changed action makes no impossible step, so nothing else would show it.
    """
    inner = env.unwrapped
    step, own = inner.step, "step" in vars(inner)
    states, actions = codec(inner.observation_space), codec(inner.action_space, "action")

    def noting(action: Any) -> Any:
        result = step(action)
        try:
            steps.append((actions.encode(action), float(result[1]), states.encode(result[0])))
        except (TypeError, ValueError):  # the loop names what is wrong with the step
            steps.append((-1, 0.0, -1))
        return result

    vars(inner)["step"] = noting
    try:
        yield
    finally:
        vars(inner).update(step=step) if own else vars(inner).pop("step")
