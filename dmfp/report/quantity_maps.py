"""Pictures of what an agent believes about observations that are quantities."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dmfp_core.numerics.arrays import Floats, Ints

from .curves import COLOURS, as_plain, colour_range, save_figure

_BINS = 40


def plot_quantities(
    places: Floats, names: list[str], shown: tuple[Floats, Floats, Ints], title: str, path: Path
) -> None:
    """`places` are two dimensions of the observations acted on, and `shown` has the value, the
    doubt and the best action of each. A cell shows the mean, or the commonest action, of those
    that fall in it, so the other dimensions are as they were met."""
    (value, doubt, action), edges = shown, [_edges(x) for x in places.T]

    def total(weights: np.ndarray | None = None) -> Floats:
        return np.histogram2d(places[:, 0], places[:, 1], edges, weights=weights)[0].T

    visits, n = np.ma.masked_equal(total(), 0), int(action.max()) + 1
    commonest = np.argmax([total(action == a) for a in range(n)], axis=0)
    colours = ListedColormap(COLOURS[:n]) if n < len(COLOURS) else "viridis"
    maps: dict[str, tuple[Any, dict[str, Any]]] = {
        "Value of the best action": (
            total(value) / visits,
            {"cmap": "viridis", **colour_range(value)},
        ),
        "Doubt about it, where 1 is the most": (
            total(doubt) / visits,
            {"cmap": "magma", "vmin": 0, "vmax": 1},
        ),
        "Visits": (visits, {"cmap": "YlGn", "norm": LogNorm(0.5, max(visits.max(), 10))}),
        "Policy: the best action": (
            np.ma.array(commonest, mask=visits.mask),
            {"cmap": colours, "vmin": -0.5, "vmax": n - 0.5},
        ),
    }
    figure = Figure(figsize=(10, 8), layout="constrained")
    figure.suptitle(as_plain(f"{title}\nwhite: never acted in"), wrap=True)
    for axes, (name, (image, look)) in zip(
        figure.subplots(2, 2).ravel(), maps.items(), strict=True
    ):
        bar = figure.colorbar(axes.pcolormesh(*edges, image, **look), ax=axes, aspect=12, pad=0.02)
        axes.set(xlabel=as_plain(names[0]), ylabel=as_plain(names[1]))
        axes.set_title(name, fontsize=10)
        if not np.ptp(places[:, 1]):
            axes.set_yticks([])
    bar.set_ticks(MaxNLocator(integer=True, min_n_ticks=1))
    save_figure(figure, path, dpi=110)


def _edges(values: Floats) -> Floats:
    """A few whole numbers get a cell each."""
    low, high = values.min(), values.max()
    if low == high or (high - low < 2 * _BINS and not (values % 1).any()):
        return np.linspace(low - 0.5, high + 0.5, round(high - low) + 2)
    return np.linspace(low, high, int(np.clip(np.sqrt(values.size) / 2.5, 8, _BINS)) + 1)
