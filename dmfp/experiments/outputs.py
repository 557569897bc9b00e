"""Write a comparison's tables, figures and TensorBoard summaries beside its runs."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ..report.tables import write_frame
from ..report.tensorboard import write_mean
from .charts import chart, varying_names
from .design import Design
from .measuring import Measured
from .names import safe_name
from .results import Results
from .statistics import mean_over_seeds

log = logging.getLogger("dmfp")
MAX_PANELS, MAX_LINES = 24, 24
"""A figure with more is not written, since nobody could read it."""


def write_reports(
    folder: Path, design: Design, cells: list[Measured], labels: Mapping[str, str]
) -> None:
    """Several environments get tables and figures of their own as well."""
    _write_report(folder, design, cells, labels)
    envs = {cell.env: cell.task.partition("/")[0] for cell in design.cells}
    for env, home in envs.items() if len(envs) > 1 else ():
        part = replace(design, cells=[x for x in design.cells if x.env == env], references=None)
        _write_report(folder / home, part, [x for x in cells if x.cell.env == env], labels)


def write_means(folder: Path, cells: list[Measured]) -> None:
    for measured in cells:
        cell, by_regret = measured.cell, measured.metric == "regret"
        values = measured.regret if by_regret else measured.returns
        band = mean_over_seeds(values, nonnegative=by_regret)
        hparams = {"agent": cell.agent, "env": cell.env, **cell.swept}
        write_mean(folder / cell.folder / "mean", measured.x, band, measured.metric, hparams)


def _write_report(
    folder: Path, design: Design, cells: list[Measured], labels: Mapping[str, str]
) -> None:
    if not cells:
        return
    folder.mkdir(exist_ok=True)
    results = Results(design, cells, folder)
    last = ["regret", "return", "mixed", "setting"]  # as the manual lists them
    summary = results.summary
    write_frame(folder / "summary.csv", summary.drop(columns=last).join(summary[last]))
    if results.scores is not None:
        write_frame(folder / "scores.csv", results.scores)
    metric = "regret" if any(x.metric == "regret" for x in cells) else "return"
    for x in ("episode", *varying_names(design)):
        name = metric if x == "episode" else f"{metric}-by-{safe_name(x)}"
        figure = chart(design, cells, x, None, labels)
        if (
            len(figure.panels) <= MAX_PANELS
            and max(len(p.lines) for p in figure.panels) <= MAX_LINES
        ):
            figure.save(folder, name)
        else:
            log.info(f"{name}.png would have over {MAX_LINES} panels or lines, and is left out.")
