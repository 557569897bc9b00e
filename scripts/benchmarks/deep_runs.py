"""The tasks of `dmfp benchmark deep`, and one run on each kind."""

import functools
import operator
from typing import Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np
from threadpoolctl import threadpool_limits

import dmfp
from dmfp.experiments.settings import Settings
from dmfp_core.errors import require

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


_GRIDS = {"Empty-8x8": 30, "DoorKey-5x5": 100, "MultiRoom-N2-S4": 100, "KeyCorridorS3R1": 100}
_ON_GRIDS: tuple[Name, ...] = ("bayes-ucbdqn", "boot-dqn", "dqn", "ppo")
TASKS: dict[str, Sea | Curve] = {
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
}


def deep_sea(name: Name, size: int, stochastic: bool, seed: int, episodes: int = 10_000) -> Result:
    """The episode at which bsuite's rule is met. Each seed has its own layout."""
    with threadpool_limits(1):
        solved = episodes_to_solve(name, size, stochastic, seed, episodes)
    return {"solved_at": solved, "episodes": episodes}


def learning_curve(name: Name, task: Curve, steps: int, seed: int) -> Result:
    """Mean training returns over equal stretches, and the greedy policy's at the end."""
    with threadpool_limits(1):
        if name == "ppo":
            require("MiniGrid" in task.env, "ppo is set up for the MiniGrid tasks only")
            return as_curve(*play_ppo(task.env, steps, seed, task.evaluations))
        preset: Any = "minatar" if task.env.startswith("MinAtar") else None
        env = shown = dmfp.make_env(task.env, preset=preset)
        if task.reward_factor != 1:
            times = functools.partial(operator.mul, task.reward_factor)
            shown = gym.wrappers.TransformReward(env, times)
        options = Settings(name, task.env, preset=preset).completed().options
        agent = dmfp.make_agent(name, shown, seed=seed, **options)
        run = dmfp.train(agent, shown, steps=steps, seed=seed, progress=False)
        scores = dmfp.evaluate(agent, env, task.evaluations, seed=0).returns
    return as_curve(run.steps, run.returns / task.reward_factor, scores)


def as_curve(lengths: Any, returns: Any, scores: Any) -> Result:
    ends = np.cumsum(lengths)
    stretch = (ends - 1) * POINTS // ends[-1]
    own = [stretch == k for k in np.unique(stretch)]
    return {
        "steps": [int(ends[x][-1]) for x in own],
        "training": [float(returns[x].mean()) for x in own],
        "evaluation": [float(scores.mean())],
    }
