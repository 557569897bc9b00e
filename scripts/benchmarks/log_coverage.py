"""How often the intervals from a log hold the truth, on the task families."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import dmfp
from dmfp import Mdp
from dmfp_core.numerics.arrays import Ints

from .families import FAMILIES
from .simulated import as_table, simulate

GAMMA, LEVEL = 0.95, 0.9
STRAYS = {"exploring": 0.5, "nearly fixed": 0.05}
"""How often the logged policy takes a random action."""
COLUMNS = "given policy", "logged policy", "difference", "recommended", "no worse"
"""Whether each of four intervals holds the truth, and the advice is no worse than the log."""
ROUNDING = 1e-6


def drawn_log(
    mdp: Mdp, limit: int, stray: float, rng: np.random.Generator
) -> tuple[Ints, pd.DataFrame]:
    """The usual actions, which are best in most states, and a log of 2,000 to 50,000 rows."""
    n, k, q = mdp.n_states, mdp.n_actions, mdp.optimal_q(None, GAMMA)
    habit = np.where(rng.random(n) < 0.8, q.argmax(axis=1), rng.integers(k, size=n))
    logged = (1 - stray) * np.eye(k)[habit] + stray / k
    return habit, simulate(mdp, logged, round(2000 * 25 ** rng.random() / limit), limit, rng)


def trial(family: str, stray: float, seed: int) -> dict[str, Any]:
    """A value for each of `COLUMNS`, with a warning or without; none if the log is refused."""
    rng = np.random.default_rng([seed, 1])
    mdp, limit, _ = FAMILIES[family](rng)
    n, k, (habit, log) = mdp.n_states, mdp.n_actions, drawn_log(mdp, limit, stray, rng)
    given = dict(enumerate(np.where(rng.random(n) < 0.7, habit, rng.integers(k, size=n)).tolist()))
    logged = (1 - stray) * np.eye(k)[habit] + stray / k
    try:
        model = dmfp.fit(log, GAMMA)
    except dmfp.InputError:
        return {}
    with warnings.catch_warnings(action="ignore", category=dmfp.SupportWarning):
        value, advice = model.value(given), model.recommend()
    plan, usual, advised = (
        mdp.evaluate(as_table(x, logged), None, GAMMA) for x in (given, {}, advice.policy)
    )
    slack = ROUNDING * abs(mdp.optimal_value(None, GAMMA))
    found = value, advice.logged, value - advice.logged, advice.value
    held = [
        x.interval(LEVEL)[0] - slack <= truth <= x.interval(LEVEL)[1] + slack
        for x, truth in zip(found, (plan, usual, plan - usual, advised), strict=True)
    ]
    return dict(zip(COLUMNS, [*held, advised >= usual], strict=True))


def rows(trials: pd.DataFrame) -> Iterator[list[str]]:
    """By family, and over all: the share covered, and of how many logs."""
    groups = [*trials.groupby("family", sort=False), ("all", trials)]
    for name, group in groups:
        shares = (group[x].dropna().astype(float) for x in COLUMNS)
        yield [str(name), *(f"{x.mean():.0%} ({len(x)})" if len(x) else "" for x in shares)]


def spans(trials: pd.DataFrame) -> list[str]:
    """For each of `COLUMNS`: its share over all logs, and the range of that over the families."""
    held = 100 * trials[list(COLUMNS)].astype(float)
    families = held.groupby(trials["family"]).mean()
    return [
        f"{held[x].mean():.0f}% ({families[x].min():.0f} to {families[x].max():.0f})"
        for x in COLUMNS
    ]
