"""Write a comparison's tables, figures and TensorBoard summaries beside its runs."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from dmfp_core.run.evaluation import EVALUATED
from dmfp_core.storage.outputs import publishing
from dmfp_core.storage.records import GAPS

from ..report.tables import write_frame
from ..report.tensorboard import OVERVIEW, write_curves, write_mean
from .charts import budget_axis, chart, varying_names
from .design import Design
from .measuring import Measured
from .names import safe_name
from .results import Results
from .statistics import mean_over_seeds

log = logging.getLogger("dmfp")
MAX_PANELS, MAX_LINES = 24, 24
"""A figure with more is not written, since nobody could read it."""
FAILURES, _OF_FAILURES = "failures.txt", ".written-failures.json"


def write_reports(
    folder: Path, design: Design, cells: list[Measured], labels: Mapping[str, str]
) -> None:
    """Several environments get tables and figures of their own as well."""
    _write_report(folder, design, cells, labels)
    envs = {cell.env: cell.task.partition("/")[0] for cell in design.cells}
    for env, home in envs.items() if len(envs) > 1 else ():
        part = replace(design, cells=[x for x in design.cells if x.env == env], references=None)
        _write_report(folder / home, part, [x for x in cells if x.cell.env == env], labels)


def write_failures(folder: Path, failures: Mapping[Path, str]) -> None:
    """Those of this call alone, so that the file goes once all is well."""
    if failures or (folder / _OF_FAILURES).exists():
        with publishing(folder, folder / _OF_FAILURES) as new:
            texts = [f"{run}\n{trace.rstrip()}\n" for run, trace in sorted(failures.items())]
            if texts:
                (new / FAILURES).write_text("\n".join(texts), "utf-8", "backslashreplace")


def write_means(folder: Path, cells: list[Measured]) -> None:
    for measured in cells:
        cell, by_regret = measured.cell, measured.metric == "regret"
        values = measured.regret if by_regret else measured.returns
        band = mean_over_seeds(values, nonnegative=by_regret)
        hparams = {"agent": cell.agent, "env": cell.env, **cell.swept}
        write_mean(folder / cell.folder / "mean", measured.x, band, measured.metric, hparams)


def write_overview(folder: Path, cells: list[Measured]) -> None:
    """One TensorBoard run for each agent, with a chart for each measure and task.

    Its tags come first in the alphabet, as TensorBoard opens the first.
    """
    curves: dict[str, dict[str, Any]] = defaultdict(dict)
    for measured in cells:
        task, tags = measured.cell.task, {"return": "return"}
        if measured.metric == "regret":
            tags["regret"] = "cumulative_regret"
        if measured.episodes:
            tags |= {tag: tag for tag in measured.scalars["tag"].unique() if tag != GAPS}
        for measure, tag in tags.items():
            x, values = measured.curves(measure, measured.by_steps)
            group = "comparison" if measure in (measured.metric, EVALUATED) else "details"
            name = f"{group}/{tag}" + f"/{task}" * (task != ".")
            curves[Path(measured.cell.folder).name][name] = x, values.mean(axis=0)
    write_curves(folder / OVERVIEW, curves)


def _write_report(
    folder: Path, design: Design, cells: list[Measured], labels: Mapping[str, str]
) -> None:
    if not cells:
        return
    folder.mkdir(exist_ok=True)
    results = Results(design, cells, folder)
    last = ["regret", "return", "mixed", "setting"]  # as the manual lists them
    summary = results.summary
    last += ["schedule"] * (summary.columns[-1] == "schedule")
    write_frame(folder / "summary.csv", summary.drop(columns=last).join(summary[last]))
    if results.scores is not None:
        write_frame(folder / "scores.csv", results.scores)
    metric = "regret" if any(x.metric == "regret" for x in cells) else "return"
    for x in (budget_axis(design), *varying_names(design)):
        name = metric if x == budget_axis(design) else f"{metric}-by-{safe_name(x)}"
        figure = chart(design, cells, x, None, labels)
        if (
            len(figure.panels) <= MAX_PANELS
            and max(len(p.lines) for p in figure.panels) <= MAX_LINES
        ):
            figure.save(folder, name)
        else:
            log.info(f"{name}.png would have over {MAX_LINES} panels or lines, and is left out.")
