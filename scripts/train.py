"""`dmfp train`. This file also runs as a script, so its imports are absolute."""

import itertools
import shlex
import sys
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

import dmfp
from dmfp.experiments.names import env_folder, safe_name
from dmfp.experiments.settings import Settings
from dmfp.experiments.training import Stopped, Trained
from dmfp_agents.registry import options_class
from dmfp_scripts.cli import console, flags
from dmfp_scripts.main import main

_YIELDING = {
    "action_bins",
    "log",
    "num_envs",
    "on_change",
    "regret",
    "reset_options",
    "task_seed",
    "wrapper",
}
"""Flags that 0.1.0 did not have. An agent's option of the same name keeps its flag."""


@dataclass(frozen=True)
class _Main:
    agent: str = "dmfp"
    """dmfp, ce, psrl, beb, vbrb, k-learning, bayes-ucbvi, incr-bayes-ucbvi, ucbvi, rlsvi,
    q-learning, ucb-q, bayes-ucbdqn, boot-dqn, boot-dqn-bsuite, dqn, or your own module:Class."""
    env: str = "dmfp/FiveRooms-v0"
    """A Gymnasium id, module:Id or module:factory."""
    seed: int = 0
    """Seeds the agent and the environment."""
    log: str | None = None
    """Start a tabular agent from the transitions in this file, under the default column names."""
    out: Path | None = None
    """The run folder. Default: a new one under runs/."""
    overwrite: bool = False
    """Replace the run in --out."""
    resume: Path | None = None
    """Continue the run in this folder; --episodes or --steps extends it."""


@dataclass(frozen=True)
class Args(flags.RunFlags, _Main):
    """Train one agent, recording its regret. The agents' own options follow."""


def run_words(words: list[str]) -> int:
    if {"-h", "--help"} & set(words):
        from dmfp_scripts.cli.agent_help import print_agent_options

        with suppress(SystemExit):
            flags.parse(Args, ["--help"], "dmfp train")
        print_agent_options(
            [b for a, b in itertools.pairwise(words) if a == "--agent" and ":" in b]
        )
        return 0
    first = flags.parse(Args, flags.split(Args, words, _YIELDING)[0], "dmfp train")
    agent = Settings.read(first.resume.expanduser()).agent_source if first.resume else first.agent
    own, other = flags.split(
        Args, words, _YIELDING & {x.name for x in fields(options_class(agent))}
    )
    args = flags.parse(Args, own, "dmfp train")
    given = args.arguments()
    if args.resume:  # a default must not overrule a saved setting
        given = {name: given[name] for name in flags.given(Args, own)}
    else:
        given["out"] = args.out or _new_folder(args)
    try:
        _summarise(dmfp.train(**given, options=flags.agent_options(agent, other, Args)))
    except Stopped as stopped:
        _summarise(stopped.run)
        folder = shlex.quote(str(stopped.run.folder))
        print(f"Stopped and saved. Continue with: dmfp train --resume {folder}")
        return 128 + stopped.signal
    return 0


def _new_folder(args: Args) -> Path:
    name, parent = f"{safe_name(args.agent)}-seed-{args.seed}", Path("runs", env_folder(args.env))
    folders = (parent / (f"{name}-{n}" if n > 1 else name) for n in itertools.count(1))
    return next(folder for folder in folders if not folder.exists())


def _summarise(run: Trained) -> None:
    if not (episodes := run.steps.size):
        return
    last = max(episodes // 10, 1)
    print(f"{run.title}: {episodes:,} episodes, {run.steps.sum():,} steps, {run.seconds:.1f} s")
    lines = {f"mean return, last {last:,}": run.returns[-last:].mean()}
    if np.isfinite(run.regret[-last:]).any():
        lines[f"mean regret, last {last:,}"] = np.nanmean(run.regret[-last:])
    if np.isfinite(run.regret).all():
        lines["cumulative regret"] = run.regret.sum()
    if run.optimal_value is not None:
        lines["optimal value V*"] = run.optimal_value
    for name, value in lines.items():
        print(f"  {name:<26}{console.number(value)}")
    if run.regret_kind:
        print(f"  regret is by {console.REGRET_KINDS[run.regret_kind]}")
    print(f"Figure: {run.figure}\nCurves: tensorboard --logdir {shlex.quote(str(run.folder))}")


if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
