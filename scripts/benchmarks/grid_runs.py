"""Run agents on MiniGrid, which has no table and so no regret."""

import importlib.util
from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

import dmfp
from dmfp.experiments.workers import mapped
from dmfp_core.errors import require

GRIDS = {
    "Empty-8x8": 4000,
    "LavaGapS5": 3000,
    "DoorKey-5x5": 15_000,
    "KeyCorridorS3R1": 5000,
    "DoorKey-6x6": 40_000,
}
"""About three times the steps that it takes to try each pair once."""
ONE_LAYOUT = ("KeyCorridorS3R1", "DoorKey-6x6")
VIEWS = ("full", "partial")


class GridRun(NamedTuple):
    grid: str
    view: str
    agent: str
    options: dict[str, Any]
    seed: int
    image_only: bool = False
    """For an agent that cannot read the mission."""


def final_returns(runs: Sequence[GridRun], workers: int | None) -> list[float]:
    """For each run, the mean return of the episodes that end in the last fifth of its steps."""
    require(
        importlib.util.find_spec("minigrid"),
        'this needs MiniGrid; in a clone of dmfp, run: pip install ".[minigrid]"',
    )
    return mapped(_final_return, [[run] for run in runs], workers)


def grid_env(grid: str, view: str, image_only: bool = False) -> gym.Env[Any, Any]:
    from minigrid import wrappers

    env = gym.make(f"MiniGrid-{grid}-v0")
    env = _OneLayout(env) if grid in ONE_LAYOUT else env
    env = wrappers.FullyObsWrapper(env) if view == "full" else env
    return wrappers.ImgObsWrapper(env) if image_only else env


def _final_return(run: GridRun) -> float:
    env = grid_env(run.grid, run.view, run.image_only)
    agent, budget = dmfp.make_agent(run.agent, env, run.seed, **run.options), GRIDS[run.grid]
    history = dmfp.train(agent, env, steps=budget, seed=run.seed, progress=False)
    return float(history.returns[np.cumsum(history.steps) > 0.8 * budget].mean())


class _OneLayout(gym.Wrapper[Any, Any, Any, Any]):
    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        return self.env.reset(seed=3, options=options)
