"""Report finished runs on one task: a table, `summary.csv`, a figure and TensorBoard bands.

Agents are ranked by total regret, of one kind for all: by gaps unless every run evaluated its
policy. Where any run lacks it, or the agents' objectives make it not `comparable`, they are ranked
by the mean return of the last tenth of their episodes.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dmfp.experiments.runs import Settings
from dmfp.experiments.statistics import Interval, mean_over_seeds
from dmfp.report.curves import POINTS, plot_bands, smoothed
from dmfp_core.arrays import Floats
from dmfp_core.run.loop import History
from dmfp_core.storage.events import EventWriter
from dmfp_core.storage.files import write_table
from dmfp_core.storage.recorder import Progress, progress_of
from dmfp_core.storage.records import read_gaps, read_history

from .console import REGRET_KINDS, interval, number, print_table


class _Digest(NamedTuple):
    """What is kept of a run, so that memory does not grow with its length."""

    regret: Floats
    returns: Floats
    final_return: float
    seconds_per_episode: float


def report(
    env: str, home: Path, runs: Mapping[Path, Settings], comparable: bool, asked: str
) -> dict[str, dict[int, float]]:
    """Returns each agent's final returns by seed."""
    first = next(iter(runs.values()))
    x = np.unique(np.linspace(1, first.steps or first.episodes or 1, POINTS).round())
    agents: dict[str, dict[int, _Digest]] = {}
    kinds = {folder: Settings.read(folder).regret for folder in runs}
    kind = "policy" if asked == "auto" and set(kinds.values()) == {"policy"} else "gaps"
    for folder, settings in runs.items():
        history = _history(folder, settings, kinds[folder], kind)
        digest = _digest(history, progress_of(folder), bool(settings.steps), x)
        agents.setdefault(folder.parent.name, {})[settings.seed] = digest
    totals = [d.regret[-1] for seeds in agents.values() for d in seeds.values()]
    exact = comparable and np.isfinite(totals).all()
    metric, sign = ("regret", 1) if exact else ("return", -1)
    scores = {
        label: {seed: d.regret[-1] if exact else d.final_return for seed, d in seeds.items()}
        for label, seeds in agents.items()
    }
    ranked = sorted(agents, key=lambda label: sign * np.mean(list(scores[label].values())))

    rows, shown, best = [], [], scores[ranked[0]]
    for label in ranked:
        score = scores[label]
        mean = mean_over_seeds(np.array(list(score.values())))
        paired = [score[seed] - best[seed] for seed in score if seed in best]
        gap = mean_over_seeds(np.array(paired or [np.nan]))
        worst = max(score, key=lambda seed: sign * score[seed])
        seconds = float(np.mean([d.seconds_per_episode for d in agents[label].values()]))
        rows.append(
            [
                label,
                metric,
                len(score),
                *mean,
                worst,
                score[worst],
                seconds,
                *gap,
                kind if exact else "",
            ]
        )
        worst_text = f"{number(score[worst])} (seed {worst})"
        gap_text = "best" if label == ranked[0] else interval(gap)
        shown.append(
            [label, str(len(score)), interval(mean), worst_text, f"{1e3 * seconds:.2f}", gap_text]
        )
    write_table(home / "summary.csv", [_COLUMNS, *rows])
    print(env + f", regret by {REGRET_KINDS[kind]}" * bool(exact))
    if not exact and first.assumed_limit and {"gaps", "mixed"} & set(kinds.values()):
        print("The runs begun by dmfp 0.1 have another kind of regret, so returns are compared.")
    print_table(
        [
            "agent",
            "seeds",
            f"mean {metric} [95%]",
            "worst",
            "ms/episode",
            "paired difference [95%]",
        ],
        shown,
    )

    curves = {
        label: mean_over_seeds(np.array([d.regret if exact else d.returns for d in seeds.values()]))
        for label, seeds in agents.items()
    }
    y_label = "Cumulative regret" if exact else "Return"
    plot_bands(x, curves, (env, "Step" if first.steps else "Episode", y_label), home / metric)
    for label, curve in curves.items():
        _write_band(home / label / "mean", x, curve, y_label)
    print(f"Table: {home / 'summary.csv'}\nFigure: {home / metric}.png and .pdf")
    return {label: {k: d.final_return for k, d in seeds.items()} for label, seeds in agents.items()}


_COLUMNS = (
    *("agent", "metric", "seeds", "mean", "low", "high", "worst_seed", "worst"),
    *("seconds_per_episode", "difference", "difference_low", "difference_high"),
    "regret_kind",
)


def _history(folder: Path, settings: Settings, recorded: str | None, kind: str) -> History:
    """With regret of the comparison's kind, or NaN."""
    history = read_history(folder, settings.episodes)
    if recorded != kind:
        history.regret[:] = read_gaps(folder, history.regret.size)
    return history


def _digest(history: History, progress: Progress, by_steps: bool, x: Floats) -> _Digest:
    at = np.cumsum(history.steps if by_steps else np.ones_like(history.steps))
    n = min(int(np.searchsorted(at, x[-1])) + 1, len(at))
    returns = history.returns[:n]
    return _Digest(
        np.interp(x, at[:n], np.cumsum(history.regret[:n])),
        np.interp(x, at[:n], smoothed(returns, max(n // 20, 1))),
        float(returns[-max(n // 10, 1) :].mean()),
        progress.seconds / max(progress.timed_episodes, 1),
    )


def _write_band(folder: Path, x: Floats, curve: Interval, title: str) -> None:
    folder.mkdir(exist_ok=True)
    name = title.lower().replace(" ", "_")
    tags = tuple(f"over_seeds/{name}_{part}" for part in ("mean", "low", "high"))
    writer = EventWriter(folder)
    with writer.file:
        writer.margin_chart(title, tags)
        for step, *values in zip(x, *curve, strict=True):
            writer.scalars(int(step), tags, values)
