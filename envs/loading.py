"""Make any environment from its name on the command line."""

import inspect
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator

from dmfp_core.checks import whole
from dmfp_core.errors import InputError, require, unknown
from dmfp_core.task import require_single
from dmfp_core.user_code import import_user_module

from .table_env import TableEnv


def load_env(name: str, kwargs: Mapping[str, Any], horizon: int | None) -> gym.Env[Any, Any]:
    """`name` is an id, `module:Id` or `module:factory`. `horizon` replaces the time limit."""
    require(not name.endswith(".py"), f"name the environment in that file: --env {name}:NAME")
    path, _, env_id = name.rpartition(":")
    module = import_user_module(path) if path else None
    factory = getattr(module, env_id, None)
    env: gym.Env[Any, Any]
    if callable(factory):
        _check_keywords(factory, kwargs, name)
        try:
            inspect.signature(factory).bind(**kwargs)
        except TypeError as error:
            raise InputError(f"{name}: {error}; give it in --env-kwargs") from None
        env = factory(**kwargs)
    else:
        env = _registered(env_id, kwargs, module)
    require_single(env)
    horizon = horizon or kwargs.get("max_episode_steps")
    if horizon not in (None, -1):  # -1 is Gymnasium's way to remove the limit
        _set_limit(env, whole("max_episode_steps", horizon, 1))
    return env


def _registered(env_id: str, kwargs: Mapping[str, Any], module: object) -> gym.Env[Any, Any]:
    versions = [
        spec for spec in gym.registry.values() if env_id in (spec.id, spec.id.rpartition("-v")[0])
    ]
    if not versions:
        own = [name for name, value in vars(module).items() if callable(value)] if module else []
        raise unknown("environment", env_id, [*gym.registry, *own])
    spec = max(versions, key=lambda spec: spec.version or 0)
    creator: Any = spec.entry_point
    try:
        creator = load_env_creator(creator) if isinstance(creator, str) else creator
        _check_keywords(
            creator, {k: v for k, v in kwargs.items() if k != "max_episode_steps"}, env_id
        )
        # The loop and the agents check each transition themselves, and name what is wrong.
        return gym.make(spec, disable_env_checker=True, **kwargs)
    except InputError as error:  # Gymnasium would append the whole specification
        raise InputError(f"{env_id}: {error}") from None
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
        require(layers in (1, horizon), f"this task has {layers} stages; set them in --env-kwargs")
        env.horizon = horizon
