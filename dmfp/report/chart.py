"""Draw means with their intervals, as learning curves or against a swept value."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dmfp_core.errors import require
from dmfp_core.numerics.arrays import Floats

from .curves import as_plain, finish, save_figure
from .looks import looks_of

_MOST_BANDS = 3
"""More filled bands would hide one another, so further lines get staggered error bars."""
_BARS = 6


class Line(NamedTuple):
    label: str
    x: Any
    """None: one value, which holds for every x."""
    mean: Floats
    low: Floats
    """NaN where there is no interval."""
    high: Floats


class Panel(NamedTuple):
    title: str
    x_label: str
    y_label: str
    lines: list[Line]


@dataclass(frozen=True)
class Chart:
    """Its texts come from `as_plain` or `as_markup`."""

    panels: list[Panel]
    is_sweep: bool
    looks: dict[str, dict[str, Any]]
    """By label."""

    def draw(self, ax: Any = None) -> Any:
        """In these axes, or in a new pyplot figure. Returns them."""
        if ax is None:
            from matplotlib import pyplot

            return self._in_figure(pyplot.figure(layout="constrained"))
        given = np.ravel(ax)
        require(all(hasattr(x, "plot") for x in given), f"ax takes axes; did you mean x={ax!r}?")
        chart = self._merged() if given.size == 1 else self
        count = len(chart.panels)
        require(given.size >= count, f"there are {count} tasks; give as many axes, or one for all")
        handles = chart._in_axes(given)
        given[0].legend(handles.values(), handles, frameon=False, fontsize=9)
        return ax

    def save(self, folder: Path, name: str) -> None:
        from matplotlib.figure import Figure

        figure = Figure(layout="constrained")
        self._in_figure(figure)
        save_figure(figure, folder / f"{name}.png", dpi=200 if len(self.panels) <= 4 else 110)
        save_figure(figure, folder / f"{name}.pdf", metadata={"CreationDate": None})

    def _in_figure(self, figure: Any) -> Any:
        count = len(self.panels)
        columns = count if count <= 3 else math.ceil(math.sqrt(count))
        rows = math.ceil(count / columns)
        axes = np.array([figure.add_subplot(rows, columns, i + 1) for i in range(count)])
        handles = self._in_axes(axes)
        texts = [_wrapped(label, 32) for label in handles]
        width = 0.7 + 0.07 * max(len(line) for text in texts for line in text.splitlines() or [""])
        panel = (4.8, 3.8) if count == 1 else (3.7, 3.1)
        height = max(rows * panel[1], 0.6 + 0.21 * sum(text.count("\n") + 1 for text in texts))
        figure.set_size_inches(columns * panel[0] + width, height)
        style = {"frameon": False, "fontsize": 9, "handlelength": 2.8}
        if count == 1:
            axes[0].legend(
                handles.values(), texts, loc="center left", bbox_to_anchor=(1, 0.5), **style
            )
            return axes[0]
        figure.legend(handles.values(), texts, loc="outside right center", **style)
        return axes

    def _in_axes(self, axes: Any) -> dict[str, Any]:
        """A label has one style in every panel. Returns a handle for each."""
        labels = dict.fromkeys(line.label for panel in self.panels for line in panel.lines)
        looks = self.looks
        handles: dict[str, Any] = {}
        for ax, panel in zip(axes, self.panels, strict=False):
            earlier = ax.dataLim.intervaly.copy()
            handles |= (_draw_sweep if self.is_sweep else _draw_curves)(ax, panel.lines, looks)
            _frame_means(ax, panel.lines, earlier, room=1 if self.is_sweep else 0.5)
            ax.set_title(_wrapped(panel.title, 44), fontsize=11 if len(self.panels) == 1 else 10)
            finish(ax, panel.x_label, panel.y_label)
        return {label: handles[label] for label in labels}

    def _merged(self) -> "Chart":
        if len(self.panels) == 1:
            return self
        y_labels = {panel.y_label for panel in self.panels}
        require(len(y_labels) == 1, "the tasks have different measures; choose one y, or more axes")
        titles = [panel.title.split(", ") for panel in self.panels]
        shared = [part for part in titles[0] if all(part in title for title in titles)]
        lines = [
            line._replace(label=", ".join([line.label, *(x for x in title if x not in shared)]))
            for panel, title in zip(self.panels, titles, strict=True)
            for line in panel.lines
        ]
        panel = self.panels[0]._replace(title=", ".join(shared), lines=lines)
        return replace(self, panels=[panel], looks=looks_of({line.label: "" for line in lines}))


def as_markup(text: str) -> str:
    """The user's own label, in which matplotlib's mathematics works if it can be read."""
    from matplotlib.mathtext import MathTextParser

    try:
        if "$" in (text := str(text)):
            MathTextParser("path").parse(text)
    except ValueError:
        return as_plain(text)
    return text


def _wrapped(text: str, width: int) -> str:
    return text if "$" in text else textwrap.fill(text, width)


def _draw_curves(ax: Any, lines: Sequence[Line], looks: dict[str, Any]) -> dict[str, Any]:
    handles, crowded = {}, len(lines) > _MOST_BANDS
    for i, (label, x, mean, low, high) in enumerate(lines):
        look, colour = looks[label], looks[label]["color"]
        at = ((np.arange(_BARS) + (i + 1) / (len(lines) + 1)) / _BARS * len(x)).astype(int)
        at = at[at < len(x)]
        marks = {"markevery": list(at), "markersize": 3.5} if crowded else {"marker": ""}
        marks = {"marker": look["marker"]} if len(x) == 1 else marks
        (handles[label],) = ax.plot(x, mean, label=label, linewidth=1.6, **look | marks)
        ax.fill_between(x, low, high, color=colour, alpha=0.06 if crowded else 0.18, linewidth=0)
        if crowded:
            _bars(ax, x[at], low[at], high[at], colour)
    ax.margins(x=0)
    return handles


def _draw_sweep(ax: Any, lines: Sequence[Line], looks: dict[str, Any]) -> dict[str, Any]:
    from matplotlib.transforms import ScaledTranslation

    values = list({repr(value): value for line in lines for value in line.x or ()}.values())
    numeric = all(type(value) in (int, float) and math.isfinite(value) for value in values)
    place = {repr(value): value if numeric else i for i, value in enumerate(values)}
    if numeric and _suits_log(sorted(values)):
        ax.set_xscale("log")
    means = np.concatenate([line.mean for line in lines])
    means = means[np.isfinite(means)]
    if means.size and 0 < 20 * means.min() <= means.max():
        ax.set_yscale("log")
    handles = {}
    for i, (label, x, mean, low, high) in enumerate(lines):
        look, colour = looks[label], looks[label]["color"]
        if x is None:
            handles[label] = ax.axhline(mean[0], label=label, **look | {"marker": ""})
            if np.isfinite(low[0]):
                ax.axhspan(low[0], high[0], color=colour, alpha=0.1, linewidth=0)
            continue
        at = np.array([place[repr(value)] for value in x], float)
        at, mean, low, high = (column[np.argsort(at)] for column in (at, mean, low, high))
        joined = {} if numeric else {"linestyle": ""}
        (handles[label],) = ax.plot(at, mean, label=label, markersize=4.5, **look | joined)
        # Each line steps aside by a few points on the page, so that equal x hide no bar.
        aside = (i - (len(lines) - 1) / 2) * min(3, 15 / len(lines)) / 72
        shift = ax.transData + ScaledTranslation(aside, 0, ax.figure.dpi_scale_trans)
        for artist in handles[label], _bars(ax, at, low, high, colour):
            artist.set_transform(shift)
    _tick_values(ax, values, list(place.values()), numeric)
    return handles


def _frame_means(ax: Any, lines: Sequence[Line], earlier: Floats, room: float) -> None:
    """Intervals may leave the panel, which reaches past the means by `room` times their span.

    `earlier` is the range of what the axes held before.
    """
    is_log = ax.get_yscale() == "log"
    values = np.concatenate([[line.mean, line.low, line.high] for line in lines], axis=1)
    values = np.log(np.where(values > 0, values, np.nan)) if is_log else values
    means, every = values[0, np.isfinite(values[0])], values[np.isfinite(values)]
    if means.size and (reach := room * np.ptp(means)):
        ends = np.clip([every.min(), every.max()], means.min() - reach, means.max() + reach)
        low, high = np.exp(ends) if is_log else ends
        ax.dataLim.intervaly = min(low, earlier[0]), max(high, earlier[1])
        ax.autoscale_view()


def _tick_values(ax: Any, values: list[Any], places: list[float], numeric: bool) -> None:
    """Numbers keep the usual ticks where their own would crowd."""
    on_page = np.sort(np.log(places) if ax.get_xscale() == "log" else places)
    if numeric and (np.diff(on_page) < np.ptp(on_page) / 10).any():
        return
    for digits in range(3, 18):
        texts = [f"{x:.{digits}g}" if type(x) is float else as_plain(str(x))[:24] for x in values]
        if len(set(texts)) == len(texts) or not numeric:
            break
    slant = {"rotation": 30, "ha": "right"} if sum(map(len, texts)) > 40 else {}
    ax.set_xticks(places, texts, **slant)
    ax.set_xticks([], minor=True)


def _bars(ax: Any, x: Floats, low: Floats, high: Floats, colour: str) -> Any:
    return ax.vlines(x, low, high, color=colour, linewidth=1.1)


def _suits_log(values: Sequence[float]) -> bool:
    """Whether they are positive, and more evenly spread by ratios than by differences."""
    if len(values) < 2 or values[0] <= 0:
        return False
    if len(values) == 2:
        return values[1] >= 100 * values[0]
    even, by_ratio = np.diff(values), np.diff(np.log(values))
    return bool(by_ratio.std() / by_ratio.mean() < even.std() / even.mean() - 0.1)
