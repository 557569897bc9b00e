"""`dmfp benchmark invariance`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dmfp.experiments.statistics import relative_regret
from dmfp_core.errors import require, unknown

from ..cli.console import BENCHMARK_FOLDER, interval, print_table
from ..cli.flags import agent_entries
from .families import FAMILIES, TUNING
from .families.writing import Writing
from .references import report_seeds
from .suite import SUITE
from .suite_runs import Run, results

PLAIN, DECLARED = Writing(), Writing(declared=True)
CHANGES = {
    "rewards times 1,000": (PLAIN, Writing(unit=1000.0)),
    "rewards times 0.001": (PLAIN, Writing(unit=0.001)),
    "a billion declared states": (PLAIN, Writing(space="huge")),
    "one-hot observations": (PLAIN, Writing(space="one-hot")),
    "no stated horizon": (PLAIN, Writing(limit="hidden")),
    "a declared range": (PLAIN, DECLARED),
    "that range and all rewards plus 5": (DECLARED, DECLARED._replace(offset=5.0)),
}
"""How a task is written before and after each."""


@dataclass(frozen=True)
class Args:
    """Measure what it costs an agent when the same task is written down in another way."""

    agent: str = "dmfp"
    """A name or module:Class. Quote it to give it options."""
    tasks: tuple[str, ...] = (
        *TUNING,
        *("river-swim-12", "deep-sea-20", "dirichlet-dense", "decoy-grid", "frozen-lake", "cliff"),
    )
    """Families, and tasks of the suite."""
    seeds: int = 4
    """How many seeds, counting from 2000."""
    workers: int | None = None
    """Processes to use. Default: one for each core."""
    out: Path = BENCHMARK_FOLDER
    """Gets tables.md. Finished runs are kept here, and reused until the code changes."""


def run(args: Args) -> int:
    seeds = report_seeds(args.seeds)
    require(args.tasks, "--tasks needs at least one task")
    for task in set(args.tasks) - {*SUITE, *FAMILIES}:
        raise unknown("task", task, [*SUITE, *FAMILIES])
    (agent,) = agent_entries([args.agent]).values()
    runs = [
        Run(task, *agent, seed, writing)
        for before, after in CHANGES.values()
        for task in args.tasks
        for seed in seeds
        for writing in (after, before)
    ]
    found = [result.regret for result in results(runs, args.out, args.workers)]
    rows = []
    for change, pairs in zip(
        CHANGES, np.reshape(found, (len(CHANGES), -1, args.seeds, 2)), strict=True
    ):
        ratio = pairs[..., 0].mean(axis=1) / pairs[..., 1].mean(axis=1)
        score = interval(relative_regret(pairs), "{:.2f}".format)
        rows.append([change, score, f"{ratio.max():.2f} ({args.tasks[ratio.argmax()]})"])
    print_table(["change", "regret after over before [95%]", "worst task"], rows)
    return 0
