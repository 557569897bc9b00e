"""`dmfp benchmark tune`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dmfp_core.errors import require, unknown
from dmfp_scripts.seed_statistics import relative_regret

from ..console import print_table
from ..flags import agent_entries
from .suite import SUITE
from .suite_runs import Run, results

FIRST_SEED = 100
"""Far from the seeds that results are reported on."""

GRIDS = {
    "dmfp": [
        *(f"--beta {x} --novelty {y}" for x in (0.4, 0.5) for y in (0.35, 0.7, 1, 1.4)),
        *(f"--beta 0.3 --novelty {y}" for y in (0.7, 1.4)),
        *(f"--beta 0.65 --novelty {y}" for y in (0.35, 0.7)),
    ],
    "beb": [f"--scale {x}" for x in (0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1, 1.5, 3, 10)],
    "vbrb": [
        *(f"--scale {x} --transition-weight 0.01" for x in (2, 3)),
        *(f"--scale {x} --transition-weight 0.05" for x in (0.5, 1, 1.5, 2, 3)),
        *(f"--scale {x} --transition-weight 0.25" for x in (0.5, 1, 2)),
        *(f"--scale {x} --transition-weight 1" for x in (0.5, 1)),
    ],
    "k-learning": [
        f"--scale {x}"
        for x in (3e-4, 0.001, 0.003, 0.0045, 0.006, 0.008, 0.01, 0.013, 0.016, 0.02, 0.04, 0.1)
    ],
    "ucbvi": [
        *(f"--bonus hoeffding --scale {x}" for x in (3e-4, 0.001, 0.003, 0.01)),
        *(f"--bonus bernstein --scale {x}" for x in (0, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1)),
    ],
    "rlsvi": [
        f"--scale {x}"
        for x in (0, 3e-5, 6e-5, 1.25e-4, 2.5e-4, 5e-4, 0.001, 0.002, 0.004, 0.008, 0.016, 0.03)
    ],
    "incr-bayes-ucbvi": [
        *(f"--kappa 0.7 --pseudo-count {y}" for y in (0.03, 0.1, 0.5)),
        *(f"--kappa 0.85 --pseudo-count {y}" for y in (0.003, 0.01, 0.03, 0.1, 0.3)),
        *(f"--kappa 0.95 --pseudo-count {y}" for y in (0.01, 0.03, 0.1, 0.3)),
    ],
    "q-learning": [
        f"--epsilon {x} --learning-rate {y} --discount {z}"
        for x in (0.03, 0.1, 0.3)
        for y in (0.1, 0.3)
        for z in (0.95, 0.99)
    ],
    "ucb-q": [
        f"--scale {x} --discount {y}" for x in (3e-4, 0.001, 0.003, 0.01) for y in (0.9, 0.95, 0.98)
    ],
}
"""Twelve settings each. `bayes-ucbvi` takes the choice of its incremental form, and `ce` and `psrl`
have nothing to tune beyond the shared belief."""


@dataclass(frozen=True)
class Args:
    """Score twelve settings of each agent on the suite, on the tuning seeds."""

    agents: tuple[str, ...] = tuple(GRIDS)
    """The agents to tune."""
    seeds: int = 4
    """How many seeds, counting from 100."""
    workers: int | None = None
    """Processes to use. Default: one for each core."""
    out: Path = Path("runs/benchmark")
    """Finished runs are kept here; delete it after changing an agent's code."""


def run(args: Args) -> int:
    require(0 < args.seeds <= 10_000, "--seeds must be from 1 to 10,000")
    for agent in set(args.agents) - set(GRIDS):
        raise unknown("agent to tune", agent, GRIDS)
    entries = ["psrl", *(f"{agent} {flags}" for agent in args.agents for flags in GRIDS[agent])]
    runs = [
        Run(task, *agent, FIRST_SEED + seed)
        for agent in agent_entries(entries, ()).values()
        for task in SUITE
        for seed in range(args.seeds)
    ]
    found = results(runs, args.out, args.workers)
    table = np.reshape([(r.regret, r.stuck) for r in found], (len(entries), len(SUITE), -1, 2))
    rows = []
    for entry, cells in zip(entries[1:], table[1:], strict=True):
        score = relative_regret(np.stack([cells[..., 0], table[0, ..., 0]], axis=-1))
        rows.append([entry, f"{score:.3f}", f"{cells[..., 1].sum():.0f}"])
    print_table(["setting", "score", "stuck runs"], rows)
    return 0
