"""Atari and MinAtar games with their usual preprocessing.

ale-py and MinAtar are under the GPL, so they are imported only when a game is made. Rewards are
the true scores, and an episode of a single game depends on the seed of its `reset` alone.
"""

import importlib
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation, StickyAction, TimeLimit

from dmfp_core.checks import whole
from dmfp_core.errors import InputError, how_to_install, require, unknown
from dmfp_core.run.members import Members, Start, Step
from dmfp_core.wrapping.chain import wrappers

from .loading import arguments_for

ATARI_STEPS = 27_000
"""Thirty minutes of play, at four frames a step."""
MINATAR_STEPS = 10_000
"""MinAtar sets no limit of its own."""
_STACK, _NO_OPS = 4, 30
_NO_CAP: dict[str, Any] = {"max_num_frames_per_episode": 0}
"""ALE's own counts the no-ops too, and ends an episode before its last screen is read."""
_CELL_PIXELS = 24
_REGISTERING = threading.Lock()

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
    spec = gym.spec(name)
    kwargs = _NO_CAP | arguments_for(spec, kwargs)
    require(not kwargs.get("continuous"), "the atari preset takes no continuous actions")
    sticks = (spec.kwargs | kwargs).get("repeat_action_probability", 0.25)
    kwargs |= {"frameskip": 1, "repeat_action_probability": 0.0, "disable_env_checker": True}
    with _bad_arguments(name):
        frames = StickyAction(SwitchedOn(gym.make(name, **kwargs)), sticks)
        game = AtariPreprocessing(frames, _NO_OPS)
    return TimeLimit(FrameStackObservation(game, _STACK), limit)


class SwitchedOn(gym.Wrapper[Any, Any, Any, Any]):
    """A seeded reset puts the console back as it was when its ROM had been loaded.

    ALE would load the ROM again, which is the only way to seed its own sticky actions. So the game
    must have none, and `StickyAction` draws them from the generator that is seeded here.
    """

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self._loaded = self.get_wrapper_attr("clone_state")()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self.get_wrapper_attr("seed_game")(seed)
            self.get_wrapper_attr("restore_state")(self._loaded)
        return self.env.reset(options=options)


class AtariGames(Members):
    """Copies of a game from `make_atari`, which ALE steps and preprocesses in threads of its own.

    Only their first episodes are seeded, since a seed makes ALE load the ROM again. The loop cuts
    the episodes: at ALE's own cap, the last observation would show the screen of the step before.
    """

    @staticmethod
    def can_copy(game: Env) -> bool:
        """ALE's vector environment lacks the other arguments, such as `mode` and `difficulty`."""
        spec: Any = game.unwrapped.spec
        followed = {"game", "frameskip", "full_action_space", "repeat_action_probability"}
        others = {name: x for name, x in spec.kwargs.items() if name not in followed}
        return others == _NO_CAP

    def __init__(self, game: Env, count: int) -> None:
        spec: Any = game.unwrapped.spec
        self._vector = _import("ale_py.vector_env", "atari").AtariVectorEnv(
            spec.kwargs["game"],
            count,
            full_action_space=spec.kwargs.get("full_action_space", False),
            repeat_action_probability=wrappers(game, StickyAction)[0].repeat_action_probability,
            max_num_frames_per_episode=2**31 - 2,
            stack_num=_STACK,
            noop_max=_NO_OPS + 1,  # it draws fewer than this
            reward_clipping=False,
            use_fire_reset=False,
        )
        self.envs, self._is_new = [game] * count, True
        self._screens = [0] * count
        """How many each episode has shown."""

    def start(self, seeds: Mapping[int, int]) -> Iterator[tuple[int, Start]]:
        if self._is_new:
            stacks, _ = self._vector.reset(seed=np.array([*seeds.values()]))
        else:
            which = np.array([i in seeds for i in range(len(self.envs))])
            stacks, _ = self._vector.reset(options={"reset_mask": which})
        self._is_new = False
        for i in seeds:
            self._screens[i] = 0
            yield i, (self._filled(i, stacks[i]), {})

    def step(self, actions: Mapping[int, Any]) -> Iterator[tuple[int, Step]]:
        batch = np.array([actions[i] for i in range(len(self.envs))], np.int64)
        stacks, rewards, terminations, truncations, _ = self._vector.step(batch)
        for i, stack in enumerate(stacks):
            yield i, (self._filled(i, stack), rewards[i], terminations[i], truncations[i], {})

    def _filled(self, i: int, stack: Any) -> Any:
        """Before an episode's first screen, ALE shows black ones. The single game repeats it."""
        self._screens[i] += 1
        if (black := _STACK - self._screens[i]) > 0:
            stack[:black] = stack[black]
        return stack


def make_minatar(env_id: str, **kwargs: Any) -> Env:
    """A game such as MinAtar/Breakout-v1, seen as 10x10 boolean planes."""
    minatar = _import("minatar.gym", "minatar")
    with _REGISTERING:
        if "MinAtar/Breakout-v1" not in gym.registry:
            minatar.register_envs()
    limit = _limit(kwargs, MINATAR_STEPS)
    name = _known(env_id, "minatar", "MinAtar game")
    kwargs = arguments_for(gym.spec(name), kwargs)
    with _bad_arguments(name):
        game = gym.make(name, disable_env_checker=True, **kwargs)
    return TimeLimit(FreshStart(game), limit)


class FreshStart(gym.Wrapper[Any, Any, Any, Any]):
    """Keeps MinAtar's sticky action from carrying over a reset, and lets it take any seed.

    Its pictures become bytes, where MinAtar draws each cell as one pixel of floats up to 1.
    """

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self.get_wrapper_attr("game").last_action = 0
        return self.env.reset(seed=seed if seed is None else seed % 2**32, options=options)

    def render(self) -> Any:
        picture: Any = self.env.render()
        if self.render_mode != "rgb_array":
            return picture
        cells = np.rint(255 * picture).astype(np.uint8)
        return cells.repeat(_CELL_PIXELS, axis=0).repeat(_CELL_PIXELS, axis=1)


def _import(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"the {extra} preset needs its extra ({error}); {how_to_install(extra)}"
        ) from None


def _limit(kwargs: dict[str, Any], default: int) -> int:
    return whole("max_episode_steps", kwargs.pop("max_episode_steps", default), 1)


def _known(env_id: str, package: str, kind: str) -> str:
    """The id without a `module:` prefix, if that package registered it."""
    specs = list(gym.registry.values())  # another thread may add to them
    games = [spec.id for spec in specs if str(spec.entry_point).startswith(package)]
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
