"""Read the runs of a comparison, and reduce each cell to what tables and figures need.

The agents of a task are ranked by total regret, of one kind for all: by gaps unless every run
evaluated its policy. Where any run lacks it, or their objectives differ, they are ranked by the
mean return of the last tenth of their episodes.
"""

import logging
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dmfp_agents.registry import setting_of
from dmfp_core.errors import require
from dmfp_core.numerics.arrays import Floats
from dmfp_core.storage.configs import read_config
from dmfp_core.storage.folder import CONFIG, DRAFT
from dmfp_core.storage.recorder import Progress, progress_of
from dmfp_core.storage.records import GAPS, read_metric

from ..report.curves import POINTS, smoothed
from .design import Cell, Design
from .episode_files import read_many, read_scalars
from .fingerprint import in_words

log = logging.getLogger("dmfp")
MAX_ROWS = 50_000_000
"""The most episodes that are kept in memory. Beyond it, summaries and curves still work."""
_GLOBAL = ("dmfp", "source", "file")
"""The groups of a fingerprint whose names mean the same in every run."""


@dataclass
class Measured:
    """A cell's finished runs. Arrays have a row for each seed."""

    cell: Cell
    seeds: list[int]
    x: Floats
    """Where the curves are kept."""
    regret: Floats
    """Cumulative."""
    returns: Floats
    """Smoothed."""
    final_return: Floats
    seconds_per_episode: Floats
    episodes: list[Floats] | None
    """For each run, its steps, return and regret, [episodes, 3]."""
    mixed: bool
    regret_kind: str
    by_steps: bool
    """Whether `x` counts steps."""
    metric: str = "regret"
    setting: str = ""
    """Whether the agent is our tuned one or its authors', where it has both."""
    agent: str = ""
    """Its own name, where the cell has its label."""
    schedule: str = ""
    folders: list[Path] = field(default_factory=list)

    @property
    def tables(self) -> list[Floats]:
        require(
            self.episodes,
            f"these runs have over {MAX_ROWS:,} episodes; load the folder of one agent or one task",
        )
        return self.episodes or []

    @cached_property
    def scalars(self) -> pd.DataFrame:
        """seed, episode, steps so far, tag and value. It is read when it is first asked for."""
        return read_scalars(self.folders, self.seeds, [x[:, 0].cumsum() for x in self.tables])

    def curves(self, measure: str, by_steps: bool) -> tuple[Floats, Floats]:
        """Steps or episodes, as far as all runs go, and there each one's regret, return or tag."""
        if measure not in ("regret", "return"):
            rows = self.scalars[self.scalars["tag"] == measure].groupby("seed")
            x = "steps" if by_steps else "episode"
            runs = [(own[x].to_numpy(), own["value"].to_numpy()) for _, own in rows]
        elif by_steps == self.by_steps:
            return self.x, self.regret if measure == "regret" else self.returns
        else:
            runs = [(_axis(table, by_steps), _of(table, measure)) for table in self.tables]
        if not runs:
            return np.empty(0), np.empty((len(self.seeds), 0))
        first, last = max(at[0] for at, _ in runs), min(at[-1] for at, _ in runs)
        if first > last:  # a few points each, at steps that do not overlap
            ends = np.array([[at[-1], y[-1]] for at, y in runs])
            return ends[:, :1].mean(axis=0), ends[:, 1:]
        grid = np.unique(np.concatenate([at[(at >= first) & (at <= last)] for at, _ in runs]))
        grid = grid[np.unique(np.linspace(0, len(grid) - 1, min(len(grid), POINTS)).astype(int))]
        return grid, np.array([np.interp(grid, *run) for run in runs])

    def totals(self, metric: str) -> Floats:
        return self.regret[:, -1] if metric == "regret" else self.final_return


class _Run(NamedTuple):
    cell: int
    seed: int
    folder: Path
    progress: Progress
    config: dict[str, Any]


def measure(
    out: Path, design: Design, skipped: Container[Path] = (), drafts: Container[Path] = ()
) -> tuple[list[Measured], list[str]]:
    """The cells that have a finished run, and what differs between the fingerprints of runs.

    The runs in `drafts` are read from the drafts that are to replace them.
    """
    runs = list(finished(out, design, skipped, drafts))
    mixed, conflicts = _conflicts(runs, design)
    recorded = defaultdict(set)
    for run in runs:
        recorded[design.cells[run.cell].task].add(run.config.get("regret"))
    counts = [min(run.progress.episodes, design.episodes or 10**8) for run in runs]
    tables = read_many([run.folder for run in runs], counts)
    last = design.episodes or 1
    if design.steps:  # a budget of episodes may have ended every run before it
        last = min(design.steps, max((run.progress.steps for run in runs), default=1))
    x, small, found = np.unique(np.linspace(1, last, POINTS).round()), sum(counts) <= MAX_ROWS, []
    for number, group in groupby(runs, lambda run: run.cell):
        cell, own = design.cells[number], list(group)
        kind = "policy" if design.regret == "auto" and recorded[cell.task] == {"policy"} else "gaps"
        kind = str(own[0].config.get("regret")) if design.single else kind
        digests, kept = [], []
        for run, table in zip(own, tables, strict=False):
            if run.config.get("regret") != kind:
                table[:, 2] = read_metric(run.folder, len(table), GAPS)
            *digest, used = _digest(table, bool(design.steps), x)
            digests.append((*digest, run.progress.seconds / max(run.progress.timed_episodes, 1)))
            kept += [table[:used]] * small
        columns: Any = map(np.array, zip(*digests, strict=True))
        seeds = [run.seed for run in own]
        rest = kept or None, number in mixed, kind, bool(design.steps)
        found.append(Measured(cell, seeds, x, *columns, *rest))  # type: ignore[call-arg]
        found[-1].setting, found[-1].agent = _setting(own[0].config), own[0].config["agent"]
        found[-1].schedule = max(run.config.get("schedule", "") for run in own)
        found[-1].folders = [run.folder for run in own]
    for task, cells in groupby(found, lambda measured: measured.cell.task):
        _choose_metric(list(cells), recorded[task])
    return found, conflicts


def _setting(config: dict[str, Any]) -> str:
    """A paper's constants meant something else in an earlier release."""
    setting, release = setting_of(config["agent"], config["options"]), config["begun_by"]
    return setting + f" constants of {release}" * bool(release and setting not in ("", "tuned"))


def finished(
    out: Path, design: Design, skipped: Container[Path] = (), drafts: Container[Path] = ()
) -> Iterator[_Run]:
    for number, cell in enumerate(design.cells):
        for seed in design.seeds:
            if (folder := out / design.run_folder(cell, seed)) not in skipped:
                progress = progress_of(folder := folder / DRAFT if folder in drafts else folder)
                if progress.reached(design.episodes, design.steps):
                    yield _Run(number, seed, folder, progress, read_config(folder / CONFIG))


def _conflicts(runs: list[_Run], design: Design) -> tuple[set[int], list[str]]:
    """The cells with runs that differ from others in what they should share; and what that is."""
    values: dict[tuple[Any, ...], dict[Any, set[int]]] = defaultdict(lambda: defaultdict(set))
    mixed = set()
    for run in runs:
        cell, fingerprint = design.cells[run.cell], run.config["fingerprint"]
        task = cell.task, {"": None, "seed": run.seed, "run": run.folder}[cell.drawn]
        scopes = {"environment": cell.task, "task": task, **dict.fromkeys(_GLOBAL)}
        values["old", "", None][not fingerprint].add(run.cell)
        values["old", "method", run.cell][not run.config.get("newer_method")].add(run.cell)
        if run.config["changes"] or cell.mixed:
            mixed.add(run.cell)
        for group, parts in fingerprint.items():
            for name, value in parts.items():
                values[group, name, scopes.get(group, run.cell)][value].add(run.cell)
    conflicts = []
    for (group, name, _), cells in values.items():
        if len(cells) > 1:
            mixed.update(*cells.values())
            conflicts += [in_words(group, name)] * (group != "old")
    return mixed, conflicts


def _digest(table: Floats, by_steps: bool, x: Floats) -> tuple[Floats, Floats, float, int]:
    """Regret and return at the points `x`, the final return, and the episodes within the budget."""
    at = _axis(table, by_steps)
    n = min(int(np.searchsorted(at, x[-1])) + 1, len(at))
    returns = table[:n, 1]
    regret, smooth = (np.interp(x, at[:n], _of(table[:n], y)) for y in ("regret", "return"))
    return regret, smooth, float(returns[-max(n // 10, 1) :].mean()), n


def _axis(table: Floats, by_steps: bool) -> Floats:
    return np.cumsum(table[:, 0] if by_steps else np.ones(len(table)))


def _of(table: Floats, measure: str) -> Floats:
    """By episode, the cumulative regret or the smoothed return."""
    if measure == "regret":
        return np.cumsum(table[:, 2])
    return smoothed(table[:, 1], max(len(table) // 20, 1))


def _choose_metric(cells: list[Measured], recorded: set[str | None]) -> None:
    objectives = {str(measured.cell.objective) for measured in cells}
    known = all(np.isfinite(measured.totals("regret")).all() for measured in cells)
    if known and len(objectives) > 1:
        log.info("The agents' regrets have different discounts, so they are ranked by return.")
    elif not known and len(recorded - {None}) > 1:
        log.info("Some saved runs have another kind of regret, so returns are compared.")
    for measured in cells:
        measured.metric = "regret" if known and len(objectives) == 1 else "return"
