"""The data frames of a comparison."""

import json
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from dmfp_core.numerics.arrays import Floats

from .design import SUMMARY, Design
from .measuring import Measured
from .statistics import mean_over_seeds


def swept_names(design: Design) -> list[str]:
    """The environment's arguments, and then the agents' options."""
    return list(dict.fromkeys(name for cell in design.cells for name in cell.swept))


def key_columns(design: Design) -> list[str]:
    """Those that tell cells apart, with which every frame starts."""
    several = len({cell.env for cell in design.cells}) > 1
    return ["agent", *["env"] * several, *swept_names(design)]


def summary(design: Design, cells: Sequence[Measured]) -> pd.DataFrame:
    ranked, gaps = [], []
    for _, group in groupby(cells, lambda measured: measured.cell.task):
        own = sorted(group, key=lambda x: _sign(x) * x.totals(x.metric).mean())
        best = dict(zip(own[0].seeds, own[0].totals(own[0].metric), strict=True))
        ranked += own
        for measured in own:
            by_seed = zip(measured.seeds, measured.totals(measured.metric), strict=True)
            paired = np.array([x - best[seed] for seed, x in by_seed if seed in best] or [np.nan])
            gaps.append(mean_over_seeds(paired, among=len(own)))
    rows = []
    for x, gap in zip(ranked, gaps, strict=True):
        scores = x.totals(x.metric)
        mean = mean_over_seeds(scores, nonnegative=x.metric == "regret")
        worst = int(np.argmax(_sign(x) * scores))
        rows.append(
            [
                *(x.totals("regret").mean(), x.final_return.mean(), x.metric, len(x.seeds), *mean),
                *(x.seeds[worst], scores[worst], x.seconds_per_episode.mean(), *gap),
                *(x.regret_kind if x.metric == "regret" else "", x.mixed, x.setting or np.nan),
            ]
        )
    values = pd.DataFrame(rows, columns=SUMMARY)
    if len({x.schedule for x in cells} - {""}) > 1:
        values["schedule"] = [x.schedule or np.nan for x in ranked]
    return keyed(_keys(design, ranked, 1), values)


def runs(design: Design, cells: Sequence[Measured]) -> pd.DataFrame:
    return _keys(design, cells, [len(x.seeds) for x in cells]).assign(
        seed=np.concatenate([x.seeds for x in cells]),
        **{name: np.concatenate([x.totals(name) for x in cells]) for name in ("regret", "return")},
    )


def episodes(design: Design, cells: Sequence[Measured]) -> pd.DataFrame:
    tables = [table for x in cells for table in x.tables]
    seeds = np.repeat(np.concatenate([x.seeds for x in cells]), list(map(len, tables)))
    keys = _keys(design, cells, [sum(map(len, x.tables)) for x in cells])
    return keys.assign(seed=seeds).join(episode_rows(tables))


def metrics(design: Design, cells: Sequence[Measured]) -> pd.DataFrame:
    rows = pd.concat([x.scalars for x in cells], ignore_index=True)
    return keyed(_keys(design, cells, [len(x.scalars) for x in cells]), rows)


def episode_rows(tables: Sequence[Floats]) -> pd.DataFrame:
    steps, returns, regret = np.concatenate(tables).T
    number = np.concatenate([np.arange(1, len(table) + 1) for table in tables])
    columns = {"episode": number, "steps": steps.astype(int), "return": returns, "regret": regret}
    return pd.DataFrame(columns)


def keyed(keys: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
    """A swept name may also be that of a column which only this frame has."""
    return keys.rename(columns={name: f"swept_{name}" for name in values}).join(values)


def in_frame(value: Any) -> Any:
    """A swept value that can be grouped by. To pandas, None would be a missing one."""
    if value is None:
        return "None"
    if isinstance(value, list):
        return tuple(map(in_frame, value))
    return json.dumps(value) if isinstance(value, dict) else value


def _keys(design: Design, cells: Sequence[Measured], repeats: Any) -> pd.DataFrame:
    """The `key_columns`. A name that a cell does not sweep is NaN."""
    rows = [{"agent": x.cell.agent, "env": x.cell.env, **x.cell.swept} for x in cells]
    frame = pd.DataFrame(
        {name: [in_frame(row.get(name, np.nan)) for row in rows] for name in key_columns(design)}
    )
    return frame.loc[frame.index.repeat(repeats)].reset_index(drop=True)


def _sign(measured: Measured) -> int:
    return 1 if measured.metric == "regret" else -1
