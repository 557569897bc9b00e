"""Turn the arguments of the public functions, as people write them, into `Settings`."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from typing import Any, Literal

import gymnasium as gym
import joblib
import numpy as np

from dmfp_agents.registry import BUILT_IN, SB3, agent_class, agent_name
from dmfp_core.agent import Agent
from dmfp_core.errors import InputError, require, unknown
from dmfp_core.options import build_options, saved_options
from dmfp_core.storage.digests import digest
from dmfp_core.task import DEFAULT_EPISODES, require_single

from .names import can_import, name_of
from .settings import ENV_SETTINGS, EnvArguments, Settings

EnvSource = str | Callable[..., gym.Env[Any, Any]]
AgentSource = str | type[Agent]
AgentEntry = AgentSource | tuple[AgentSource, Mapping[str, Any]]
OnChange = Literal["refuse", "redo", "keep"]
_NAMES = ("agent", "env", "log")
"""The settings that need no object where they are given as text."""


class RunArguments(EnvArguments, total=False):
    """The keywords that `train` and `compare` share. Each but `options` is also a flag."""

    options: Mapping[str, Any]
    """The options of the agent, or of all the agents of a comparison."""
    task_seed: str | None
    """The argument of the environment that gets the run's seed, so that each draws a task."""
    reset_options: Mapping[str, Any] | None
    """The `options` of every `reset`."""
    known_rewards: bool
    """Give a model-based agent the table's mean rewards, so that it learns only transitions."""
    regret: Literal["auto", "gaps"]
    """"auto" evaluates the policy where it is fixed. "gaps" always sums the actions' gaps."""
    trust_wrappers: str | Sequence[str]
    """Class names of wrappers whose own `step` changes nothing, so that regret can be measured."""
    regret_every: int
    """Measure regret in every Nth episode only."""
    num_envs: int
    """Step this many copies of the environment side by side, for a deep agent."""
    eval_every: int | None
    """After every so many episodes, record the greedy return on a copy of the environment."""
    eval_episodes: int
    """The episodes of each such evaluation, by default 10."""


def check_arguments(
    arguments: Mapping[str, Any], on_change: str, checkpoint_seconds: float
) -> None:
    for name in arguments.keys() - RunArguments.__annotations__.keys():
        error = unknown("argument", name, RunArguments.__annotations__)
        raise InputError(f"{error}. An agent's own go in options, an environment's in env_kwargs")
    for name in ("options", "env_kwargs"):
        value = arguments.get(name)
        require(value is None or isinstance(value, Mapping), f"`{name}` must be a dictionary")
    if arguments.get("regret", "auto") not in ("auto", "gaps"):
        raise unknown("regret", arguments["regret"], ("auto", "gaps"))
    if on_change not in ("refuse", "redo", "keep"):
        raise unknown("on_change", on_change, ("refuse", "redo", "keep"))
    require(checkpoint_seconds >= 0, "`checkpoint_seconds` must not be negative")


def budget(episodes: int | None, steps: int | None) -> dict[str, int | None]:
    unset = episodes is None and steps is None
    return {"episodes": DEFAULT_EPISODES if unset else episodes, "steps": steps}


def env_arguments(arguments: dict[str, Any]) -> Any:
    """Takes out those that describe the environment."""
    names = (*ENV_SETTINGS, "task_seed")
    return {name: arguments.pop(name) for name in names if name in arguments}


def split_entry(entry: Any) -> tuple[Any, dict[str, Any]]:
    """An agent and its own options."""
    if not isinstance(entry, tuple | list):
        return entry, {}
    require(
        len(entry) == 2 and isinstance(entry[1], Mapping),
        f"an agent is a name, a class, or a pair of either and its options; got {entry!r}",
    )
    return entry[0], dict(entry[1])


def settings_from(**arguments: Any) -> Settings:
    """With the objects that stand behind the saved values."""
    fields = {name: value for name, value in arguments.items() if value is not None}
    objects: dict[str, Any] = {}
    unnamed = []
    for name in fields.keys() & {"bins", "bounds", "action_bins", "trust_wrappers"}:
        fields[name] = np.ravel(np.asarray(fields[name], object)).tolist()
    if isinstance(fields.get("log"), os.PathLike):
        fields["log"] = os.fspath(fields["log"])
    for name, describe in _DESCRIBERS.items():
        if name in fields and not (isinstance(fields[name], str) and name in _NAMES):
            fields[name], objects[name], is_named = describe(name, fields[name])
            unnamed += [name] * (not is_named)
    if isinstance(agent := objects.get("agent"), Agent):
        require(not fields.get("options"), "an agent that is already made takes no options")
        fields["options"] = (
            as_json(saved_options(agent.options)) if is_dataclass(type(agent.options)) else {}
        )
    fields |= {"objects": objects, "unnamed": tuple(unnamed)}
    return build_options(Settings, fields, "argument")


def as_json(value: Any) -> Any:
    """As JSON would give it back. What JSON cannot hold becomes its type and a digest."""

    def stand_in(x: Any) -> Any:
        if isinstance(x, np.generic | os.PathLike):
            return x.item() if isinstance(x, np.generic) else os.fspath(x)
        name = getattr(x, "__name__", None)  # the fingerprint has the code
        return f"<{name}>" if name else f"<{type(x).__name__} {_content(x)}>"

    try:
        return json.loads(json.dumps(value, default=stand_in))
    except TypeError:  # keys that are no text
        return (
            {str(k): as_json(x) for k, x in value.items()}
            if type(value) is dict
            else stand_in(value)
        )


def _content(value: Any) -> str:
    """It names the folder of a swept value."""
    with suppress(Exception):  # a lock or a file defines no result
        if isinstance(value, np.ndarray):
            return digest(value.dtype.str, value.shape, value.tobytes())
        return digest(name_of(type(value)), joblib.hash(value))
    return ""


def _agent(_: str, agent: Any) -> tuple[str, Any, bool]:
    cls = agent_class(type(agent) if isinstance(agent, Agent) else agent)
    name = agent_name(cls)
    return name, agent, name in (*BUILT_IN, SB3) or _has_name(cls)


def _env(_: str, env: Any) -> tuple[str, Any, bool]:
    if isinstance(env, gym.Env):
        inner = env.unwrapped
        return inner.spec.id if inner.spec else type(inner).__name__, env, False
    if hasattr(env, "step") and not callable(env):
        require_single(env)  # says what it is instead
    require(callable(env), f"an environment is a name, a function or a gymnasium.Env; got {env!r}")
    return name_of(env), env, _has_name(env)


def _wrappers(_: str, given: Any) -> tuple[list[str], Any, bool]:
    items = list(given) if isinstance(given, list | tuple) else [given]
    functions = [x for x in items if not isinstance(x, str)]
    require(all(map(callable, functions)), f"a wrapper is a text or a function; got {given!r}")
    names = [x if isinstance(x, str) else name_of(x) for x in items]
    return names, items, all(map(_has_name, functions))


def _mapping(name: str, given: Any) -> tuple[Any, Any, bool]:
    require(isinstance(given, Mapping), f"`{name}` must be a dictionary, got {given!r}")
    return as_json(dict(given)), dict(given), _fits_json(dict(given))


def _log(_: str, log: Any) -> tuple[str, Any, bool]:
    return f"<{type(log).__name__}>", log, False


def _fits_json(value: Any) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _fits_json(x) for key, x in value.items())
    if isinstance(value, list | tuple):
        return all(map(_fits_json, value))
    return value is None or isinstance(value, str | int | float | np.generic | os.PathLike)


def _has_name(code: Any) -> bool:
    return can_import(code) and "." not in code.__qualname__


_DESCRIBERS: dict[str, Callable[[str, Any], tuple[Any, Any, bool]]] = {
    "agent": _agent,
    "env": _env,
    "wrapper": _wrappers,
    "env_kwargs": _mapping,
    "reset_options": _mapping,
    "log": _log,
}
"""Each gives what is saved, what is used, and whether the saved value is enough to rebuild it."""
