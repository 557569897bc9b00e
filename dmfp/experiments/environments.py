"""Make an environment from a run's settings, and find the settings of one that is made."""

import copy
import warnings
from collections.abc import Hashable, Iterator
from contextlib import closing, suppress
from numbers import Number
from typing import Any
from weakref import WeakKeyDictionary

import gymnasium as gym

from dmfp_core.errors import InputError, require
from dmfp_core.run.members import OneOfVector
from dmfp_core.run.videos import stop_videos
from dmfp_core.storage.agents import described
from dmfp_core.storage.digests import digest, value_digest
from dmfp_core.task import require_single
from dmfp_core.wrapping.chain import passes_through, time_limit, wrappers
from dmfp_core.wrapping.view import STATISTICS
from dmfp_envs.arcade import make_atari, make_minatar
from dmfp_envs.arguments import as_meant
from dmfp_envs.bins import discretised, with_binned_actions
from dmfp_envs.loading import load_env, with_horizon
from dmfp_envs.wrapping import wrapped

from .arguments import EnvSource, settings_from
from .names import name_of
from .settings import ENV_SETTINGS, Settings
from .sources import is_users

Env = gym.Env[Any, Any]
_recipes: WeakKeyDictionary[Env, dict[str, Any]] = WeakKeyDictionary()
_NOT_DYNAMICS = ("env", "spec", "_cached_spec", "metadata", "render_mode", "stands_for")


def make_env(env: EnvSource, /, **arguments: Any) -> Env:
    """Make a Gymnasium environment, with any time limit, wrappers and bins.

    Args:
        env: an id, `module:Id` for an id that the module registers, `module:factory` for a function
            or class in the module, or that function itself.
        arguments: `horizon`, `bins`, `bounds`, `action_bins`, `wrapper`, `preset` and `env_kwargs`,
            which `RunArguments` describes. Any other keyword goes to the environment.
    """
    require(not isinstance(env, gym.Env), "make_env takes a name or a function, not an environment")
    ours = {name: arguments.pop(name) for name in ENV_SETTINGS if name in arguments}
    recipe = {**ours, "env": env, "env_kwargs": {**(ours.get("env_kwargs") or {}), **arguments}}
    made = build_env(settings_from(agent="", **recipe))
    with suppress(TypeError):  # an environment that defines __eq__ has no hash
        _recipes[made] = recipe
    return made


def build_env(settings: Settings) -> Env:
    source = settings.given("env")
    if isinstance(source, gym.Env):
        return copy_of(source)
    kwargs = dict(settings.given("env_kwargs"))
    kwargs |= {settings.task_seed: settings.seed} if settings.task_seed else {}
    if settings.preset:
        require(not (settings.horizon or settings.bins), "a preset sets its own limit and frames")
        make = {"atari": make_atari, "minatar": make_minatar}[settings.preset]
        env = make(settings.env, **kwargs)
    else:
        env = load_env(source, kwargs, settings.horizon)
    if settings.horizon and not time_limit(env, through_all=True):
        env = gym.wrappers.TimeLimit(env, settings.horizon)
    for text, wrapper in zip(settings.wrapper, settings.wrapper_functions, strict=True):
        env = wrapped(env, text, wrapper)
    env = with_horizon(env, settings.horizon) if settings.horizon else env
    if settings.bins:
        env = discretised(env, settings.bins, settings.bounds, settings.any_bounds)
    return with_binned_actions(env, settings.action_bins) if settings.action_bins else env


def by_name(env: Any, reset_options: Any, rebuild: bool = True, **arguments: Any) -> dict[str, Any]:
    """Arguments for `settings_from`. An instance gives way to a recipe that can `rebuild` it."""
    if isinstance(env, gym.vector.VectorEnv):
        require_single(env)  # refuses it by name
    if not isinstance(env, gym.Env):
        return {"env": env, **arguments}
    for name in (name for name, value in arguments.items() if value):
        raise InputError(f"`{name}` needs the environment's name or factory, not an instance")
    recipes = list(_possible_recipes(env)) if rebuild and not isinstance(env, OneOfVector) else []
    state = state_digest(env, reset_options) if recipes else None
    for recipe in recipes:
        with (
            suppress(Exception),
            warnings.catch_warnings(action="ignore"),
            closing(build_env(settings_from(agent="", **recipe))) as rebuilt,
        ):
            if state_digest(rebuilt, reset_options) == state:
                return recipe
    return {"env": env}


def can_build(settings: Settings) -> bool:
    """An instance must be copied, which not all can be."""
    with suppress(InputError):
        return not isinstance(source := settings.given("env"), gym.Env) or bool(copy_of(source))
    return False


def state_digest(env: Env, reset_options: Any) -> str:
    """Of its attributes at the start of an episode; of a library's, those that a user can set."""
    with suppress(Exception):  # one that cannot be copied is taken as it is
        stop_videos(env := copy_of(env))
        env.unwrapped.render_mode = None
        env.reset(seed=0, options=reset_options and as_meant(None, reset_options))
    parts: list[Any] = [time_limit(env)]
    for layer in *wrappers(env), env.unwrapped:
        is_own = is_users(type(layer).__module__)
        if is_own or not passes_through(layer):
            learns = getattr(layer, "update_running_mean", None)
            skipped = _NOT_DYNAMICS + STATISTICS * bool(learns)  # a checkpoint has those
            parts += name_of(type(layer)), learns
            for name, x in sorted(vars(layer).items()):
                if name not in skipped and (is_own or name[0] != "_" or "kwargs" in name):
                    parts += name, described(x) if isinstance(x, gym.Space) else value_digest(x)
    return digest(*parts)


def _possible_recipes(env: Env) -> Iterator[dict[str, Any]]:
    if isinstance(env, Hashable) and env in _recipes:
        yield _recipes[env]
    spec = env.unwrapped.spec
    if spec and spec.id in gym.registry:
        usual = gym.registry[spec.id].kwargs
        own = {k: v for k, v in spec.kwargs.items() if repr(v) != repr(usual.get(k, ...))}
        own.pop("render_mode", None)
        yield {"env": spec.id, "env_kwargs": own}
        yield {"env": spec.id, "env_kwargs": own | {"max_episode_steps": time_limit(env) or -1}}


def copy_of(env: Env) -> Env:
    try:
        copied = copy.deepcopy(env)
    except Exception as error:
        raise InputError(
            f"cannot copy the environment for each run ({error}); pass a function that makes it"
        ) from None
    if isinstance(env.unwrapped, gym.utils.EzPickle):  # it is built again from its arguments
        numbers = {k: x for k, x in vars(env.unwrapped).items() if isinstance(x, Number)}
        vars(copied.unwrapped).update(numbers)
    return copied
