"""The wrappers that stand between a run's agent and its task's own observations and actions.

A checkpoint lists them from the outermost inwards, so that they can be made again around nothing.
"""

import copy
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import gymnasium as gym
from gymnasium import wrappers as stock
from gymnasium.envs.registration import EnvSpec

from dmfp_core.errors import InputError, require, unknown
from dmfp_core.storage.literals import as_literal, from_literal
from dmfp_core.wrapping.chain import passes_through, time_limit, wrappers
from dmfp_envs.bins import Bounded, WholeActions

Interface = dict[str, Any]
REMEMBERING = stock.FrameStackObservation, stock.TimeAwareObservation, stock.DelayObservation
_KNOWN: dict[str, Any] = {
    x.__name__: x
    for x in (
        *(*REMEMBERING, Bounded, WholeActions, stock.NormalizeObservation),
        *(stock.DiscretizeObservation, stock.FilterObservation, stock.FlattenObservation),
        *(stock.GrayscaleObservation, stock.ResizeObservation, stock.ReshapeObservation),
        *(stock.RescaleObservation, stock.DtypeObservation),
        *(stock.DiscretizeAction, stock.ClipAction, stock.RescaleAction),
    )
}
_OF_THE_TASK = (
    *(gym.RewardWrapper, stock.NormalizeReward, stock.StickyAction),
    *(gym.vector.VectorRewardWrapper, stock.vector.NormalizeReward),
)
"""They change neither what is seen nor what an action is called."""
_MAPS = (
    *(gym.ObservationWrapper, gym.ActionWrapper, stock.RepeatAction, stock.MaxAndSkipObservation),
    *(gym.vector.VectorObservationWrapper, gym.vector.VectorActionWrapper),
)
_OF_MAKE = stock.OrderEnforcing, stock.PassiveEnvChecker
"""What lies inside these belongs to the environment's id."""


class Placeholder(gym.Env[Any, Any]):
    """In the place of an environment: it shows the observation that it has been handed."""

    def __init__(self, spaces: Any = None, limit: int | None = None) -> None:
        self.observation_space, self.action_space = spaces or (gym.Space[Any](), gym.Space[Any]())
        self.spec, self.observation = EnvSpec("Placeholder-v0", max_episode_steps=limit), None

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self.observation, {}

    def step(self, action: Any) -> Any:
        return self.observation, 0.0, False, False, {}


def interface_of(env: Any) -> Interface | None:
    """None for spaces that cannot be written down."""
    env, layers = getattr(env, "stands_for", env), []
    with suppress(TypeError):
        for x in wrappers(env):
            is_made = isinstance(x, _OF_MAKE) and not wrappers(x.env, _OF_MAKE)
            if is_made and not wrappers(x.env, stock.NormalizeObservation):
                break
            maps = isinstance(x, _MAPS) or _spaces(x) != _spaces(x.env)
            if not (isinstance(x, _OF_THE_TASK) or (passes_through(x) and not maps)):
                layer = {"name": type(x).__name__, "arguments": _arguments(x), "maps": maps}
                layers.append(layer | {"inner": _spaces(x.env), "limit": time_limit(x.env)})
        return {"spaces": _spaces(env), "layers": layers}
    return None


def _spaces(env: Any) -> Any:
    if isinstance(env, gym.vector.VectorEnv):
        return as_literal([env.single_observation_space, env.single_action_space])
    return as_literal([env.observation_space, env.action_space])


def _arguments(wrapper: Any) -> Any:
    """None unless it is one of those that can be made again."""
    if type(wrapper) is stock.vector.NormalizeObservation:
        return as_literal({"epsilon": wrapper.epsilon})
    if type(wrapper) not in _KNOWN.values():
        return None
    probe = copy.copy(wrapper)  # a wrapper tells its arguments only around a task with a spec
    probe.env = Placeholder()
    with suppress(TypeError):
        return as_literal(probe.spec.additional_wrappers[-1].kwargs)
    return None


def rebuilt(interface: Interface, without: Collection[str], are_added: bool) -> gym.Env[Any, Any]:
    """Around a `Placeholder`. Unless unknown wrappers `are_added` by the run's settings, they are
    part of the task as the user gave it, and its observations are theirs."""
    layers, kept = interface["layers"], []
    for name in set(without) - {x["name"] for x in layers}:
        raise unknown("wrapper in `without`", name, [x["name"] for x in layers])
    spaces, limit = interface["spaces"], None
    for i, layer in enumerate(layers):
        if layer["arguments"] is not None and layer["name"] not in without:
            kept.append(layer)
            spaces, limit = layer["inner"], layer["limit"]
            continue
        name, inside = layer["name"], [x["name"] for x in layers[i:] if x["arguments"] is not None]
        if layer["maps"] and "NormalizeObservation" in inside:
            raise InputError(f"{name} cannot be left out or made again, as it needs the normaliser")
        require(
            name in without or not (are_added or inside),
            f"the wrapper {name} cannot be made again without the environment. If you apply it "
            f"yourself, or it changes no observation or action, pass without={[*without, name]}",
        )
        if layer["maps"]:
            break
    env: Any = Placeholder(from_literal(spaces), limit)
    for layer in reversed(kept):
        env = _KNOWN[layer["name"]](env, **from_literal(layer["arguments"]))
    return env  # type: ignore[no-any-return]
