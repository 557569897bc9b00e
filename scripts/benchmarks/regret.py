"""`dmfp benchmark regret`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dmfp_agents.registry import TABULAR
from dmfp_core.errors import require, unknown
from dmfp_core.storage.files import write_table
from dmfp_scripts.seed_statistics import over_tasks, relative_regret

from ..console import interval, number, print_table
from ..flags import agent_entries
from .suite import SUITE
from .suite_runs import Run, results

ABLATION = (
    "dmfp",
    "ce",
    "dmfp --variance paper",
    "dmfp --maximum exact",
    "dmfp --novelty 0",
    "dmfp --no-bounded",
    "dmfp --fixed-policy",
    "dmfp --prior-mass 1 --reward-noise 0.5",
)


@dataclass(frozen=True)
class Args:
    """Score agents on the fixed suite: the geometric mean over tasks of regret relative to PSRL."""

    agents: tuple[str, ...] = tuple(TABULAR)
    """Names or module:Class. Quote one to give it options: "dmfp --beta 1"."""
    ablation: bool = False
    """Score the variants of DMFP instead."""
    tasks: tuple[str, ...] = tuple(SUITE)
    """A part of the suite, for a quick look."""
    seeds: int = 20
    """How many seeds."""
    first_seed: int = 2000
    """No default was chosen with a seed from here on."""
    workers: int | None = None
    """Processes to use. Default: one for each core."""
    out: Path = Path("runs/benchmark")
    """Gets regret.csv. Finished runs are kept here; delete it after changing an agent's code."""


def run(args: Args) -> int:
    require(0 < args.seeds <= 10_000 and args.tasks, "give a task, and from 1 to 10,000 seeds")
    require(args.first_seed >= 0, "--first-seed must not be negative")
    for task in set(args.tasks) - set(SUITE):
        raise unknown("task", task, SUITE)
    agents = agent_entries(ABLATION if args.ablation else args.agents, ())
    agents["psrl"] = "psrl", {}
    runs = [
        Run(task, *agent, seed)
        for agent in agents.values()
        for task in args.tasks
        for seed in range(args.first_seed, args.first_seed + args.seeds)
    ]
    found, shape = results(runs, args.out, args.workers), (len(agents), len(args.tasks), args.seeds)
    regret = dict(zip(agents, np.reshape([r.regret for r in found], shape), strict=True))
    stuck = dict(zip(agents, np.reshape([r.stuck for r in found], shape), strict=True))
    require(
        np.isfinite(list(regret.values())).all(),
        "a run has no regret; see its warning",
    )
    psrl = regret["psrl"]
    scores = {x: over_tasks(np.stack([regret[x], psrl], axis=-1), relative_regret) for x in agents}
    ranked = sorted(agents, key=lambda label: float(scores[label].value))
    ratio = {label: regret[label].mean(axis=1) / psrl.mean(axis=1) for label in ranked}

    def cell(label: str, i: int) -> str:
        n_stuck = f", {stuck[label][i].sum()} stuck" if stuck[label][i].any() else ""
        return f"{ratio[label][i]:.2f} ({regret[label][i].max() / psrl[i].mean():.2f}{n_stuck})"

    print("Mean regret (worst seed) over PSRL's mean:")
    print_table(
        ["task", "PSRL's regret", *ranked],
        (
            [task, number(psrl[i].mean()), *(cell(x, i) for x in ranked)]
            for i, task in enumerate(args.tasks)
        ),
    )
    print_table(
        ["agent", "score [95%]", "worst task", "stuck runs"],
        (
            [
                label,
                interval(scores[label], "{:.3f}".format),
                f"{ratio[label].max():.2f} ({args.tasks[ratio[label].argmax()]})",
                f"{stuck[label].mean():.1%}",
            ]
            for label in ranked
        ),
    )
    first = args.first_seed
    rows = [
        (label, task, x.mean(), relative, first + x.argmax(), x.max(), lost.mean())
        for label in ranked
        for task, x, relative, lost in zip(
            args.tasks, regret[label], ratio[label], stuck[label], strict=True
        )
    ]
    header = ("agent", "task", "mean", "ratio", "worst_seed", "worst", "stuck_share")
    write_table(args.out / "regret.csv", [header, *rows])
    return 0
