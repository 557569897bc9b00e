"""`dmfp benchmark regret`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_type_hints

import numpy as np
import pandas as pd

from dmfp_agents.registry import TABULAR, options_class, setting_of
from dmfp_core.errors import require
from dmfp_core.options import choices

from ..cli.console import number, print_table
from ..cli.flags import agent_entries
from .ablations import ABLATIONS
from .families import HELD_OUT, TUNING
from .flags import FIRST_SEED, Parallel, require_known, seed_range
from .instances import TASKS
from .scores import Agents, regrets, score
from .suite import SUITE, UNDECLARED

GROUPS = {
    "suite": [*SUITE],
    "tuning": [*TUNING],
    "held-out": [*HELD_OUT],
    "undeclared": [*UNDECLARED],
}


@dataclass(frozen=True)
class Args(Parallel):
    """Score agents: the geometric mean over tasks of regret relative to PSRL's."""

    agents: tuple[str, ...] = tuple(TABULAR)
    """Names or module:Class. Quote one to give it options: "dmfp --beta 1"."""
    tasks: tuple[str, ...] = ("suite",)
    """Tasks and families by name, or the groups suite, tuning, held-out and undeclared."""
    seeds: int = 20
    """How many seeds."""
    first_seed: int = FIRST_SEED
    """No default was chosen with a seed from here on."""
    authors: bool = False
    """Also run each of the authors' settings that the agents have."""
    ablation: bool = False
    """Score the variants of DMFP instead, relative to its defaults."""
    without: tuple[str, ...] = tuple(ABLATIONS)
    """For --ablation: the things to leave out, one at a time."""


def run(args: Args) -> int:
    seeds = seed_range(args.seeds, args.first_seed)
    require_known("task", args.tasks, [*GROUPS, *TASKS])
    require_known("part", args.without, ABLATIONS)
    require(args.ablation or args.without == tuple(ABLATIONS), "--without needs --ablation")
    require(not (args.ablation and args.authors), "--ablation has no authors' settings")
    tasks = list(dict.fromkeys(x for name in args.tasks for x in GROUPS.get(name, [name])))
    if args.ablation:
        _report({f"no {x}": ABLATIONS[x] for x in args.without}, "dmfp", tasks, seeds, args)
    else:
        agents = agent_entries(args.agents)
        if args.authors:
            agents |= _authors_settings([name for name, _ in agents.values()])
        _report(agents, "psrl", tasks, seeds, args)
    return 0


def _report(agents: Agents, peer: str, tasks: list[str], seeds: range, args: Args) -> None:
    agents = {**agents, peer: (peer, {})}
    found = regrets(agents, tasks, seeds, args)
    usual = found[peer].total.mean(axis=1)
    ratio = {label: x.total.mean(axis=1) / usual for label, x in found.items()}
    ranked = sorted(agents, key=lambda label: float(np.log(ratio[label]).sum()))

    def cell(label: str, i: int) -> str:
        stuck = found[label].stuck[i].sum()
        return f"{ratio[label][i]:.2f}" + f" ({stuck} stuck)" * bool(stuck)

    print_table(
        ["task", peer, *ranked],
        ([task, number(usual[i]), *(cell(x, i) for x in ranked)] for i, task in enumerate(tasks)),
        f"Mean regret, and then over that of {peer}:",
    )
    print_table(
        ["agent", "setting", f"over {peer} [95%]", "worst task", "stuck runs"],
        (
            [
                label,
                setting_of(*agents[label]),
                score(found[label].total, found[peer].total),
                f"{ratio[label].max():.2f} ({tasks[ratio[label].argmax()]})",
                f"{found[label].stuck.mean():.1%}",
            ]
            for label in ranked
        ),
    )
    rows = [
        (label, task, x.mean(), relative, seeds[x.argmax()], x.max(), stuck.mean())
        for label in ranked
        for task, x, relative, stuck in zip(
            tasks, found[label].total, ratio[label], found[label].stuck, strict=True
        )
    ]
    header = ["agent", "task", "mean", "ratio", "worst_seed", "worst", "stuck_share"]
    pd.DataFrame(rows, columns=header).to_csv(args.out.expanduser() / "regret.csv", index=False)


def _authors_settings(names: Sequence[str]) -> Agents:
    """Each under its true name, which "paper" is not for every agent."""
    settings = (
        (name, setting_of(name, {"constants": x}))
        for name in names
        if name in TABULAR
        for x in choices(get_type_hints(options_class(name)).get("constants"))
    )
    return {f"{name} {x}": (name, {"constants": x}) for name, x in settings if x != "tuned"}
