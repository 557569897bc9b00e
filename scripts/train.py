"""`dmfp train`. This file also runs as a script, so its imports are absolute."""

import itertools
import shlex
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dmfp.experiments.runs import BUDGET, Settings, new_loop, recorder
from dmfp_core.errors import require
from dmfp_core.run.wrappers import is_transparent
from dmfp_core.storage.folder import FIGURE, clear, is_used, locked
from dmfp_core.storage.recorder import Progress, Recorder, progress_of
from dmfp_core.storage.records import read_history
from dmfp_core.task import time_limit
from dmfp_scripts.cli import console, flags
from dmfp_scripts.main import main


@dataclass(frozen=True)
class _Main:
    agent: str = "dmfp"
    """dmfp, ce, psrl, beb, vbrb, k-learning, bayes-ucbvi, incr-bayes-ucbvi, ucbvi, rlsvi,
    q-learning, ucb-q, bayes-ucbdqn, boot-dqn, dqn, or your own module:Class."""
    env: str = "dmfp/FiveRooms-v0"
    """A Gymnasium id, module:Id or module:factory."""
    seed: int = 0
    """Seeds the agent and the environment."""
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
    own, other = flags.split(Args, words)
    if {"-h", "--help"} & set(words):
        from dmfp_scripts.cli.agent_help import print_agent_options

        with suppress(SystemExit):
            flags.parse(Args, ["--help"], "dmfp train")
        print_agent_options(
            [b for a, b in itertools.pairwise(words) if a == "--agent" and ":" in b]
        )
        return 0
    args = flags.parse(Args, own, "dmfp train")
    if args.resume:
        folder = args.resume.expanduser()
        require(
            args.out in (None, args.resume) and not args.overwrite,
            "--resume takes no --out or --overwrite",
        )
        settings = _resumed(Settings.read(folder), args, flags.given(Args, own), other)
    else:
        options = flags.agent_options(args.agent, other, Args)
        settings = Settings(args.agent, args.env, args.seed, options, **args.settings()).completed()
        folder = args.out.expanduser() if args.out else _new_folder(settings)
    with new_loop(settings) as loop:
        _require_free(folder, args)
        with locked(folder):
            _require_free(folder, args)
            if args.overwrite:
                clear(folder)
            if not (settings.horizon or time_limit(loop.env)):
                print(
                    f"{settings.env} states no time limit: episodes that it does not end are cut "
                    f"at {loop.limit:,} steps (see --horizon)."
                )
            done = progress_of(folder).episodes
            require((settings.episodes or done) >= done, f"{folder} has {done:,} episodes already")
            ready = recorder(folder, settings, loop)
            stopped_by = _train(ready, settings, args.checkpoint_seconds)
            _summarise(ready, settings)
    if stopped_by:
        print(f"Stopped and saved. {_how_to_resume(folder)}")
    return stopped_by and 128 + stopped_by


def _resumed(saved: Settings, args: Args, given: set[str], other: list[str]) -> Settings:
    """Flags may repeat the saved settings, but only the budget and the device may change."""
    typed = {"agent": args.agent, "env": args.env, "seed": args.seed, **args.settings()}
    typed = {name: value for name, value in typed.items() if name in given}
    if typed.keys() & BUDGET:
        typed = dict.fromkeys(BUDGET) | typed
    if typed.pop("regret", None) == "gaps":
        require(saved.regret != "policy", "a resumed run keeps its settings; leave out --regret")
    options = saved.options | flags.agent_options(saved.agent, other, Args)
    wanted = replace(replace(saved, options=options).completed(), **typed)
    changed = [f"--{x.replace('_', '-')}" for x in saved.differences(wanted) if x != "device"]
    require(not changed, f"a resumed run keeps its settings; leave out {', '.join(changed)}")
    return wanted


def _new_folder(settings: Settings) -> Path:
    name = f"{flags.safe_name(settings.agent)}-seed-{settings.seed}"
    parent = Path("runs", flags.safe_name(settings.env.removeprefix("dmfp/")))
    folders = (parent / (f"{name}-{n}" if n > 1 else name) for n in itertools.count(1))
    return next(folder for folder in folders if not folder.exists())


def _require_free(folder: Path, args: Args) -> None:
    require(
        args.resume or args.overwrite or not is_used(folder),
        f"{folder} is not empty; continue it with --resume, or replace it with --overwrite",
    )


def _train(ready: Recorder, settings: Settings, checkpoint_seconds: float) -> int:
    """Returns the signal that stopped the run early, or 0."""
    signals: list[int] = []

    def stop(kind: int, _: object) -> None:
        if kind in signals:  # asked twice: do not wait for the episode to end
            raise KeyboardInterrupt
        signals.append(kind)
        ready.stop_requested = True

    with console.progress_bar() as bar, console.on_stop_signals(stop):
        task = bar.add_task(settings.agent, total=settings.episodes or settings.steps)

        def report(progress: Progress, regret: float | None) -> None:
            done = progress.episodes if settings.episodes else progress.steps
            text = "" if regret is None else f", regret {regret:,.1f}"
            bar.update(task, completed=done, description=settings.agent + text)

        try:
            budget = (settings.episodes, settings.steps)
            ready.run(*budget, settings.regret_every, checkpoint_seconds, report)
        except BaseException as error:
            error.add_note(f"(The last good checkpoint is kept. {_how_to_resume(ready.folder)})")
            raise
    return signals[0] if signals else 0


def _how_to_resume(folder: Path) -> str:
    return f"Continue with: dmfp train --resume {shlex.quote(str(folder))}"


def _summarise(ready: Recorder, settings: Settings) -> None:
    from dmfp.report.curves import plot_run

    folder, progress, meter = ready.folder, ready.progress, ready.loop.meter
    if not progress.episodes:
        return
    history, title = read_history(folder), f"{settings.agent} on {settings.env}"
    plot_run(history, title, folder / FIGURE)
    last = max(progress.episodes // 10, 1)
    print(
        f"{title}: {progress.episodes:,} episodes, {progress.steps:,} steps, "
        f"{progress.seconds:.1f} s"
    )
    lines = {f"mean return, last {last:,}": history.returns[-last:].mean()}
    if np.isfinite(history.regret[-last:]).any():
        lines[f"mean regret, last {last:,}"] = np.nanmean(history.regret[-last:])
    if np.isfinite(history.regret).all():
        lines["cumulative regret"] = history.regret.sum()
    usual_start = not settings.reset_options and is_transparent(ready.loop.env)
    measured = np.isfinite(history.regret).any()
    if meter and measured and meter.optimal_value is not None and usual_start:
        lines["optimal value V*"] = meter.optimal_value
    for name, value in lines.items():
        print(f"  {name:<26}{console.number(value)}")
    if meter and measured:
        print(f"  regret is by {console.REGRET_KINDS[meter.kind]}")
    print(f"Figure: {folder / FIGURE}\nCurves: tensorboard --logdir {shlex.quote(str(folder))}")


if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
