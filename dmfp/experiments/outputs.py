"""Write a comparison's tables, figures and TensorBoard summaries beside its runs."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dmfp_core.errors import InputError
from dmfp_core.storage.replacing import remove_output

from ..report.tables import write_frame
from ..report.tensorboard import write_mean
from .charts import chart, varying_names
from .design import COMPARISON, RELEASED_COLUMNS, Design
from .frames import key_columns
from .measuring import Measured
from .names import safe_name
from .results import Results
from .statistics import mean_over_seeds

log = logging.getLogger("dmfp")
MAX_PANELS, MAX_LINES = 24, 24
"""A figure with more is not written, since nobody could read it."""


def write_outputs(
    folder: Path, design: Design, cells: list[Measured], labels: Mapping[str, str]
) -> None:
    """Several environments get tables and figures of their own as well."""
    _write_report(folder, design, cells, labels)
    for env, home in _env_folders(design).items():
        part = replace(design, cells=[x for x in design.cells if x.env == env], references=None)
        _write_report(folder / home, part, [x for x in cells if x.cell.env == env], labels)
    for measured in cells:
        cell, by_regret = measured.cell, measured.metric == "regret"
        band = mean_over_seeds(measured.regret if by_regret else measured.returns)
        hparams = {"agent": cell.agent, "env": cell.env, **cell.swept}
        title = "Cumulative regret" if by_regret else "Return"
        write_mean(folder / cell.folder / "mean", measured.x, band, title, hparams)


def begin_outputs(folder: Path, design: Design) -> None:
    """Make this the folder's comparison, and remove the tables and figures of the last."""
    last = design
    with suppress(InputError):
        last = Design.read(folder) if (folder / COMPARISON).exists() else design
    views = ("episode", *varying_names(last))
    stems = [_figure_name(metric, x) for metric in ("regret", "return") for x in views]
    names = ["summary.csv", "scores.csv", *(x + kind for x in stems for kind in (".png", ".pdf"))]
    for home in {".", *map(safe_name, _env_folders(last).values())}:
        for name in names:
            remove_output(folder / home / name)
    design.write(folder)


def _env_folders(design: Design) -> dict[str, str]:
    envs = {cell.env: cell.task.partition("/")[0] for cell in design.cells}
    return envs if len(envs) > 1 else {}


def _figure_name(metric: str, x: str) -> str:
    return metric if x == "episode" else f"{metric}-by-{safe_name(x)}"


def _write_report(
    folder: Path, design: Design, cells: list[Measured], labels: Mapping[str, str]
) -> None:
    if not cells:
        return
    results = Results(design, cells, folder)
    summary = results.summary[
        [*key_columns(design), *RELEASED_COLUMNS, "regret", "return", "mixed", "setting"]
    ]
    write_frame(folder / "summary.csv", summary)
    if results.scores is not None:
        write_frame(folder / "scores.csv", results.scores)
    metric = "regret" if any(x.metric == "regret" for x in cells) else "return"
    for x in ("episode", *varying_names(design)):
        name = _figure_name(metric, x)
        figure = chart(design, cells, x, None, labels)
        if (
            len(figure.panels) <= MAX_PANELS
            and max(len(p.lines) for p in figure.panels) <= MAX_LINES
        ):
            figure.save(folder, name)
        else:
            log.info(f"{name}.png would have over {MAX_LINES} panels or lines, and is left out.")
