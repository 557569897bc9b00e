"""`dmfp train`. This file also runs as a script, so its imports are absolute."""

import itertools
import sys
import textwrap
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

import dmfp
from dmfp.experiments.names import env_folder, safe_name
from dmfp.experiments.settings import Settings
from dmfp.experiments.trained import Stopped, Trained
from dmfp_agents.registry import BUILT_IN, options_class
from dmfp_core.errors import InputError
from dmfp_core.storage.recorder import can_resume
from dmfp_scripts.cli import console
from dmfp_scripts.cli.flags import agent_options
from dmfp_scripts.cli.messages import quoted
from dmfp_scripts.cli.parsing import flags_in, joined, parse, print_help
from dmfp_scripts.cli.run_flags import RunFlags
from dmfp_scripts.main import main


@dataclass(frozen=True)
class _Main:
    agent: str = "dmfp"
    """A name from the list below, or your own module:Class."""
    env: str = "dmfp/FiveRooms-v0"
    """A Gymnasium id, module:Id or module:factory."""
    seed: int = 0
    """Seeds the agent and the environment."""
    log: str | None = None
    """Start a tabular agent from the transitions in this file, under the default column names."""
    out: Path | None = None
    """The run folder. Default: a new one under runs/."""
    overwrite: bool = False
    """Replace the run in --out, once the new one has finished."""
    resume: Path | None = None
    """Continue the run in this folder; --episodes or --steps extends it."""


@dataclass(frozen=True)
class Args(RunFlags, _Main):
    """Train one agent, recording its regret."""


def print_agent_help(words: list[str]) -> None:
    agent = _chosen([word for word in words if word not in ("-h", "--help")])
    about = "The options of this agent. For another's: dmfp train --agent NAME --help"
    prog = f"dmfp train --agent {getattr(agent, '__name__', agent)}"
    print_help(options_class(agent), prog, f"{about}\n\nThe agents: {', '.join(BUILT_IN)}.")


def run_words(words: list[str]) -> int:
    agent, (own, other) = _chosen(words), Args.split(words)
    typed = {flag.name for flag in flags_in(Args, own)}
    for name in typed & {x.name for x in fields(options_class(agent))} - {"horizon"}:
        raise InputError(f"`{name}` is both the command's flag and the agent's; rename the option")
    args = parse(Args, own, "dmfp train")
    given = args.arguments()
    if args.resume:  # a default must not overrule a saved setting
        given = {name: given[name] for name in typed}
    else:
        given["out"] = args.out or _new_folder(args)
    try:
        _summarise(dmfp.train(**given, options=agent_options(agent, other, Args)))
    except Stopped as stopped:
        _summarise(run := stopped.run, is_whole=False)
        if run.folder and can_resume(run.folder):
            print(f"Stopped and saved. Continue with: dmfp train --resume {quoted(run.folder)}")
        elif run.steps.size:
            print("Stopped. The episodes are saved, but not the agent: it has no state_dict().")
        else:
            print("Stopped before the first episode.")
        return 128 + stopped.signal
    return 0


def _chosen(words: list[str]) -> Any:
    choosing = joined(x for x in flags_in(Args, words) if x.name in ("agent", "resume"))
    args = parse(_Main, choosing, "dmfp train", Args)
    return Settings.read(args.resume.expanduser()).agent_source if args.resume else args.agent


def _new_folder(args: Args) -> Path:
    name, parent = f"{safe_name(args.agent)}-seed-{args.seed}", Path("runs", env_folder(args.env))
    folders = (parent / (f"{name}-{n}" if n > 1 else name) for n in itertools.count(1))
    return next(folder for folder in folders if not folder.exists())


def _summarise(run: Trained, is_whole: bool = True) -> None:
    if not (episodes := run.steps.size):
        return
    last, is_evaluated = max(episodes // 10, 1), run.folder and Settings.read(run.folder).eval_every
    print(f"{run.title}: {episodes:,} episodes, {run.steps.sum():,} steps, {run.seconds:.1f} s")
    lines = {f"mean return, last {last:,}": run.returns[-last:].mean()}
    if np.isfinite(run.regret[-last:]).any():
        lines[f"mean regret, last {last:,}"] = np.nanmean(run.regret[-last:])
    if np.isfinite(run.regret).all():
        lines["cumulative regret"] = run.regret.sum()
    if is_evaluated and len(greedy := run.evaluations):
        lines[f"greedy return at {greedy['episode'].iloc[-1]:,}"] = greedy["return"].iloc[-1]
    if run.optimal_value is not None:
        lines["optimal value V*"] = run.optimal_value
    for name, value in lines.items():
        print(f"  {name:<26}{console.number(value)}")
    if run.regret_kind:
        print(f"  regret is by {console.REGRET_KINDS[run.regret_kind]}")
    if is_whole:
        print(textwrap.indent(str(run.judge()), "  "))
    print(f"Figure: {run.figure}\nCurves: tensorboard --logdir {quoted(run.folder)}")


if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
