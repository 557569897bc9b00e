"""`dmfp benchmark tune`."""

from dataclasses import dataclass

import numpy as np

from ..cli.console import print_table
from ..cli.flags import agent_entries
from .families import TUNING
from .flags import Parallel, require_known, seed_range
from .scores import regrets
from .suite import SUITE

_FIRST_SEED = 100
FIXED = [task for task in SUITE if task not in ("taxi", "frozen-lake-8x8", "deep-sea-20")]
"""Without the slowest."""
_FAMILY_SEEDS = 4
"""For each seed of a fixed task, as a family varies more."""

GRIDS = {
    "dmfp": [f"--beta {x}" for x in (0.25, 0.35, 0.5, 0.7, 1, 1.4)],
    "beb": [f"--scale {x}" for x in (0.03, 0.1, 0.2, 0.4, 0.8, 1.5)],
    "vbrb": [f"--scale {x} --transition-weight {y}" for x in (0.5, 1, 2) for y in (0.05, 0.3)],
    "k-learning": [f"--scale {x}" for x in (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02)],
    "ucbvi": [
        *(f"--bonus hoeffding --scale {x}" for x in (0.0005, 0.003)),
        *(f"--bonus bernstein --scale {x}" for x in (0.0003, 0.001, 0.005, 0.02)),
    ],
    "rlsvi": [f"--scale {x}" for x in (1e-5, 6e-5, 5e-4, 0.002, 0.006, 0.015)],
    "incr-bayes-ucbvi": [
        f"--kappa {x} --pseudo-count {y}" for x in (0.7, 0.85, 0.95) for y in (0.003, 0.03)
    ],
    "opsrl": [f"--samples {x} --pseudo-count {y}" for x in (1, 3, 8) for y in (0.0003, 0.003)],
    "boss": [f"--samples {x} --known-at {y}" for x in (2, 5, 15) for y in (1, 3)],
    "q-learning": [
        f"--epsilon {x} --learning-rate {y}" for x in (0.03, 0.1, 0.3) for y in (0.1, 0.3)
    ],
    "ucb-q": [f"--scale {x} --discount {y}" for x in (3e-4, 0.001, 0.003) for y in (0.95, 0.98)],
    "ucb-advantage": [
        f"--scale {x} --reference-visits {y}" for x in (3e-5, 3e-4, 0.001) for y in (100, 1000)
    ],
}
"""Six settings each. `bayes-ucbvi` takes the choice of its incremental form, and `ce` and `psrl`
have nothing to tune beyond the shared belief and hope."""


@dataclass(frozen=True)
class Args(Parallel):
    """Score six settings of each agent on the suite and the tuning families."""

    agents: tuple[str, ...] = tuple(GRIDS)
    """The agents to tune."""
    seeds: int = 2
    """How many seeds of a fixed task, counting from 100. A family gets four times as many."""


def run(args: Args) -> int:
    few, many = (seed_range(x * args.seeds, _FIRST_SEED) for x in (1, _FAMILY_SEEDS))
    require_known("agent to tune", args.agents, GRIDS)
    entries = [f"{agent} {flags}" for agent in args.agents for flags in GRIDS[agent]]
    agents = agent_entries([*entries, "psrl"])
    parts = regrets(agents, FIXED, few, args), regrets(agents, list(TUNING), many, args)
    means = {x: np.concatenate([part[x].total.mean(axis=1) for part in parts]) for x in agents}
    rows = []
    for entry, label in zip(entries, agents, strict=False):
        score = np.exp(np.log(means[label] / means["psrl"]).mean())
        rows.append([entry, f"{score:.3f}", str(sum(x[label].stuck.sum() for x in parts))])
    print_table(["setting", "over psrl", "stuck runs"], rows)
    return 0
