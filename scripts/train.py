"""`dmfp train`. This file also runs as a script, so its imports are absolute."""

import itertools
import sys
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

import dmfp
from dmfp.experiments.names import env_folder, safe_name
from dmfp.experiments.settings import Settings
from dmfp.experiments.trained import Stopped, Trained
from dmfp_agents.registry import BUILT_IN, options_class
from dmfp_core.storage.recorder import can_resume
from dmfp_scripts.cli import console, flags, parsing
from dmfp_scripts.cli.helptext import command_help, flags_help, wrapped
from dmfp_scripts.cli.messages import quoted
from dmfp_scripts.cli.words import flag_name, grouped
from dmfp_scripts.main import main


@dataclass(frozen=True)
class _Main:
    agent: str = "dmfp"
    """A name from the list at the end, or your own module:Class."""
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
class Args(flags.RunFlags, _Main):
    """Train one agent, recording its regret."""


def help_for(words: list[str]) -> str:
    """With the options of the agent that these words choose."""
    agent = _chosen([word for word in words if word not in ("-h", "--help")])
    name = getattr(agent, "__name__", agent)
    options = flags_help(options_class(agent), {x.name for x in fields(Args)})
    parts = [
        command_help(Args, "dmfp train"),
        f"Options of {name}:\n{options or '  none'}",
        "For another agent's options: dmfp train --agent NAME --help",
        wrapped(f"The agents: {', '.join(BUILT_IN)}."),
    ]
    return "\n\n".join(parts)


def run_words(words: list[str]) -> int:
    agent = _chosen(words)
    own, other = flags.split(Args, words)
    args = parsing.parse(Args, own, "dmfp train")
    given = args.arguments()
    if args.resume:  # a default must not overrule a saved setting
        given = {name: given[name] for name in parsing.given(Args, own)}
    else:
        given["out"] = args.out or _new_folder(args)
    try:
        _summarise(dmfp.train(**given, options=flags.agent_options(agent, other, Args)))
    except Stopped as stopped:
        _summarise(run := stopped.run)
        if run.folder and can_resume(run.folder):
            print(f"Stopped and saved. Continue with: dmfp train --resume {quoted(run.folder)}")
        elif run.steps.size:
            print("Stopped. The episodes are saved, but not the agent: it has no state_dict().")
        else:
            print("Stopped before the first episode.")
        return 128 + stopped.signal
    return 0


def _chosen(words: list[str]) -> Any:
    choosing = (x for x in grouped(words) if flag_name(x[0]) in ("agent", "resume"))
    args = parsing.parse(_Main, [*itertools.chain(*choosing)], "dmfp train", Args)
    agent = Settings.read(args.resume.expanduser()).agent_source if args.resume else args.agent
    flags.require_free_flags(agent, Args, words)
    return agent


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
    print(f"Figure: {run.figure}\nCurves: tensorboard --logdir {quoted(run.folder)}")


if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
