"""`dmfp benchmark minigrid`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dmfp_core.errors import require, unknown

from ..cli.console import BENCHMARK_FOLDER, print_table
from ..cli.flags import agent_entries
from .grid_runs import GRIDS, VIEWS, GridRun, final_returns
from .references import recorded, report_seeds


@dataclass(frozen=True)
class Args:
    """Measure the training return on MiniGrid, in the last fifth of a budget of steps."""

    agents: tuple[str, ...] = ("dmfp", "q-learning")
    """Names or module:Class. Quote one to give it options."""
    grids: tuple[str, ...] = tuple(GRIDS)
    """A part of the grids, for a quick look."""
    seeds: int = 3
    """How many seeds, counting from 2000."""
    workers: int | None = None
    """Processes to use. Default: one for each core."""
    out: Path = BENCHMARK_FOLDER
    """Gets tables.md."""


def run(args: Args) -> int:
    seeds = report_seeds(args.seeds)
    require(args.grids, "--grids needs at least one grid")
    for grid in set(args.grids) - set(GRIDS):
        raise unknown("grid", grid, GRIDS)
    agents = agent_entries(args.agents)
    cases = [(grid, view) for view in VIEWS for grid in args.grids]
    runs = [
        GridRun(*case, *agent, seed)
        for case in cases
        for agent in agents.values()
        for seed in seeds
    ]
    returns = np.reshape(final_returns(runs, args.workers), (len(cases), len(agents), -1))
    print_table(
        ["grid", "view", "steps", *agents, "dmfp 0.1", "psrl 0.1"],
        (
            [
                grid,
                view,
                f"{GRIDS[grid]:,}",
                *(f"{x.mean():.2f} ({x.min():.2f})" for x in row),
                *(f"{recorded(f'{grid} {view}', x).mean():.2f}" for x in ("dmfp", "psrl")),
            ]
            for (grid, view), row in zip(cases, returns, strict=True)
        ),
        "Mean return (worst seed):",
    )
    return 0
