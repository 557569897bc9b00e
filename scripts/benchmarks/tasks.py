"""`dmfp benchmark tasks`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

import dmfp
from dmfp.experiments.workers import mapped
from dmfp_agents.registry import TABULAR

from ..cli.console import BENCHMARK_FOLDER, number, print_table
from .solving import episodes_to_solve
from .suite_runs import Run, optimal_value, results

Part = Literal["gymnasium", "deep-sea", "river-swim", "stuck"]

GYMNASIUM: dict[str, dict[str, Any]] = {
    "FrozenLake-v1": {"episodes": 2000},
    "FrozenLake8x8-v1": {"episodes": 3000},
    "CliffWalking-v1": {"episodes": 500, "horizon": 50},
    "Taxi-v4": {"episodes": 2000},
    "Blackjack-v1": {"episodes": 100_000, "horizon": 12},
    "MountainCar-v0": {"episodes": 1000, "bins": (16,)},
}


@dataclass(frozen=True)
class Args:
    """Check that agents at their defaults solve tasks outright."""

    parts: tuple[Part, ...] = ("gymnasium", "deep-sea", "river-swim", "stuck")
    """Gymnasium's tasks; DeepSea from 10 to 50; RiverSwim for every agent; DMFP on 100 seeds."""
    workers: int | None = None
    """Processes to use. Default: one for each core."""
    out: Path = BENCHMARK_FOLDER
    """Gets tables.md. Finished runs are kept here, and reused until the code changes."""


def run(args: Args) -> int:
    pair = ("dmfp", "psrl")
    if "gymnasium" in args.parts:
        rows = mapped(
            _gymnasium, [(env, agent) for env in GYMNASIUM for agent in pair], args.workers
        )
        print_table(
            [
                "task",
                "agent",
                "episodes",
                "seconds",
                "return, last tenth",
                "regret, last tenth",
                "greedy return",
            ],
            rows,
        )
    if "deep-sea" in args.parts:
        sizes = range(10, 51, 2)
        seas = [(agent, size, False, size) for agent in pair for size in sizes]
        solved = iter(mapped(episodes_to_solve, seas, args.workers))
        print_table(
            ["solved at", *map(str, sizes)],
            ([x, *(str(next(solved)) for _ in sizes)] for x in pair),
        )
    if "river-swim" in args.parts:
        runs = [Run("river-swim", x, {}, seed) for x in TABULAR for seed in range(5)]
        final = np.reshape([r.final_regret for r in results(runs, args.out, args.workers)], (-1, 5))
        shares = zip(TABULAR, final.max(axis=1) / optimal_value("river-swim"), strict=True)
        print_table(
            ["agent", "last tenth's regret over V*, worst of 5 seeds"],
            ([x, f"{y:.2%}"] for x, y in shares),
        )
    if "stuck" in args.parts:
        print_table(
            ["task", "stuck seeds of 100", "worst last tenth, over a random policy's regret"],
            [_stuck(task, args) for task in ("river-swim-12", "noisy-chain")],
        )
    return 0


def _stuck(task: str, args: Args) -> list[str]:
    runs = [Run(task, "dmfp", {}, seed) for seed in range(1000, 1100)]
    found = results(runs, args.out, args.workers)
    worst = max(r.final_regret / r.random_regret for r in found)
    return [task, str(sum(r.stuck for r in found)), f"{worst:.1%}"]


def _gymnasium(name: str, agent: str) -> list[str]:
    arguments = dict(GYMNASIUM[name])
    episodes = arguments.pop("episodes")
    run = dmfp.train(agent, name, episodes, seed=0, progress=False, **arguments)
    env = dmfp.make_env(name, **arguments)
    greedy = dmfp.evaluate(run.agent, env, max(episodes // 2, 500), seed=0).returns.mean()
    last = slice(-episodes // 10, None)
    regret = number(run.regret[last].mean()) if run.regret_kind else ""
    returns = number(run.returns[last].mean())
    return [name, agent, f"{episodes:,}", f"{run.seconds:.1f}", returns, regret, number(greedy)]
