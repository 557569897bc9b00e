"""Rank agents across the tasks of a comparison, against one of them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dmfp_core.errors import require, unknown
from dmfp_core.numerics.arrays import Floats

from .frames import in_frame, keyed
from .measuring import Measured
from .statistics import Interval, improvement, relative_regret, relative_return

_Tasks = dict[str, Measured]


def against(cells: Sequence[Measured], baseline: str, options: Mapping[str, Any]) -> pd.DataFrame:
    players: dict[str, _Tasks] = defaultdict(dict)
    for x in cells:
        players[repr((x.cell.agent, x.cell.options))][x.cell.task] = x
    theirs, rows = _baseline(list(players.values()), baseline, options), []
    for own in players.values():
        first = next(iter(own.values())).cell
        keys = {"agent": first.agent} | {k: in_frame(x) for k, x in first.options.items()}
        rows.append((keys, _scores(own, theirs)))
    frame = keyed(*(pd.DataFrame(x) for x in zip(*rows, strict=True)))
    by = [x for x in ("improvement", "regret_ratio") if x in frame]
    return frame.sort_values(by, ascending=[False, True][: len(by)], ignore_index=True)


def _baseline(players: list[_Tasks], label: str, options: Mapping[str, Any]) -> _Tasks:
    cells = [next(iter(x.values())).cell for x in players]
    if label not in (labels := [cell.agent for cell in cells]):
        raise unknown("baseline", label, labels)
    own = [(x, cell.options) for x, cell in zip(players, cells, strict=True) if cell.agent == label]
    found = [
        x
        for x, swept in own
        if all(k in swept and in_frame(swept[k]) == in_frame(v) for k, v in options.items())
    ]
    values = ", ".join(str(swept) for _, swept in own[:6])
    require(len(found) == 1, f"choose one {label} by giving its swept options: it has {values}")
    return found[0]


def _scores(own: _Tasks, theirs: _Tasks) -> dict[str, Any]:
    """On the seeds that both have finished in all the baseline's tasks."""
    is_whole = own.keys() >= theirs.keys()
    pairs = [(own[task], x) for task, x in theirs.items() if is_whole]
    seeds = sorted(set.intersection(*({*x.seeds} for pair in pairs for x in pair))) if pairs else []
    row: dict[str, Any] = {"tasks": len(own.keys() & theirs.keys()), "seeds": len(seeds)}
    if not seeds:
        return row
    totals: Floats = np.array(
        [[x.totals(x.metric)[np.searchsorted(x.seeds, seeds)] for x in pair] for pair in pairs]
    ).swapaxes(1, 2)
    by_regret = np.array([x.metric == "regret" for x, _ in pairs])
    paired = np.array([x.cell.drawn == "seed" for x, _ in pairs])
    gains = np.where(by_regret[:, None, None], -totals, totals)
    found = {"improvement": improvement(gains, paired)}
    if (has_ratio := by_regret & (totals.mean(axis=1) > 0).all(axis=1)).any():
        found["regret_ratio"] = relative_regret(totals[has_ratio])
    if not by_regret.all():
        found["return_gain"] = relative_return(totals[~by_regret])
    if own is theirs:  # it is sure to equal itself
        found = {name: Interval(x.value, x.value, x.value) for name, x in found.items()}
    for name, interval in found.items():
        row |= {
            name + end: float(x) for end, x in zip(("", "_low", "_high"), interval, strict=True)
        }
    return row
