"""The tasks of `dmfp benchmark deep`, and one run on each kind."""

import functools
import operator
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np
from threadpoolctl import threadpool_limits

import dmfp
from dmfp.experiments.settings import Settings

from .ppo import play_ppo
from .solving import episodes_to_solve

Result = dict[str, Any]
Name = Literal["bayes-ucbdqn", "boot-dqn", "boot-dqn-bsuite", "dqn", "ppo"]
POINTS = 10  # on each learning curve


class Sea(NamedTuple):
    size: int
    stochastic: bool = False
    agents: tuple[Name, ...] = ("bayes-ucbdqn", "boot-dqn", "boot-dqn-bsuite")


class Curve(NamedTuple):
    env: str
    steps: int
    agents: tuple[Name, ...] = ("bayes-ucbdqn",)
    evaluations: int = 20
    reward_factor: float = 1.0


class Pace(NamedTuple):
    env: str
    steps: int
    agents: tuple[Name, ...] = ("bayes-ucbdqn", "boot-dqn", "dqn")


_WARM_UP = 200
_PRESETS: dict[str, Any] = {"ALE": "atari", "MinAtar": "minatar"}
_GRIDS = {"Empty-8x8": 30, "DoorKey-5x5": 100, "MultiRoom-N2-S4": 100, "KeyCorridorS3R1": 100}
_ON_GRIDS: tuple[Name, ...] = ("bayes-ucbdqn", "boot-dqn", "dqn", "ppo")
TASKS: dict[str, Sea | Curve | Pace] = {
    **{f"deep-sea-{size}": Sea(size) for size in (10, 14, 20, 30, 50)},
    "stochastic-deep-sea-10": Sea(10, True),
    **{
        f"MiniGrid-{name}": Curve(f"minigrid:MiniGrid-{name}-v0", 1000 * k, _ON_GRIDS, 50)
        for name, k in _GRIDS.items()
    },
    **{
        env + suffix: Curve(env, steps, reward_factor=factor)
        for env, steps in (("CartPole-v1", 100_000), ("MountainCar-v0", 50_000))
        for suffix, factor in (("", 1), ("-x100", 100), ("-x0.01", 0.01))
    },
    "Acrobot-v1": Curve("Acrobot-v1", 30_000),
    **{
        f"MinAtar/{game}-v1": Curve(f"MinAtar/{game}-v1", 100_000, ("bayes-ucbdqn", "dqn"))
        for game in ("Breakout", "Asterix", "Freeway")
    },
    "speed-CartPole": Pace("CartPole-v1", 5000),
    "speed-Pong": Pace("ALE/Pong-v5", 1200),
}


@contextmanager
def on_threads(n: int) -> Iterator[None]:
    """Torch counts its threads apart from NumPy's, and their number changes its rounding."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(n)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_num_threads(before)


def deep_sea(
    name: Name, size: int, stochastic: bool, seed: int, episodes: int = 10_000, device: str = "cpu"
) -> Result:
    """The episode at which bsuite's rule is met. Each seed has its own layout."""
    solved = episodes_to_solve(name, size, stochastic, seed, episodes, device=device)
    return {"solved_at": solved, "episodes": episodes}


def learning_curve(name: Name, task: Curve, steps: int, seed: int, device: str = "cpu") -> Result:
    """Mean training returns over equal stretches, and the greedy policy's at the end."""
    if name == "ppo":
        return as_curve(*play_ppo(task.env, steps, seed, task.evaluations, device))
    env, options = _with_preset(name, task.env, device=device)
    shown = env
    if task.reward_factor != 1:
        times = functools.partial(operator.mul, task.reward_factor)
        shown = gym.wrappers.TransformReward(env, times)
    agent = dmfp.make_agent(name, shown, seed=seed, **options)
    run = dmfp.train(agent, shown, steps=steps, seed=seed, progress=False)
    scores = dmfp.evaluate(agent, env, task.evaluations, seed=0).returns
    return as_curve(run.steps, run.returns / task.reward_factor, scores)


def pace(name: Name, task: Pace, steps: int, seed: int, device: str) -> Result:
    """Steps a second by the wall clock, environment included, once the updates have begun."""
    env, options = _with_preset(name, task.env, device=device, warmup_steps=_WARM_UP)
    agent = dmfp.make_agent(name, env, seed=seed, **options)
    dmfp.train(agent, env, steps=2 * _WARM_UP, seed=seed, progress=False)
    start = time.perf_counter()
    run = dmfp.train(agent, env, steps=steps, seed=seed + 1, progress=False)
    return {"pace": float(run.steps.sum() / (time.perf_counter() - start))}


def _with_preset(name: Name, env: str, **own: Any) -> tuple[gym.Env[Any, Any], dict[str, Any]]:
    """The environment and the agent's options."""
    preset = _PRESETS.get(env.partition("/")[0])
    options = Settings(name, env, preset=preset).completed().options
    return dmfp.make_env(env, preset=preset), options | own


def as_curve(lengths: Any, returns: Any, scores: Any) -> Result:
    ends = np.cumsum(lengths)
    stretch = (ends - 1) * POINTS // ends[-1]
    own = [stretch == k for k in np.unique(stretch)]
    return {
        "steps": [int(ends[x][-1]) for x in own],
        "training": [float(returns[x].mean()) for x in own],
        "evaluation": [float(scores.mean())],
    }
