"""One run's curves. All figures use the Okabe-Ito colours, with dashes for print in grey."""

from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from dmfp_core.numerics.arrays import Floats
from dmfp_core.run.history import History
from dmfp_core.storage.replacing import replacing

COLOURS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1)))
POINTS = 500


def styles() -> Any:
    return ({"color": c, "linestyle": d} for c, d in zip(cycle(COLOURS), cycle(DASHES)))


def as_plain(text: str) -> str:
    """So that matplotlib reads no mathematics in it."""
    return text.replace("$", r"\$")


def smoothed(values: Floats, window: int) -> Floats:
    """The mean of the last `window` entries, at each entry."""
    total, index = np.append(0, np.cumsum(values)), np.arange(1, len(values) + 1)
    return np.asarray((total[index] - total[(index - window).clip(0)]) / index.clip(max=window))


def plot_run(history: History, title: str, path: Path) -> None:
    """Regret by episode and in total where it is known, and the return."""
    from matplotlib.figure import Figure

    episode = np.arange(1, len(history.returns) + 1)
    panels = {
        "Cumulative regret": np.cumsum(history.regret),
        "Regret": history.regret,
        "Return": history.returns,
    }
    total = "Cumulative regret"
    if np.isnan(history.regret).any():
        del panels[total]
    panels = {name: y for name, y in panels.items() if np.isfinite(y).any()}
    figure = Figure(figsize=(0.5 + 3.6 * len(panels), 3.2), layout="constrained")
    figure.suptitle(as_plain(title), wrap=True)
    for axes, (name, values) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        x, y = episode[np.isfinite(values)], values[np.isfinite(values)]
        shown = np.unique(np.linspace(0, len(x) - 1, 4 * POINTS).astype(int))
        if name != total:
            axes.plot(x[shown], y[shown], color=COLOURS[1], alpha=0.25, linewidth=0.6)
            y = smoothed(y, max(len(y) // 50, 1))
        axes.plot(x[shown], y[shown], color=COLOURS[1])
        finish(axes, "Episode", name)
    save_figure(figure, path, dpi=130)


def save_figure(figure: Any, path: Path, **options: Any) -> None:
    """A viewer may hold the last one open."""
    with replacing(path, or_beside=True) as file:
        figure.savefig(file, format=path.suffix[1:], **options)


def finish(axes: Any, x_label: str, y_label: str) -> None:
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def colour_range(values: np.ndarray) -> dict[str, float]:
    """`vmin` and `vmax`, which stay apart where the values differ only by rounding."""
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    margin = (0.1 * abs(high) or 1.0) if high - low <= 1e-6 * abs(high) else 0.0
    return {"vmin": low - margin, "vmax": high + margin}
