"""`dmfp benchmark tasks`."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from dmfp.experiments.runs import Settings, new_loop
from dmfp.experiments.workers import in_parallel
from dmfp_agents.registry import TABULAR
from dmfp_core.run.loop import evaluate
from dmfp_envs.tasks.deep_sea import solved_at

from ..cli.console import number, print_table
from .suite_runs import Run, loop_of, results

T = TypeVar("T")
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
    out: Path = Path("runs/benchmark")
    """Finished runs are kept here; delete it after changing an agent's code."""


def run(args: Args) -> int:
    pair = ("dmfp", "psrl")
    if "gymnasium" in args.parts:
        rows = _all(_gymnasium, [(env, agent) for env in GYMNASIUM for agent in pair], args)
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
        solved = iter(_all(_deep_sea, [(agent, size) for agent in pair for size in sizes], args))
        print_table(
            ["solved at", *map(str, sizes)],
            ([x, *(str(next(solved)) for _ in sizes)] for x in pair),
        )
    if "river-swim" in args.parts:
        runs = [Run("river-swim", x, {}, seed) for x in TABULAR for seed in range(5)]
        with loop_of(runs[0]) as (loop, _, _):
            best = loop.meter and loop.meter.optimal_value
        final = np.reshape([r.final_regret for r in results(runs, args.out, args.workers)], (-1, 5))
        shares = zip(TABULAR, final.max(axis=1) / best, strict=True)
        print_table(
            ["agent", "last tenth's regret over V*, worst of 5 seeds"],
            ([x, f"{y:.2%}"] for x, y in shares),
        )
    if "stuck" in args.parts:
        for task in ("river-swim-12", "noisy-chain"):
            runs = [Run(task, "dmfp", {}, seed) for seed in range(1000, 1100)]
            found = results(runs, args.out, args.workers)
            worst = max(r.final_regret / r.random_regret for r in found)
            print(
                f"{task}: {sum(r.stuck for r in found)} of 100 seeds stuck; "
                f"the worst ends at {worst:.1%} of a random policy's regret"
            )
    return 0


def _all(function: Callable[..., T], jobs: list[Any], args: Args) -> list[T]:
    found = dict(in_parallel(_tagged, ((function, job) for job in jobs), args.workers))
    return [found[job] for job in jobs]


def _tagged(function: Callable[..., T], job: Any) -> tuple[Any, T]:
    return job, function(*job)


def _gymnasium(env: str, agent: str) -> list[str]:
    settings = Settings(agent, env, **GYMNASIUM[env]).completed()
    episodes = settings.episodes or 0
    with new_loop(settings) as loop:
        start = time.process_time()
        history = loop.history(episodes)
        seconds = time.process_time() - start
        greedy = evaluate(loop.agent, loop.env, max(episodes // 2, 500), seed=0).returns.mean()
    last = slice(-episodes // 10, None)
    regret = number(history.regret[last].mean()) if loop.exact else ""
    return [
        env,
        agent,
        f"{episodes:,}",
        f"{seconds:.1f}",
        number(history.returns[last].mean()),
        regret,
        number(greedy),
    ]


def _deep_sea(agent: str, size: int) -> int | None:
    settings = Settings(
        agent, "dmfp/DeepSea-v0", size, env_kwargs={"size": size, "layout_seed": size}
    )
    with new_loop(settings) as loop:

        def left_diagonal() -> Iterator[bool]:
            for episode in range(10_000):  # only the diagonal leads to a positive return
                yield loop.play(episode, measure=False).total_reward <= 0

        return solved_at(left_diagonal())
