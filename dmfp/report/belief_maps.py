"""Pictures of a posterior over Q*: intervals for any task, and maps for a grid."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from dmfp_core.mdp.known import Mdp
from dmfp_core.numerics.arrays import Floats, Ints
from dmfp_core.run.env_table import read_table
from dmfp_core.run.wrappers import observation_codes

from .curves import COLOURS, as_plain, colour_range, finish, save_figure
from .places import symbols_of

_MOST_POINTS = 2000
_MOST_LABELS = 2500
_MOST_NAMED_ACTIONS = 18
_LONGEST_NAME = 32


@dataclass(frozen=True)
class Snapshot:
    """One stage of a posterior, as arrays [S, A]. A masked action's mean is -inf."""

    method: str
    level: float
    names: list[str]
    visits: Ints
    mean: Floats
    std: Floats
    low: Floats
    high: Floats
    probability_best: Floats
    truth: Floats | None


class Grid(NamedTuple):
    symbols: Any
    """[rows, columns]."""
    cells: Ints
    """[S, 2]: the row and column of each state."""
    moves: Floats
    """[S, A, 2]: where each action heads."""


def grid_of(env: gym.Env[Any, Any], codes: list[int]) -> Grid | None:
    """The geometry of our grids and of Gymnasium's, if the agent saw their states unchanged."""
    if (symbols := symbols_of(env.unwrapped)) is None:
        return None
    cells, mdp = np.argwhere(symbols != "#"), read_table(env)
    states = list(range(len(cells)))
    if mdp is None or codes != states or observation_codes(env, len(cells)) not in (None, states):
        return None
    return Grid(symbols, cells, _moves(mdp, cells))


def _moves(mdp: Mdp, cells: Ints) -> Floats:
    """Expected steps. Four actions are compass points, which a wall or a slip must not bend."""
    state, action = np.divmod(mdp.pair % (mdp.n_states * mdp.n_actions), mdp.n_actions)
    step = cells[mdp.successor] - cells[state]
    local = (np.abs(step).max(axis=1) <= 1) * mdp.probability
    moves = np.zeros((mdp.n_states, mdp.n_actions, 2))
    np.add.at(moves, (state, action), step * local[:, None])
    if mdp.n_actions == 4:
        typical = moves.sum(axis=0)
        moves[:] = typical * (np.abs(typical) == np.abs(typical).max(axis=1, keepdims=True))
    return np.asarray(moves / np.maximum(np.linalg.norm(moves, axis=2, keepdims=True), 1e-9))


def plot_q(snapshot: Snapshot, states: int, title: str, path: Path) -> Figure:
    """The most visited states one by one; and every tried pair against the truth, if known."""
    visits = snapshot.visits.sum(axis=1)
    shown = np.argsort(-visits, kind="stable")[: max(min(states, np.count_nonzero(visits)), 1)]
    names, x_label = [snapshot.names[state] for state in shown], "State, most visited first"
    if max(map(len, names)) > _LONGEST_NAME:  # cut short, they would look alike
        names, x_label = list(map(str, shown)), "state_number in q.csv, most visited first"
    longest, width = max(map(len, names)), max(8.5, 1 + 0.19 * len(shown))
    upright = (longest + 1) * len(names) > 9 * width
    ratios = [width] if snapshot.truth is None else [width, 4]
    figure = Figure(figsize=(sum(ratios), 4.6 + 0.08 * longest * upright), layout="constrained")
    figure.suptitle(as_plain(title), wrap=True)
    axes, *scatter = figure.subplots(1, len(ratios), width_ratios=ratios, squeeze=False)[0]
    k = snapshot.mean.shape[1]
    x = np.arange(len(shown))[:, None] + (np.arange(k) - (k - 1) / 2) * 0.8 / k
    exists, named = np.isfinite(snapshot.mean[shown]), k <= _MOST_NAMED_ACTIONS
    scale = ScalarMappable(Normalize(0, k - 1), "viridis")
    high = _drawn_high(snapshot)
    for action in np.flatnonzero(exists.any(axis=0)):
        at, rows = x[exists[:, action], action], shown[exists[:, action]]
        colour = COLOURS[action % 6] if named else scale.to_rgba(np.array(action))
        look = (
            {"marker": "os^"[action // 6], "label": f"action {action}"}
            if named
            else {"marker": "o"}
        )
        axes.vlines(at, snapshot.low[rows, action], high[rows, action], color=colour)
        axes.plot(at, snapshot.mean[rows, action], ls="", color=colour, markersize=3.5, **look)
    if snapshot.truth is not None:
        axes.plot(x[exists], snapshot.truth[shown][exists], "kx", markersize=4, label="true Q*")
        _against_truth(scatter[0], snapshot, snapshot.truth)
    axes.set_xticks(range(len(shown)), names, rotation=90 * upright, parse_math=False)
    axes.set_xlim(-0.6, len(shown) - 0.4)
    open_ended = ", with no upper end" * bool(np.isposinf(snapshot.high).any())
    finish(axes, x_label, f"Q*: mean and {100 * snapshot.level:g}% interval{open_ended}")
    axes.grid(False, axis="x")
    if not named:
        figure.colorbar(scale, ax=axes, label="Action", pad=0.01, ticks=MaxNLocator(integer=True))
    if named or snapshot.truth is not None:
        figure.legend(frameon=False, ncols=7, loc="outside lower center", columnspacing=1)
    save_figure(figure, path, dpi=110)
    return figure


def _drawn_high(snapshot: Snapshot) -> Floats:
    """An interval without an upper end is drawn past everything else."""
    shown = np.append(snapshot.mean, [] if snapshot.truth is None else snapshot.truth)
    shown = shown[np.isfinite(shown)]
    beyond = shown.max() + (np.ptp(shown) or abs(shown.max()) or 1) / 4
    return np.where(np.isposinf(snapshot.high), beyond, snapshot.high)


def _against_truth(axes: Any, snapshot: Snapshot, truth: Floats) -> None:
    tried = (snapshot.visits > 0) & np.isfinite(truth) & np.isfinite(snapshot.mean)
    true, mean, low, high = (a[tried] for a in (truth, snapshot.mean, snapshot.low, snapshot.high))
    some = slice(None, None, len(true) // _MOST_POINTS + 1)
    axes.vlines(
        true[some], low[some], _drawn_high(snapshot)[tried][some], color=COLOURS[1], alpha=0.2
    )
    axes.plot(true[some], mean[some], ".", color=COLOURS[1], markersize=3)
    if len(true):
        axes.plot([true.min(), true.max()], [true.min(), true.max()], "k--", linewidth=0.8)
    slack = 1e-9 * np.abs(true).max(initial=0)
    held = np.count_nonzero((low - slack <= true) & (true <= high + slack))
    axes.set_title(f"{held:,} of {len(true):,} tried pairs hold the truth", fontsize=10)
    finish(axes, "True Q*", "Believed Q*")


def plot_maps(snapshot: Snapshot, grid: Grid, title: str, path: Path) -> None:
    """Value, uncertainty, visits and policy. A state never acted in is left white: it has only the
    prior's values, which would swamp the colour scales."""
    states, policy = np.arange(len(grid.cells)), snapshot.probability_best.argmax(axis=1)
    visits = snapshot.visits.sum(axis=1)
    seen = visits > 0
    confidence = snapshot.probability_best[states, policy]
    value, low, high = (x[states, policy] for x in (snapshot.mean, snapshot.low, snapshot.high))
    open_ended = np.isposinf(high).any()
    doubt, told = (value - low, "reach below") if open_ended else (high - low, "width")
    most = max(doubt[seen].max(initial=0), 1e-3 * np.abs(value).max()) or 1.0
    maps: dict[str, tuple[Any, str, dict[str, Any]]] = {
        "Value: mean Q* of the policy's action": (value, "viridis", colour_range(value[seen])),
        f"Uncertainty: its interval's {told}": (doubt, "magma", {"vmin": 0, "vmax": most}),
        "Visits": (visits, "YlGn", {"norm": LogNorm(0.9, max(visits.max(), 10))}),
        "Policy: the likeliest best action, and its chance": (
            confidence,
            "Blues",
            {"vmin": 0, "vmax": 1},
        ),
    }
    height, width = grid.symbols.shape
    wide = width > 2.5 * height
    tall = float(np.clip(height / width, 0.1, 1.5))
    size = (8, 4 * (0.45 + 6.8 * tall) + 0.8) if wide else (10, 2 * (0.45 + 4 * tall) + 0.8)
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(as_plain(title), wrap=True)
    panels = figure.subplots(4, 1) if wide else figure.subplots(2, 2).ravel()
    walls = np.where(grid.symbols == "#", 0.0, np.nan)
    marks = np.argwhere(~np.isin(grid.symbols, [".", "#"]))
    for axes, (name, (values, colours, scale)) in zip(panels, maps.items(), strict=True):
        image = np.full((height, width), np.nan)
        image[tuple(grid.cells[seen].T)] = values[seen]
        drawn = axes.imshow(image, cmap=colormaps[colours].with_extremes(bad="white"), **scale)
        axes.imshow(walls, cmap="gray", vmin=-1, vmax=1)
        figure.colorbar(drawn, ax=axes, aspect=12, pad=0.02)
        axes.set_anchor("C")  # or a narrow map sits beside its colour bar, and its title overflows
        axes.set_title(name, fontsize=10)
        axes.set(xticks=[], yticks=[])
    if len(states) <= _MOST_LABELS:
        for row, column in marks:
            style = {"ha": "center", "va": "center", "fontsize": 8, "parse_math": False}
            patch = {"boxstyle": "round,pad=0.1", "color": "white", "alpha": 0.7}
            panels[0].text(column, row, grid.symbols[row, column], bbox=patch, **style)
    (row, column), (down, right) = grid.cells[seen].T, grid.moves[states, policy][seen].T
    shade = np.where(confidence[seen] > 0.6, "white", "black")
    arrow = {"angles": "xy", "scale_units": "xy", "scale": 1.5, "units": "x", "width": 0.07}
    panels[3].quiver(column, row, right, down, color=list(shade) or None, pivot="middle", **arrow)
    keys = {"never acted in": "white"} | ({"wall": "gray"} if "#" in grid.symbols else {})
    patches = [Patch(facecolor=x, edgecolor="black", label=name) for name, x in keys.items()]
    figure.legend(handles=patches, frameon=False, ncols=2, loc="outside lower center")
    save_figure(figure, path, dpi=110)
