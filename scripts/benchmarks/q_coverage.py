"""How often the default intervals for Q* hold the truth, from logs and from runs."""

import logging
import tempfile
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

import dmfp
from dmfp_core.numerics.arrays import Floats

from .families import FAMILIES
from .instances import instance
from .log_coverage import GAMMA, LEVEL, ROUNDING, STRAYS, drawn_log
from .simulated import each_pair

_EVEN = "100 rows a pair"
HEADER = ["family", *STRAYS, "runs", _EVEN, "there by linear response", "width over that"]


def _held(low: Any, high: Any, truth: Any) -> float:
    slack = ROUNDING * np.abs(truth).max()
    return float(np.mean((low - slack <= truth) & (truth <= high + slack)))


def _of_log(mdp: dmfp.Mdp, log: pd.DataFrame, method: str | None = None) -> Floats:
    """The share held, and the mean width. Both are NaN for a log that is refused."""
    try:
        model = dmfp.fit(log, GAMMA)
    except dmfp.InputError:
        return np.full(2, np.nan)
    tried = pd.crosstab(log["state"], log["action"]).reindex(model.states).to_numpy() > 0
    low, high = (x[tried] for x in dmfp.q_posterior(model.belief, GAMMA, method).interval(LEVEL))
    truth = mdp.optimal_q(None, GAMMA)[np.ix_(np.array(model.states), np.array(model.actions))]
    return np.array([_held(low, high, truth[tried]), np.mean(high - low)])


def _of_run(family: str, seed: int) -> Floats:
    """Of DMFP, on the task as that seed writes it, after a tenth to all of its episodes."""
    task = instance(family, seed)
    episodes = round(task.episodes * 0.1 ** np.random.default_rng(seed).random())
    with tempfile.TemporaryDirectory() as folder:
        options = {"out": f"{folder}/run", "progress": False, "trust_wrappers": task.trusted}
        dmfp.train("dmfp", task.env, episodes, seed, **options)  # type: ignore[arg-type]
        table = dmfp.inspect(f"{folder}/run", task.env, states=1).table
    table = table[table["visits"] > 0].dropna(subset="true_q")
    if not len(table):  # the agent was told no time limit, so it has another objective
        return np.full(2, np.nan)
    return np.array([_held(table.low, table.high, table.true_q), np.mean(table.high - table.low)])


def _cell(cases: list[Floats], refusals: bool = True) -> str:
    held, width = np.transpose(cases)
    counts = {"refused": np.isnan(held).sum() * refusals, "open": np.isinf(width).sum()}
    notes = ", ".join(f"{n} {what}" for what, n in counts.items() if n)
    return f"{np.nanmean(held):.0%}" + f" ({notes})" * bool(notes)


def row(family: str, seeds: Iterable[int]) -> list[str]:
    """Every fourth seed also has a run."""
    logging.getLogger("dmfp").setLevel(logging.ERROR)  # some tasks hide their time limit
    cases: dict[str, list[Floats]] = {x: [] for x in HEADER[1:-1]}
    with warnings.catch_warnings(action="ignore"):
        for i, seed in enumerate(seeds):
            for kind, stray in STRAYS.items():
                mdp, limit, _ = FAMILIES[family](rng := np.random.default_rng([seed, 1]))
                cases[kind].append(_of_log(mdp, drawn_log(mdp, limit, stray, rng)[1]))
            even = each_pair(mdp, 100, rng)
            cases[_EVEN].append(_of_log(mdp, even))
            cases[HEADER[-2]].append(_of_log(mdp, even, "linear-response"))
            cases["runs"] += [_of_run(family, seed)] if i % 4 == 0 else []
        widths = [np.transpose(cases[x])[1] for x in HEADER[-3:-1]]
        cells = [_cell(x, kind != "runs") for kind, x in cases.items()]
        return [family, *cells, f"{np.nanmedian(widths[0] / widths[1]):.2f}"]
