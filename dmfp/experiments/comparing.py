"""`dmfp.compare`."""

import logging
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import groupby, islice
from pathlib import Path
from typing import Any, Unpack

from dmfp_core.checks import whole
from dmfp_core.errors import InputError, RunError, require
from dmfp_core.storage.folder import CONFIG, DRAFT, discard, is_used, locked, take_over
from dmfp_core.storage.migrations import adopt_outputs
from dmfp_core.storage.outputs import publishing

from .arguments import AgentEntry, EnvSource, OnChange, RunArguments, budget, check_arguments
from .cluster import Cluster
from .design import COMPARISON, Cell, Design
from .environments import Env
from .fingerprint import Code, listed
from .jobs import Job, run_all
from .measuring import finished, measure
from .outputs import write_failures, write_means, write_overview, write_reports
from .planning import PlannedRun, plan_task
from .progress import progress_bar
from .reference_scores import read_reference_scores
from .results import Results
from .reusing import is_drafted, is_kept, jobs_for, marked, refuse_stale, replay_saved, would_lose
from .settings import Settings
from .sweeps import MAX_RUNS, expand
from .workers import Workers, local_workers, worker_count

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
        The results. A run that fails is left out with a warning, and its traceback is in
        `failures` and failures.txt. If `out` had results of that run, it keeps its earlier runs
        and summary.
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
        last = _last_design(folder)
        described, runs = _planned(folder, cells, numbers)
        pool = Cluster(scheduler, workers) if scheduler else local_workers(workers)
        replay_saved(runs, stack.enter_context(pool), on_change)
        refuse_stale(folder, runs, on_change)
        jobs = jobs_for(runs, on_change, checkpoint_seconds)
        described = marked(folder, described, runs, jobs) if on_change == "keep" else described
        first = cells[0][1]
        design = Design(
            described, numbers, first.episodes, first.steps, str(first.regret), references
        )
        stack.enter_context(locked(folder))
        adopt_outputs(folder, folder / COMPARISON)
        (last or design).write(folder)  # the last results hold until the end
        for run in (run for run in runs if run.draft and run.draft.stale):
            discard(run.folder / DRAFT)
        log.info(f"{len(runs) - len(jobs)} of {len(runs)} runs are already done.")
        try:
            failures = _complete(jobs, pool, progress)
        except KeyboardInterrupt as stop:
            if out and any(is_kept(run, home) for run in runs for home in ("", DRAFT)):
                stop.add_note("Run the same comparison again to continue.")
            raise
        if out:
            write_failures(folder, failures)
        if len(failures) == len(runs):
            raise RunError("every run failed") from RunError(next(iter(failures.values())))

        drafts = {run.folder for run in runs if is_drafted(run, on_change)} - failures.keys()
        measured, conflicts = measure(folder, design, failures, drafts)
        require(
            on_change == "keep" or not conflicts,
            f"{listed(conflicts)} changed while the runs in {folder} were made; make the stale "
            "ones again with `on_change='redo'`",
        )
        for cell in (cell for cell in measured if cell.episodes):
            _ = cell.scalars  # before their files are moved or removed
        if not out or would_lose(folder, last, runs, failures):
            return Results(design, measured, None, failures)
        with publishing(folder) as new:
            write_reports(new, design, measured, labels or {})
            for home in sorted(drafts):
                with locked(home):
                    take_over(home, home / DRAFT)
            design.write(folder)
        write_means(folder, measured)
        write_overview(folder, measured)
    return Results(design, measured, folder, failures)


def _seeds(seeds: int | Iterable[int], first: int) -> list[int]:
    if not isinstance(seeds, Iterable):
        start = whole("`first_seed`", first, 0)
        return list(range(start, start + whole("`seeds`", seeds, 1, MAX_RUNS)))
    numbers = sorted({whole("a seed", seed, 0) for seed in islice(seeds, MAX_RUNS + 1)})
    require(numbers and not first, "give a count of `seeds` from `first_seed`, or a list of seeds")
    return numbers


def _last_design(out: Path) -> Design | None:
    """That of the folder's results, if it has any."""
    runs = (x for depth in (1, 2, 3) for x in out.glob("*/" * depth + f"seed-*/{CONFIG}"))
    if not ((out / COMPARISON).exists() or any(runs)):
        require(
            not is_used(out), f"{out} is not empty and holds no comparison; choose another `out`"
        )
        return None
    last = Design.read(out)
    with suppress(InputError):  # a damaged run will be reported by its job
        return last if any(finished(out, last)) else None
    return last


def _planned(
    out: Path, cells: list[tuple[Cell, Settings]], seeds: list[int]
) -> tuple[list[Cell], list[PlannedRun]]:
    codes: dict[tuple[Any, ...], Code] = {}
    coded = []
    for cell, settings in cells:  # before any is built, since that may run the user's code
        code = settings.objects.get("agent"), *settings.option_functions.values()
        texts = [x for x in settings.options.values() if isinstance(x, str)]
        key = cell.agent, tuple(map(id, code)), settings.agent, cell.task, *texts
        if key not in codes:
            codes[key] = Code(settings)
            codes[key].require_current()
        coded.append((cell, settings, codes[key]))
    described, runs = [], []
    for _, own in groupby(coded, lambda x: x[0].task):
        of_task = plan_task(out, list(own), seeds)
        described += of_task[0]
        runs += of_task[1]
    return described, runs


def _complete(jobs: list[Job], workers: Workers, progress: bool | None) -> dict[Path, str]:
    """Returns the error and any traceback of each run that failed. Each is shown once."""
    failures, warned, places = {}, set(), set()
    with progress_bar(progress if jobs else False, len(jobs), "runs") as bar:
        for number, outcome in run_all(jobs, workers):
            job = jobs[number]
            bar.update()
            for warning in outcome.warnings:
                if (kind := warning.partition(":")[0]) not in warned:
                    warned.add(kind)
                    warnings.warn(warning, stacklevel=3)
            if outcome.error:
                trace = failures[job.folder] = outcome.trace or outcome.error
                place = trace.rpartition(outcome.error)[0]
                shown = f"\n{outcome.trace}".rstrip() * (place not in places)
                places.add(place)
                warnings.warn(f"{job.folder} failed: {outcome.error}{shown}", stacklevel=3)
    return failures
