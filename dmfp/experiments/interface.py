"""The wrappers that stand between a run's agent and its task's own observations and actions.

A checkpoint lists them from the outermost inwards, so that they can be made again around nothing.
"""

import copy
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium import wrappers as stock
from gymnasium.envs.registration import EnvSpec

from dmfp_core.errors import require, unknown
from dmfp_core.spaces import keyed_leaves
from dmfp_core.storage.literals import as_literal, from_literal
from dmfp_core.wrapping.chain import passes_through, time_limit, wrappers
from dmfp_envs.arcade import FreshStart
from dmfp_envs.bins import Bounded, WholeActions

Interface = dict[str, Any]
Makers = Mapping[str, Callable[[Any], Any] | None]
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
    *(gym.RewardWrapper, stock.NormalizeReward, stock.StickyAction, FreshStart),
    *(gym.vector.VectorRewardWrapper, stock.vector.NormalizeReward),
    stock.vector.RecordEpisodeStatistics,
)
"""They change neither what is seen nor what an action is called."""
_MAPS = (
    *(gym.ObservationWrapper, gym.ActionWrapper, stock.MaxAndSkipObservation),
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


def interface_of(env: Any) -> Interface:
    """If the policy cannot be taken away, it holds only the `obstacle`."""
    env, layers = getattr(env, "stands_for", env), []
    base = env.unwrapped
    if _members_have(base, "obs_rms"):
        return {"obstacle": "each member of its vector environment had a normaliser of its own"}
    try:
        for x in wrappers(env, (gym.Wrapper, gym.vector.VectorWrapper)):
            is_made = isinstance(x, _OF_MAKE) and not wrappers(x.env, _OF_MAKE)
            if is_made and not wrappers(x.env, stock.NormalizeObservation):
                break
            maps = isinstance(x, _MAPS) or _spaces(x) != _spaces(x.env)
            if not (isinstance(x, _OF_THE_TASK) or (passes_through(x) and not maps)):
                layer = {"name": type(x).__name__, "arguments": _arguments(x), "maps": maps}
                layer |= {"inner": _spaces(x.env), "limit": time_limit(x.env)}
                layers.append(layer | {"reshapes": _shapes(x) != _shapes(x.env)})
        if _members_have(base, "observation", "action", "obs_queue"):
            layer = {"name": type(base).__name__, "arguments": None, "maps": True}
            layers.append(layer | {"inner": _spaces(base), "limit": None, "reshapes": False})
        return {"spaces": _spaces(env), "layers": layers}
    except TypeError as error:
        return {"obstacle": f"its space {error} cannot be saved"}


def _members_have(env: Any, *names: str) -> bool:
    """Whether it is a vector environment whose members' wrappers have one of these attributes."""
    has_members = isinstance(env, gym.vector.SyncVectorEnv | gym.vector.AsyncVectorEnv)
    return has_members and any(any(env.call("has_wrapper_attr", name)) for name in names)


def _shapes(env: Any) -> Any:
    return [(path, leaf.shape) for path, leaf in keyed_leaves(env.observation_space)]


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


def rebuilt(interface: Interface, given: Makers, are_added: bool) -> gym.Env[Any, Any]:
    """Around a `Placeholder`, with the wrappers that are `given` in the place of their namesakes.

    An unknown wrapper is taken for a part of the task only where that cannot mislead: it shows
    observations of another shape, or it maps nothing and no wrappers `are_added` by the settings.
    """
    layers, kept, spaces, limit = interface["layers"], [], interface["spaces"], None
    for name in given.keys() - {x["name"] for x in layers}:
        raise unknown("name in `wrappers`", name, [x["name"] for x in layers])
    for i, layer in enumerate(layers):
        if make := given.get(name := layer["name"], _maker(layer)):
            kept.append(make)
            spaces, limit = layer["inner"], layer["limit"]
            continue
        inside = [x["name"] for x in layers[i + 1 :] if given.get(x["name"], _maker(x))]
        is_harmless = layer["reshapes"] if layer["maps"] else not are_added
        require(
            name in given or (is_harmless and not inside),
            f"the wrapper {name} cannot be made again by itself. Pass wrappers={{{name!r}: f}}, "
            "where f wraps an environment as it did. Or give None for f, if you apply it yourself "
            "or it changes no observation or action",
        )
        if layer["maps"]:
            require(
                not inside,
                f"{name} acts on what {', '.join(inside)} gave; pass a function that makes it in "
                "`wrappers`, or give None for those too and apply them yourself",
            )
            break
    env: Any = Placeholder(from_literal(spaces), limit)
    for make in reversed(kept):
        env = make(env)
    is_plain = all(isinstance(x, (*_MAPS, *_KNOWN.values())) for x in wrappers(env))
    require(is_plain, "a function in `wrappers` must give an ObservationWrapper or ActionWrapper")
    return env  # type: ignore[no-any-return]


def _maker(layer: dict[str, Any]) -> Callable[[Any], Any] | None:
    arguments = layer["arguments"]
    return arguments and partial(_KNOWN[layer["name"]], **from_literal(arguments))
