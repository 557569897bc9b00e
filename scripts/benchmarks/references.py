"""`dmfp benchmark references`, and the results of release 0.1.0 that it has recorded."""

import csv
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dmfp_core.arrays import Floats
from dmfp_core.errors import require
from dmfp_core.storage.files import write_table

from .families import FAMILIES, TUNING
from .grid_runs import GRIDS, VIEWS, GridRun, final_returns
from .released import Released, copy_release
from .suite import STRENS, SUITE
from .suite_runs import Run, results

REPORT_SEEDS = range(2000, 2020)
"""No method or default was chosen with a seed from 2000 on."""
TUNING_SEEDS = range(100, 124)
AGENTS = ("psrl", "dmfp")
_FILE = Path(__file__).with_name("references.csv")


def report_seeds(count: int, first: int = REPORT_SEEDS[0]) -> range:
    require(0 < count <= 10_000, "--seeds must be from 1 to 10,000")
    require(first >= 0, "--first-seed must not be negative")
    return range(first, first + count)


def recorded(task: str, agent: str, seeds: Sequence[int] | None = None) -> Floats:
    """The release's regret on these seeds, or on all that were run. On MiniGrid, its return."""
    values = _table().get((task, agent), {})
    missing = sorted(set(seeds or ()) - values.keys())
    require(not missing, f"the release's {agent} is not recorded on {task}, seed {missing[:1]}")
    return np.array([values[seed] for seed in seeds or values])


@functools.cache
def _table() -> dict[tuple[str, str], dict[int, float]]:
    table: dict[tuple[str, str], dict[int, float]] = {}
    for task, agent, first_seed, *values in csv.reader(_FILE.read_text("utf-8").splitlines()[1:]):
        table.setdefault((task, agent), {}).update(enumerate(map(float, values), int(first_seed)))
    return table


@dataclass(frozen=True)
class Args:
    """Record the PSRL and DMFP of release 0.1.0 again, as the package's references.csv has them."""

    checkout: Path
    """The release's source: git worktree add CHECKOUT 6d03b20."""
    workers: int | None = None
    """Processes to use. Default: one for each core."""
    out: Path = Path("runs/references")
    """Gets references.csv. Finished runs are kept here."""


def run(args: Args) -> int:
    folder, played_by = args.out.resolve() / "release", f"{Released.__module__}:Released"
    copy_release(args.checkout, folder)
    rows: list[Sequence[Any]] = [("task", "agent", "first seed", "a value for each seed")]

    def add(task: str, agent: str, seeds: range, values: Sequence[float]) -> None:
        rows.append((task, agent, seeds[0], *(float(f"{x:.5g}") for x in values)))
        write_table(args.out / _FILE.name, rows)

    for task, agent, seeds in _with_regret():
        options = {"folder": str(folder), "agent": agent, "gamma": 0.95 if task in STRENS else None}
        found = results([Run(task, played_by, options, x) for x in seeds], args.out, args.workers)
        add(task, agent, seeds, [result.regret for result in found])
    seeds = REPORT_SEEDS[:3]
    for grid, view, agent in ((x, y, z) for x in GRIDS for y in VIEWS for z in AGENTS):
        options = {"folder": str(folder), "agent": agent}
        runs = [GridRun(grid, view, played_by, options, x, image_only=True) for x in seeds]
        add(f"{grid} {view}", agent, seeds, final_returns(runs, args.workers))
    return 0


def _with_regret() -> Iterator[tuple[str, str, range]]:
    yield from ((task, "psrl", TUNING_SEEDS) for task in TUNING)
    yield from ((task, "psrl", TUNING_SEEDS[:4]) for task in SUITE)
    yield from ((task, agent, REPORT_SEEDS) for task in (*SUITE, *FAMILIES) for agent in AGENTS)
    for task in ("strens-chain", "strens-loop"):
        yield from ((task, agent, range(2000, 2100)) for agent in AGENTS)
