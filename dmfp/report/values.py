"""The figure of a logged policy's value against a recommended one's."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from .curves import COLOURS, finish, save_figure


def plot_values(summary: pd.DataFrame, path: Path) -> None:
    """`summary` has the rows logged, recommended and gain."""
    figure = Figure(figsize=(8, 2.6), layout="constrained")
    figure.suptitle(f"Posterior means with {100 * summary['level'].iloc[0]:g}% intervals")
    both, gain = figure.subplots(1, 2, width_ratios=(3, 2))
    for axes, colour, (_, row) in zip(
        (both, both, gain), COLOURS, summary.iterrows(), strict=False
    ):
        name, mean, reach = row["value"], row["mean"], row["high"] - row["mean"]
        axes.errorbar(mean, name, xerr=reach, fmt="o", color=colour, capsize=5, linewidth=2)
        axes.annotate(
            f"{mean:,.{max(4, len(f'{abs(mean):.0f}'))}g}",
            (mean, name),
            (0, 9),
            textcoords="offset points",
            ha="center",
        )
    both.set_ylim(1.6, -0.6)
    gain.set_yticks([])
    gain.axvline(0, color="grey", linewidth=1)
    finish(both, "Expected return", "")
    finish(gain, "Recommended less logged", "")
    save_figure(figure, path, dpi=130)
