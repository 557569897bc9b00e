"""`dmfp benchmark strens`."""

from dataclasses import dataclass
from pathlib import Path

from dmfp.experiments.statistics import mean_over_seeds
from dmfp_core.errors import require

from ..cli.console import BENCHMARK_FOLDER, interval, number, print_table
from ..cli.flags import agent_entries
from .references import recorded, report_seeds
from .suite import STRENS
from .suite_runs import optimal_value, regret_tables


@dataclass(frozen=True)
class Args:
    """Measure the total reward of 1,000 steps on Strens's Chain and Loop, as V* less the regret."""

    agents: tuple[str, ...] = ("dmfp", "vbrb", "beb")
    """Names or module:Class. Quote one to give it options."""
    seeds: int = 500
    """How many seeds, counting from 2000."""
    workers: int | None = None
    """Processes to use. Default: one for each core."""
    out: Path = BENCHMARK_FOLDER
    """Gets tables.md. Finished runs are kept here, and reused until the code changes."""


def run(args: Args) -> int:
    seeds = report_seeds(args.seeds)
    agents = agent_entries(args.agents)
    discounted = any(options.get("gamma") for _, options in agents.values())
    require(not discounted, "the totals come from undiscounted regret, so give no agent a gamma")
    regret = regret_tables(agents, list(STRENS), seeds, args.out, args.workers)[0]
    rows = []
    for i, (name, task) in enumerate(STRENS.items()):
        best = optimal_value(name)
        ours = [interval(mean_over_seeds(best - x[i])) for x in regret.values()]
        old = [
            "" if task.known_rewards else interval(mean_over_seeds(best - recorded(name, agent)))
            for agent in ("dmfp", "psrl")
        ]
        rows.append([name, number(best), *ours, *old])
    print_table(["task", "V*", *agents, "dmfp 0.1", "psrl 0.1"], rows)
    return 0
