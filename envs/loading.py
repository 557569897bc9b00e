"""Make any environment from its name, its specification or a function."""

import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from dmfp_core.checks import whole
from dmfp_core.errors import InputError, require, unknown
from dmfp_core.task import require_single
from dmfp_core.user_code import import_user_module
from dmfp_core.wrapping.chain import wrappers
from dmfp_core.wrapping.gym_api import FROM_OLD_GYM

from .arguments import as_meant
from .limits import MAX_HORIZON
from .table_env import TableEnv

Maker = EnvSpec | Callable[..., Any]


def find_maker(name: str) -> Maker:
    """`name` is an id, `module:Id` or `module:factory`."""
    require(not name.endswith(".py"), f"name the environment in that file: `env='{name}:NAME'`")
    path, _, env_id = name.rpartition(":")
    module = import_user_module(path) if path else None
    factory: Maker | None = getattr(module, env_id, None)
    if callable(factory):
        return factory
    versions = [
        spec for spec in gym.registry.values() if env_id in (spec.id, spec.id.rpartition("-v")[0])
    ]
    if not versions:
        old = getattr(sys.modules.get("gym.envs.registration"), "registry", None)
        is_old = isinstance(old, dict) and env_id in old
        require(not is_old, f"{env_id} is not registered with gymnasium: {FROM_OLD_GYM}")
        own = [name for name, value in vars(module).items() if callable(value)] if module else []
        raise unknown("environment", env_id, [*gym.registry, *own])
    return max(versions, key=lambda spec: spec.version or 0)


def load_env(
    source: str | Maker, kwargs: Mapping[str, Any], horizon: int | None
) -> gym.Env[Any, Any]:
    """`horizon` replaces the time limit."""
    maker = find_maker(source) if isinstance(source, str) else source
    kwargs = arguments_for(maker, kwargs)
    env: gym.Env[Any, Any]
    if isinstance(maker, EnvSpec):
        env = _registered(maker, kwargs)
    else:
        name = source if isinstance(source, str) else getattr(maker, "__name__", "the factory")
        _check_keywords(maker, kwargs, name)
        try:
            inspect.signature(maker).bind(**kwargs)
        except TypeError as error:
            raise InputError(f"{name}: {error}; give it in `env_kwargs`") from None
        env = maker(**kwargs)
    require_single(env)
    horizon = horizon or kwargs.get("max_episode_steps")
    if horizon not in (None, -1):  # -1 is Gymnasium's way to remove the limit
        _set_limit(env, whole("max_episode_steps", horizon, 1))
    return env


def with_horizon(env: gym.Env[Any, Any], horizon: int) -> gym.Env[Any, Any]:
    """A horizon counts the agent's steps, so under a repeated action the limit moves outside."""
    repeating = wrappers(env, gym.wrappers.RepeatAction | gym.wrappers.MaxAndSkipObservation)
    if not repeating:
        return env
    _set_limit(repeating[0], MAX_HORIZON)
    return gym.wrappers.TimeLimit(env, horizon)


def arguments_for(maker: Maker, kwargs: Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(maker, EnvSpec):
        return as_meant(creator_of(maker), kwargs, maker.kwargs)
    return as_meant(maker, kwargs)


def creator_of(spec: EnvSpec) -> Any:
    entry = spec.entry_point
    try:
        return load_env_creator(entry) if isinstance(entry, str) else entry
    except (gym.error.Error, AttributeError, ImportError) as error:
        raise InputError(f"cannot make {spec.id}: {type(error).__name__}: {error}") from None


def _registered(spec: EnvSpec, kwargs: Mapping[str, Any]) -> gym.Env[Any, Any]:
    env_id = spec.id
    creator = creator_of(spec)
    try:
        _check_keywords(
            creator, {k: v for k, v in kwargs.items() if k != "max_episode_steps"}, env_id
        )
        # The loop and the agents check each transition themselves, and name what is wrong.
        return gym.make(spec, disable_env_checker=True, **kwargs)
    except InputError as error:  # Gymnasium would append the whole specification
        raise InputError(f"{env_id}: {error}".replace("`", "")) from None  # they are no flags
    except (gym.error.Error, ImportError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"cannot make {env_id}: {type(error).__name__}: {error}") from None


def _check_keywords(creator: Any, kwargs: Mapping[str, Any], name: str) -> None:
    parameters = inspect.signature(creator).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        for key in kwargs.keys() - parameters.keys():
            raise unknown(f"argument of {name}", key, parameters)


def _set_limit(env: gym.Env[Any, Any], horizon: int) -> None:
    """Move every limit that the environment already has; the loop truncates if it has none."""
    while isinstance(env, gym.Wrapper):
        env._cached_spec = None  # TimeAwareObservation reads the limit from there
        if isinstance(env, gym.wrappers.TimeLimit):
            env._max_episode_steps = horizon
        env = env.env
    if env.spec is not None:
        env.spec.max_episode_steps = None
    if isinstance(env, TableEnv):
        layers = env.mdp.layers
        require(layers in (1, horizon), f"this task has {layers} stages; set them in `env_kwargs`")
        env.horizon = horizon
