"""Choose the panels, lines and labels of a comparison's figures."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dmfp_core.errors import InputError, require, unknown
from dmfp_core.numerics.arrays import Floats
from dmfp_core.run.evaluation import EVALUATED

from ..report.chart import Chart, Line, Panel, as_markup
from ..report.curves import as_plain
from ..report.looks import looks_of
from .design import Design
from .frames import episode_rows, in_frame, swept_names
from .measuring import Measured
from .statistics import mean_over_seeds

Measure = str | Callable[[pd.DataFrame], float | None]
_CURVES = ("episode", "step", "steps")
_MEASURES = ("regret", "return")


def chart(
    design: Design,
    cells: Sequence[Measured],
    x: str | None,
    y: Measure | None,
    labels: Mapping[str, str],
) -> Chart:
    is_tag = isinstance(y, str) and y not in _MEASURES
    x = x or next(iter(varying_names(design) * (not is_tag)), budget_axis(design))
    if x not in (*swept_names(design), *_CURVES):
        raise unknown("x", x, [*swept_names(design), "episode", "steps"])
    if is_tag and y not in (tags := {tag for own in cells for tag in own.scalars["tag"].unique()}):
        require(y != EVALUATED, f"these runs have no {y}; record it with `eval_every`")
        raise unknown("y", y, (*_MEASURES, *tags))
    require(x not in _CURVES or not callable(y), "a function as y needs a swept name as x")

    def shown(name: str, default: str | None = None) -> str:
        return as_markup(labels[name]) if name in labels else as_plain(default or name)

    def caption(first: str, values: Mapping[str, Any]) -> str:
        rest = (f"{shown(k)} = {as_plain(_text(v))}" for k, v in values.items() if k != x)
        return ", ".join([shown(first), *rest])

    groups: dict[tuple[str, ...], dict[tuple[str, str], list[Measured]]] = {}
    sweeping = {cell.agent for cell in design.cells if x in cell.swept}
    agents = {}
    for measured in cells:
        cell = measured.cell
        task = caption(cell.env, cell.env_values), cell.env, _others(cell.env_values, x)
        key = repr((cell.agent, x in cell.swept)) + _others(cell.options, x)
        label = caption(cell.agent, cell.options)
        said = not measured.setting or measured.setting in re.split(r"\W+", label)
        if not (said or cell.agent in labels or (x == "constants" and x in cell.options)):
            label += f" ({measured.setting})"
        if x not in cell.swept and cell.agent in sweeping:
            label += " (not swept)"
        agents[label] = measured.agent
        if not is_tag or (measured.scalars["tag"] == y).any():
            groups.setdefault(task, defaultdict(list))[label, key].append(measured)
    panels = []
    for (title, *_), lines in groups.items():
        metrics = {measured.metric for own in lines.values() for measured in own}
        measure = y or ("regret" if metrics == {"regret"} else "return")
        if x in _CURVES:
            drawn = [_curve(label, own[0], x, str(measure)) for (label, _), own in lines.items()]
            x_label = shown(x, "Episode" if x == "episode" else "Step")
        else:
            drawn = [_against(label, own, x, measure) for (label, _), own in lines.items()]
            x_label = shown(x)
        if not any(np.isfinite(line.mean).any() for line in drawn) and measure == "regret":
            raise InputError("these runs have no regret; plot their return")
        name = measure if isinstance(measure, str) else getattr(measure, "__name__", "y")
        panels.append(Panel(title, x_label, shown(name, _y_label(name, x, lines)), drawn))
    return Chart(panels, x not in _CURVES, looks_of(agents))


def budget_axis(design: Design) -> str:
    return "steps" if design.steps else "episode"


def varying_names(design: Design) -> list[str]:
    def count(name: str) -> int:
        return len({repr(cell.swept[name]) for cell in design.cells if name in cell.swept})

    return [name for name in swept_names(design) if count(name) > 1]


def _curve(label: str, measured: Measured, x: str, measure: str) -> Line:
    at, values = measured.curves(measure, by_steps=x != "episode")
    return Line(label, at, *mean_over_seeds(values, nonnegative=measure == "regret"))


def _against(label: str, cells: Sequence[Measured], x: str, measure: Measure) -> Line:
    """An agent that does not sweep `x` gets a level line."""
    samples = (_by_seed(measured, measure) for measured in cells)
    means = np.array([mean_over_seeds(own, nonnegative=measure == "regret") for own in samples])
    at = [in_frame(measured.cell.swept[x]) for measured in cells if x in measured.cell.swept]
    return Line(label, at or None, *means.T)


def _by_seed(measured: Measured, measure: Measure) -> Floats:
    if isinstance(measure, str):
        if measure in _MEASURES:
            return measured.totals(measure)
        rows = measured.scalars[measured.scalars["tag"] == measure]
        return rows.groupby("seed")["value"].last().to_numpy()
    values: list[Any] = [measure(episode_rows([table])) for table in measured.tables]
    require(all(np.ndim(x) == 0 for x in values), "the function y must give one number for a run")
    return np.array(values, float)


def _y_label(name: str, x: str, lines: Mapping[Any, Sequence[Measured]]) -> str:
    if name == "regret":
        drawn = next(iter(lines.values()))[0].cell.drawn
        return (
            "Bayesian regret" if drawn else "Cumulative regret" if x in _CURVES else "Total regret"
        )
    if name == "return":
        return "Return" if x in _CURVES else "Return in the last tenth"
    return name if "/" in name else name.replace("_", " ").capitalize()


def _others(values: Mapping[str, Any], x: str) -> str:
    """Captions round, so this tells lines apart."""
    return repr({name: value for name, value in values.items() if name != x})


def _text(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else " ".join(str(value).split())[:40]
