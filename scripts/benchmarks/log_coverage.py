"""How often the intervals from a log hold the truth, on the task families."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import dmfp

from .families import FAMILIES
from .simulated import as_table, simulate

GAMMA, LEVEL, WELL_VISITED = 0.95, 0.9, 30
STRAYS = {"exploring": 0.5, "nearly fixed": 0.05}
"""How often the logged policy takes a random action."""
COLUMNS = "given policy", "logged policy", "difference", "recommended", "Q*", "no worse"
"""Whether each of five intervals holds the truth, and the advice is no worse than the log."""
_ROUNDING = 1e-6


def trial(family: str, stray: float, seed: int) -> dict[str, Any]:
    """A value for each of `COLUMNS`; absent if the model warns of its support."""
    rng = np.random.default_rng([seed, 1])
    mdp, limit, _ = FAMILIES[family](rng)
    n, k, q = mdp.n_states, mdp.n_actions, mdp.optimal_q(None, GAMMA)
    habit = np.where(rng.random(n) < 0.8, q.argmax(axis=1), rng.integers(k, size=n))
    given = dict(enumerate(np.where(rng.random(n) < 0.7, habit, rng.integers(k, size=n)).tolist()))
    logged = (1 - stray) * np.eye(k)[habit] + stray / k
    log = simulate(mdp, logged, round(2000 * 25 ** rng.random() / limit), limit, rng)
    found: dict[str, Any] = {}

    def judge(name: str, interval: tuple[Any, Any], truth: Any) -> None:
        slack = _ROUNDING * np.abs(q).max()
        found[name] = np.mean((interval[0] - slack <= truth) & (truth <= interval[1] + slack))

    def worth(policy: dict[Any, Any]) -> float:
        return mdp.evaluate(as_table(policy, logged), None, GAMMA)

    with warnings.catch_warnings():
        warnings.simplefilter("error", dmfp.SupportWarning)
        warnings.simplefilter("ignore", RuntimeWarning)  # an unsettled Q* is judged as it is
        try:
            model = dmfp.fit(log, GAMMA)
            pairs = np.ix_(np.array(model.states), np.array(model.actions))
            visits = pd.crosstab(log["state"], log["action"]).reindex(model.states, fill_value=0)
            well = visits.to_numpy() >= WELL_VISITED
            low, high = dmfp.q_posterior(model.belief, GAMMA).interval(LEVEL)
            judge("Q*", (low[well], high[well]), q[pairs][well])
            usual, usual_truth = model.value("logged"), mdp.evaluate(logged, None, GAMMA)
            judge("logged policy", usual.interval(LEVEL), usual_truth)
            value = model.value(given)
            judge("given policy", value.interval(LEVEL), worth(given))
            judge("difference", (value - usual).interval(LEVEL), worth(given) - usual_truth)
        except dmfp.SupportWarning:
            pass
    if found:
        advice = model.recommend()
        judge("recommended", advice.value.interval(LEVEL), truth := worth(advice.policy))
        found["no worse"] = truth >= usual_truth if "logged policy" in found else np.nan
    return found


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
