"""`dmfp compare`."""

import shlex
import signal
import sys
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

from dmfp.experiments.jobs import is_finished, run_all
from dmfp.experiments.runs import Settings, new_loop
from dmfp_agents.registry import options_class
from dmfp_core.errors import require
from dmfp_core.storage.folder import CONFIG, is_used, locked

from . import console, flags
from .comparison import report
from .reference_scores import read_reference_scores, report_scores

_RETUNED = ("beta", "scale", "kappa")
"""Options whose defaults differ from those of 0.1."""
MAX_RUNS = 100_000


@dataclass(frozen=True)
class _Main:
    agents: tuple[str, ...] = ("dmfp", "psrl")
    """Names or module:Class. Quote one to give it options of its own: "dmfp --beta 1"."""
    env: tuple[str, ...] = ("dmfp/FiveRooms-v0",)
    """Gymnasium ids, module:Id or module:factory. With several, each gets a subfolder."""
    seeds: int = 10
    """How many seeds each agent runs."""
    first_seed: int = 0
    """The seeds count up from here."""
    out: Path | None = None
    """Gets <agent>/seed-<k>/, summary.csv and the figure. Default: runs/<env>/compare."""
    workers: int | None = None
    """Processes to use. Default: one for each core, or the whole cluster."""
    scheduler: str | None = None
    """The address of a Dask scheduler to run on."""
    reference_scores: Path | None = None
    """A CSV file with the columns game, random and reference, for normalised scores."""


@dataclass(frozen=True)
class Args(flags.RunFlags, _Main):
    """Run agents over many seeds. Repeating the command does only what is missing. Any other
    flag is an option for all the agents; `dmfp train --help` lists them."""


def run_words(words: list[str]) -> int:
    own, shared = flags.split(Args, words)
    args = flags.parse(Args, own, "dmfp compare")
    agents = flags.agent_entries(args.agents, shared, Args)
    names = {env: flags.safe_name(env.removeprefix("dmfp/")) for env in args.env}
    require(args.env and len(set(names.values())) == len(args.env), "--env needs distinct names")
    require(args.seeds > 0, "--seeds must be positive")
    require(len(names) * len(agents) * args.seeds <= MAX_RUNS, f"the limit is {MAX_RUNS:,} runs")
    references = args.reference_scores and read_reference_scores(args.reference_scores, args.env)
    out = (args.out or Path("runs", "+".join(names.values())[:200], "compare")).expanduser()
    ours = not is_used(out) or any(out.glob("*/seed-*")) or any(out.glob("*/*/seed-*"))
    require(ours, f"{out} is not empty and holds no comparison; choose another --out")
    homes = {env: out / name if len(names) > 1 else out for env, name in names.items()}

    runs: dict[Path, Settings] = {}
    comparable = {}
    for env, home in homes.items():
        wanted = {
            home / label: Settings(agent, env, args.first_seed, options, **args.settings())
            for label, (agent, options) in agents.items()
        }
        planned, comparable[env] = _runs_of_task(home, wanted, args)
        runs |= planned
    missing = {folder: run for folder, run in runs.items() if not is_finished(folder, run)}
    with locked(out):
        print(f"{len(runs) - len(missing)} of {len(runs)} runs are already done.")
        failed = _complete(missing, args) if missing else set()
        returns = {}
        for env, home in homes.items():
            done = {f: run for f, run in runs.items() if run.env == env and f not in failed}
            returns[env] = report(env, home, done, comparable[env], args.regret) if done else {}
        if references:
            report_scores(returns, references, out)
    print(f"Curves: tensorboard --logdir {shlex.quote(str(out))}")
    if failed:
        print(f"{len(failed)} of {len(runs)} runs failed.", file=sys.stderr)
    return 1 if failed else 0


def _runs_of_task(
    home: Path, agents: dict[Path, Settings], args: Args
) -> tuple[dict[Path, Settings], bool]:
    """The runs by folder, with one kind of regret, and whether the objectives are the same."""
    saved = {path.parent: Settings.read(path.parent) for path in home.glob(f"*/seed-*/{CONFIG}")}
    old = next((run for run in saved.values() if run.assumed_limit), None)
    if old:
        print("This comparison was begun by dmfp 0.1, so its agents keep its defaults.")
    limits, objectives, kinds, runs = set(), set(), set(), {}
    for folder, settings in agents.items():
        if old:
            planner = hasattr(options_class(settings.agent), "fixed_policy")
            begun = next((run.options for path, run in saved.items() if path.parent == folder), {})
            kept = {name: begun[name] for name in _RETUNED if name in begun}
            options = ({"fixed_policy": True} if planner else {}) | kept | settings.options
            settings = replace(settings, options=options, assumed_limit=old.assumed_limit)
        agents[folder] = settings.completed()
        with warnings.catch_warnings(action="ignore"), new_loop(agents[folder]) as loop:
            limits.add(loop.limit)  # and what cannot work is refused before anything runs
            objectives.add(loop.meter and loop.meter.objective)
            kinds.add(loop.meter and loop.meter.kind)
    require(len(limits) == 1, "the agents have different horizons; give one --horizon to all")
    if len(objectives - {None}) > 1:
        print("The agents' regrets have different discounts, so they are ranked by return.")
    for parent, first in agents.items():
        for seed in range(args.first_seed, args.first_seed + args.seeds):
            folder = parent / f"seed-{seed}"
            kind = (
                saved[folder].regret if folder in saved else "gaps" if "gaps" in kinds else "auto"
            )
            runs[folder] = replace(first, seed=seed, regret=kind)
    return runs, len(objectives) == 1


def _complete(runs: dict[Path, Settings], args: Args) -> set[Path]:
    """Returns the folders of the runs that failed."""
    failed, warned = set(), set()
    with console.progress_bar() as bar, console.on_stop_signals(signal.default_int_handler):
        task = bar.add_task("runs", total=len(runs))
        try:
            for outcome in run_all(runs, args.checkpoint_seconds, args.workers, args.scheduler):
                bar.advance(task)
                for warning in outcome.warnings:
                    if (kind := warning.partition(":")[0]) not in warned:
                        warned.add(kind)
                        print(f"warning: {warning}", file=sys.stderr)
                if outcome.error:
                    failed.add(outcome.folder)
                    print(f"{outcome.folder} failed: {outcome.error}", file=sys.stderr)
        except KeyboardInterrupt as stop:
            stop.add_note("Run the same command again to continue.")
            raise
    return failed
