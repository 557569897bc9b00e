"""Check a comparison before it starts, and see what its folder holds of each run."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from dmfp_agents.registry import options_class
from dmfp_core.errors import InputError, require
from dmfp_core.storage.configs import read_config
from dmfp_core.storage.folder import CONFIG, DRAFT, is_used
from dmfp_core.storage.recorder import Progress, has_episodes, progress_of

from .design import Cell
from .fingerprint import DRAWN, Code, Fingerprint, changes, task_of
from .runs import evaluating, new_loop
from .settings import BUDGET, Settings

log = logging.getLogger("dmfp")


@dataclass
class Saved:
    """A run with episodes, as it compares with the one that is asked for."""

    folder: Path
    settings: Settings
    batch: int
    progress: Progress
    finished: bool
    unchecked: bool
    """It has no fingerprint."""
    other_settings: list[str]
    changes: list[str]
    earlier_changes: list[str] = field(default_factory=list)
    """Those after which it has gone on."""
    resumes: bool = True

    @property
    def stale(self) -> bool:
        return bool(self.other_settings or self.changes or self.earlier_changes)


class PlannedRun(NamedTuple):
    folder: Path
    settings: Settings
    """As it would start."""
    expected: Fingerprint
    saved: Saved | None
    draft: Saved | None
    """What an earlier call has made to replace it."""


class _Trial(NamedTuple):
    """What building a cell's loop has shown."""

    task: Fingerprint
    limit: int
    objective: Any
    kind: str | None


def plan_task(
    out: Path, cells: Sequence[tuple[Cell, Settings, Code]], seeds: Sequence[int]
) -> tuple[list[Cell], list[PlannedRun]]:
    """For the cells of one task, which get one kind of regret. Nothing is written."""
    files = (out / cells[0][0].task).glob(f"*/seed-*/{CONFIG}")
    saved = {file.parent: Settings.read(file.parent) for file in files}
    if old := next((run for run in saved.values() if run.assumed_limit), None):
        log.info("This comparison was begun under other defaults, which its agents keep.")
    firsts = []
    for cell, x, _ in cells:
        home = out / cell.folder
        begun = next((run.options for path, run in saved.items() if path.parent == home), {})
        x = _with_first_budget(_as_begun(x, old, begun) if old else x, begun, cell.agent)
        firsts.append(replace(x, seed=seeds[0]).completed())
    trials = list(map(_tried, firsts))
    require(
        len({trial.limit for trial in trials}) == 1,
        "the agents have different horizons; give one `horizon` to all, or sweep "
        "max_episode_steps in `env_grid`",
    )
    drawn = _how_drawn(firsts[0], trials[0])
    kind: Any = "gaps" if any(trial.kind == "gaps" for trial in trials) else "auto"

    described, runs, tasks = [], [], {seeds[0]: trials[0].task}
    for (cell, _, code), first, trial in zip(cells, firsts, trials, strict=True):
        checked = {x: first.options.get(x, cell.options[x]) for x in cell.options}  # 1 becomes 1.0
        described.append(replace(cell, options=checked, objective=trial.objective, drawn=drawn))
        fixed = {k: x for k, x in trial.task["task"].items() if not (drawn and k in DRAWN)}
        expected = code.settled() | {"task": fixed}
        for seed in seeds:
            folder = out / cell.folder / f"seed-{seed}"
            settings, now = replace(first, seed=seed, regret=kind), expected
            require(
                folder in saved or not is_used(folder),
                f"{folder} is not a run folder: it has no {CONFIG}",
            )
            if drawn == "seed" and folder.exists():
                tasks[seed] = tasks.get(seed) or _tried(settings).task
                now = now | tasks[seed]
            found = (_saved(home, settings, now) for home in (folder, folder / DRAFT))
            runs.append(PlannedRun(folder, settings, expected, *found))
    return described, runs


def _saved(folder: Path, settings: Settings, now: Fingerprint) -> Saved | None:
    if not (folder / CONFIG).exists():
        return None
    try:
        progress = progress_of(folder)
        if not (progress.episodes or has_episodes(folder)):
            return None  # it failed or was stopped at once, so there is nothing to mix
    except InputError:  # the run itself will report its damage
        progress = Progress()
    config = read_config(folder / CONFIG)
    saved, then = Settings.of(config, folder), config["fingerprint"]
    return Saved(
        *(folder, saved, config["batch"], progress),
        finished=progress.reached(settings.episodes, settings.steps),
        unchecked=not then,
        other_settings=settings.differences(saved),
        changes=changes(then, now),
        earlier_changes=[what for change in config["changes"] for what in change["what"]],
    )


def _tried(settings: Settings) -> _Trial:
    """What cannot work is refused here, before anything runs."""
    with (
        warnings.catch_warnings(action="ignore"),
        new_loop(settings, videos=False) as loop,
        evaluating(settings, loop),
    ):
        meter = loop.meter
        objective = list(meter.objective) if meter else None
        return _Trial(task_of(loop), loop.limit, objective, meter.kind if meter else None)


def _how_drawn(settings: Settings, trial: _Trial) -> str:
    if _tried(settings).task == trial.task:
        return "seed" if settings.task_seed else ""
    warnings.warn(
        f"{settings.env} has another table each time it is made, so agents meet different tasks; "
        "draw it from an argument, and name that in `task_seed`",
        stacklevel=1,
    )
    return "run"


def _with_first_budget(settings: Settings, begun: dict[str, Any], label: str) -> Settings:
    """A paper's constants may depend on the budget. A comparison that is extended keeps them."""
    totals = {x: begun[f"total_{x}"] for x in BUDGET if begun.get(f"total_{x}")}
    if (
        any(settings.options.get(f"total_{x}") for x in BUDGET)
        or "constants" not in settings.options
    ):
        return settings
    for name, total in totals.items():
        if total != getattr(settings, name):
            log.info(f"{label} keeps the constants for the {total:,} {name} that it began with.")
        settings = replace(settings, options=settings.options | {f"total_{name}": total})
    return settings


def _as_begun(settings: Settings, old: Settings, begun: dict[str, Any]) -> Settings:
    """Further runs must have the same limit and the same kind of regret as the saved ones."""
    planner = hasattr(options_class(settings.agent_source), "fixed_policy")
    options = ({"fixed_policy": True} if planner else {}) | begun | settings.options
    return replace(settings, options=options, assumed_limit=old.assumed_limit)
