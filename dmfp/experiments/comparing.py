"""`dmfp.compare`."""

import logging
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import groupby, islice
from pathlib import Path
from typing import Any, Unpack

from dmfp_core.checks import whole
from dmfp_core.errors import InputError, RunError, require
from dmfp_core.storage.events import retire_events
from dmfp_core.storage.folder import clear, is_used, locked
from dmfp_core.storage.recorder import can_resume, progress_of

from .arguments import AgentEntry, EnvSource, OnChange, RunArguments, budget, check_arguments
from .cluster import connected
from .design import COMPARISON, Cell, Design
from .environments import Env
from .fingerprint import Code, listed
from .jobs import Job, run_all
from .measuring import measure
from .outputs import begin_outputs, write_outputs
from .planning import PlannedRun, plan_task
from .progress import progress_bar
from .reference_scores import read_reference_scores
from .results import Results
from .settings import Settings
from .sweeps import MAX_RUNS, expand
from .workers import worker_count

log = logging.getLogger("dmfp")
_AnyEnv = EnvSource | Env


def compare(
    agents: AgentEntry | Sequence[AgentEntry] | Mapping[str, AgentEntry],
    env: _AnyEnv | Sequence[_AnyEnv] | Mapping[str, _AnyEnv],
    *,
    seeds: int | Iterable[int] = 10,
    first_seed: int = 0,
    episodes: int | None = None,
    steps: int | None = None,
    env_grid: Mapping[str, Iterable[Any]] | None = None,
    out: str | Path | None = None,
    on_change: OnChange = "refuse",
    workers: int | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
    labels: Mapping[str, str] | None = None,
    reference_scores: str | Path | None = None,
    action_masks: bool = False,
    checkpoint_seconds: float = 30,
    **arguments: Unpack[RunArguments],
) -> Results:
    """Run each agent on each task and seed, and return the results as data frames.

    Args:
        agents: one agent, a list of them, or a dictionary of them by your own label. An agent is a
            name, a class, or a pair of either and its options. A list as an option's value is a
            sweep.
        env: one environment, a list of them, or a dictionary of them by label. An environment is a
            name, a function that makes it, or an instance, which is copied for each run.
        seeds: how many seeds to run, or a list of seeds.
        first_seed: where a count of `seeds` starts.
        episodes: the budget of each run in episodes. It is 2,000 unless `steps` is given.
        steps: the budget of each run in steps. A run ends with the episode that reaches it.
        env_grid: arguments of the environment to sweep, with a list of values for each.
        out: a folder that keeps the runs, `summary.csv` and the figures. A further call does only
            what is missing there. Without it, nothing is kept.
        on_change: what to do with saved runs whose code or files have changed since. "refuse"
            raises an error, "redo" makes them again, and "keep" goes on with them.
        workers: how many runs go at a time, by default one for each core. With 1 they run in this
            process, where a debugger works.
        scheduler: a Dask cluster to run on, as an address, a cluster or a client.
        progress: whether to show a progress bar. By default it shows in a terminal or a notebook.
        labels: your own text for agents, environments and swept names in the saved figures.
        reference_scores: a CSV file with the columns game, random and reference, by which
            `Results.scores` normalises returns.
        action_masks: obey the environment's action masks.
        checkpoint_seconds: the time between a run's checkpoints.
        arguments: the keywords that `train` also takes, such as `options`, `env_kwargs`, `horizon`
            and `task_seed`. `RunArguments` lists them.

    Returns:
        The results. A run that fails is left out with a warning, and is listed in `failures`.
    """
    check_arguments(arguments, on_change, checkpoint_seconds)
    worker_count(workers)
    numbers = _seeds(seeds, first_seed)
    shared = {**arguments, **budget(episodes, steps), "action_masks": action_masks}
    cells = expand(agents, env, env_grid or {}, len(numbers), shared)
    references = None
    if reference_scores:
        require(not env_grid, "`reference_scores` are for whole games, so they take no `env_grid`")
        games = {cell.env: cell.env if "env" in x.unnamed else x.env for cell, x in cells}
        scores = read_reference_scores(Path(reference_scores), list(games.values()))
        references = {label: scores[game] for label, game in games.items()}

    with ExitStack() as stack:
        folder = Path(out or stack.enter_context(tempfile.TemporaryDirectory())).expanduser()
        described, runs = _planned(folder, cells, numbers, stack)
        _refuse_stale(folder, runs, on_change)
        missing = [x for x in runs if not x.finished or (x.stale and on_change == "redo")]
        client = stack.enter_context(connected(scheduler)) if scheduler and missing else None
        stack.enter_context(locked(folder))
        first = cells[0][1]
        design = Design(
            described, numbers, first.episodes, first.steps, str(first.regret), references
        )
        redone = [run for run in runs if run.stale and on_change == "redo"]
        if redone or not any(run.saved for run in runs):  # else the last results hold until the end
            begin_outputs(folder, design)
        for run in redone:
            with locked(run.folder):
                clear(run.folder)
            retire_events(run.folder.parent / "mean")
            run.saved = None
        log.info(f"{len(runs) - len(missing)} of {len(runs)} runs are already done.")
        keep = on_change == "keep"
        jobs = [
            (Job(x.folder, x.continued, x.expected, keep, checkpoint_seconds), x.code)
            for x in missing
        ]
        try:
            failures = _complete(jobs, workers, client, progress)
        except KeyboardInterrupt as stop:
            if out and any(map(_is_kept, runs)):
                stop.add_note("Run the same comparison again to continue.")
            raise
        if len(failures) == len(runs):
            raise RunError("every run failed") from RunError(next(iter(failures.values())))
        measured, conflicts = measure(folder, design, skipped=failures)
        require(
            keep or not conflicts,
            f"{listed(conflicts)} changed while the runs in {folder} were made; make the stale "
            "ones again with `on_change='redo'`",
        )
        if out:
            begin_outputs(folder, design)
            write_outputs(folder, design, measured, labels or {})
    return Results(design, measured, folder if out else None, failures)


def _seeds(seeds: int | Iterable[int], first: int) -> list[int]:
    if not isinstance(seeds, Iterable):
        start = whole("`first_seed`", first, 0)
        return list(range(start, start + whole("`seeds`", seeds, 1, MAX_RUNS)))
    numbers = sorted({whole("a seed", seed, 0) for seed in islice(seeds, MAX_RUNS + 1)})
    require(numbers and not first, "give a count of `seeds` from `first_seed`, or a list of seeds")
    return numbers


def _planned(
    out: Path, cells: list[tuple[Cell, Settings]], seeds: list[int], stack: ExitStack
) -> tuple[list[Cell], list[PlannedRun]]:
    runs_there = (x for depth in (1, 2, 3) for x in out.glob("*/" * depth + "seed-*"))
    ours = not is_used(out) or (out / COMPARISON).exists() or any(runs_there)
    require(ours, f"{out} is not empty and holds no comparison; choose another `out`")
    codes: dict[tuple[Any, ...], Code] = {}
    coded = []
    for cell, settings in cells:  # before any is built, since that may run the user's code
        code = settings.objects.get("agent"), *settings.option_functions.values()
        key = cell.agent, tuple(map(id, code)), settings.agent, cell.task
        if key not in codes:
            codes[key] = Code(settings)
            stack.callback(codes[key].note_own_changes)
        coded.append((cell, settings, codes[key]))
    described, runs = [], []
    for _, own in groupby(coded, lambda x: x[0].task):
        of_task = plan_task(out, list(own), seeds)
        described += of_task[0]
        runs += of_task[1]
    return described, runs


def _refuse_stale(out: Path, runs: list[PlannedRun], on_change: OnChange) -> None:
    stale = [run for run in runs if run.stale]
    count = f"{len(stale):,} of {len(runs):,} runs in {out}"
    changed = listed(change for run in stale for change in run.changes)
    if on_change != "redo":
        for run in (run for run in stale if run.other_settings):
            raise InputError(
                f"{run.folder} holds a run with another {', '.join(run.other_settings)}"
                + f", from before a change to {changed}" * bool(changed)
                + "; choose another `out`, or replace such runs with `on_change='redo'`"
            )
        require(
            on_change == "keep" or not stale,
            f"{count} were made before a change to {changed}. Nothing was written; make them again "
            "with `on_change='redo'`, or go on knowingly with `on_change='keep'`",
        )
    if stale and on_change == "keep":
        warnings.warn(f"keeping {count}, made before a change to {changed}", stacklevel=3)
    elif stale:
        log.info(f"Making {count} again.")
    if unchecked := sum(run.unchecked and not run.stale for run in runs):
        message = f"{unchecked:,} runs in {out} have no fingerprint, so a change would go unnoticed"
        warnings.warn(message, stacklevel=3)


def _complete(
    jobs: list[tuple[Job, Code]], workers: int | None, client: Any, progress: bool | None
) -> dict[Path, str]:
    """Returns the error and any traceback of each run that failed."""
    failures, warned = {}, set()
    with (
        progress_bar(progress if jobs else False, len(jobs), "runs") as bar,
        closing(run_all(jobs, workers, client)) as outcomes,
    ):
        for job, outcome in outcomes:
            bar.update()
            for warning in outcome.warnings:
                if (kind := warning.partition(":")[0]) not in warned:
                    warned.add(kind)
                    warnings.warn(warning, stacklevel=3)
            if outcome.error:
                failures[job.folder] = outcome.trace or outcome.error
                warnings.warn(f"{job.folder} failed: {outcome.error}", stacklevel=3)
    return failures


def _is_kept(run: PlannedRun) -> bool:
    """Whether another call would find any of its work done."""
    with suppress(InputError):
        budget = run.settings.episodes, run.settings.steps
        return can_resume(run.folder) or progress_of(run.folder).reached(*budget)
    return False
