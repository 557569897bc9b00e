"""`dmfp benchmark minigrid`."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import gymnasium as gym
import pandas as pd

from dmfp_core.errors import how_to_install, require

from ..cli.console import print_table
from ..cli.flags import agent_entries
from .flags import Parallel, require_known, seed_range
from .scores import compare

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


@dataclass(frozen=True)
class Args(Parallel):
    """Measure the training return on MiniGrid, in the last fifth of a budget of steps."""

    agents: tuple[str, ...] = ("dmfp", "q-learning")
    """Names or module:Class. Quote one to give it options."""
    grids: tuple[str, ...] = tuple(GRIDS)
    """A part of the grids, for a quick look."""
    seeds: int = 3
    """How many seeds, counting from 2000."""


def run(args: Args) -> int:
    seeds, agents, rows = seed_range(args.seeds), agent_entries(args.agents), []
    require_known("grid", args.grids, GRIDS)
    require(find_spec("minigrid"), f"this needs MiniGrid; {how_to_install('minigrid')}")
    for grid in args.grids:
        task, steps = {"env_kwargs": {"grid": grid}, "env_grid": {"view": VIEWS}}, GRIDS[grid]
        episodes = compare(agents, grid_env, grid, args, seeds=seeds, steps=steps, **task).episodes
        returns = _late_returns(episodes, steps)
        for view in VIEWS:
            cells = (f"{x.mean():.2f} ({x.min():.2f})" for x in (returns[view, y] for y in agents))
            rows.append([grid, view, f"{steps:,}", *cells])
    print_table(["grid", "view", "steps", *agents], rows, "Mean return (worst seed):")
    return 0


def _late_returns(episodes: pd.DataFrame, steps: int) -> Any:
    """For each run, the mean over the episodes that end in the last fifth of its steps."""
    run = ["view", "agent", "seed"]
    late = episodes.groupby(run)["steps"].cumsum() > 0.8 * steps
    return episodes[late].groupby(run)["return"].mean()


def grid_env(grid: str, view: str) -> gym.Env[Any, Any]:
    from minigrid.wrappers import FullyObsWrapper

    env = gym.make(f"MiniGrid-{grid}-v0")
    env = _OneLayout(env) if grid in ONE_LAYOUT else env
    return FullyObsWrapper(env) if view == "full" else env


class _OneLayout(gym.Wrapper[Any, Any, Any, Any]):
    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        return self.env.reset(seed=3, options=options)
