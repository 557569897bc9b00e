"""Atari and MinAtar games with their usual preprocessing.

ale-py and MinAtar are under the GPL, so they are imported only when a game is made. Rewards are
the true scores, and an episode depends on the seed of its `reset` alone.
"""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import gymnasium as gym
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation, TimeLimit

from dmfp_core.checks import whole
from dmfp_core.errors import InputError, require, unknown

from .loading import arguments_for

ATARI_STEPS = 27_000
"""Thirty minutes of play, at four frames a step."""
MINATAR_STEPS = 10_000
"""MinAtar sets no limit of its own."""

Env = gym.Env[Any, Any]


def make_atari(env_id: str, **kwargs: Any) -> Env:
    """A game such as ALE/Pong-v5, seen as the last four 84x84 grey frames.

    An action lasts four frames, an episode starts with up to 30 no-ops, and a lost life does not
    end it. `kwargs` go to `gymnasium.make`; `max_episode_steps` counts the agent's steps.
    """
    ale_py = _import("ale_py", "atari")
    _import("cv2", "atari")
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    limit = _limit(kwargs, ATARI_STEPS)
    require("frameskip" not in kwargs, "the atari preset sets frameskip itself")
    name = _known(env_id, "ale_py", "Atari game")
    kwargs = arguments_for(gym.spec(name), kwargs)
    with _bad_arguments(name):
        game = AtariPreprocessing(gym.make(name, frameskip=1, **kwargs))
    return TimeLimit(FrameStackObservation(game, 4), limit)


def make_minatar(env_id: str, **kwargs: Any) -> Env:
    """A game such as MinAtar/Breakout-v1, seen as 10x10 boolean planes."""
    minatar = _import("minatar.gym", "minatar")
    if "MinAtar/Breakout-v1" not in gym.registry:
        minatar.register_envs()
    limit = _limit(kwargs, MINATAR_STEPS)
    name = _known(env_id, "minatar", "MinAtar game")
    kwargs = arguments_for(gym.spec(name), kwargs)
    with _bad_arguments(name):
        game = gym.make(name, disable_env_checker=True, **kwargs)
    return TimeLimit(FreshStart(game), limit)


class FreshStart(gym.Wrapper[Any, Any, Any, Any]):
    """Keeps MinAtar's sticky action from carrying over a reset, and lets it take any seed."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self.get_wrapper_attr("game").last_action = 0
        return self.env.reset(seed=seed if seed is None else seed % 2**32, options=options)


def _import(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f'the {extra} preset needs its extra ({error}): run pip install ".[{extra}]" in a clone'
        ) from None


def _limit(kwargs: dict[str, Any], default: int) -> int:
    return whole("max_episode_steps", kwargs.pop("max_episode_steps", default), 1)


def _known(env_id: str, package: str, kind: str) -> str:
    """The id without a `module:` prefix, if that package registered it."""
    games = [key for key, spec in gym.registry.items() if str(spec.entry_point).startswith(package)]
    name = env_id.rpartition(":")[2]
    if name not in games:
        raise unknown(kind, name, games)
    return name


@contextmanager
def _bad_arguments(name: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, RuntimeError, gym.error.Error) as error:
        raise InputError(f"cannot make {name}: {error}") from None
