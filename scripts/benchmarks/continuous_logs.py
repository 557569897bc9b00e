"""Values and advice from logs with continuous confounders, against simulated truths."""

import warnings
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

import dmfp

from .confounded import GAMMA, PROCESSES, log_of, true_value

_INTERVALS = "given policy", "logged policy", "difference", "recommended"
HEADER = ["process", *_INTERVALS, "warned", "gain", "rules"]


@cache
def _truths(name: str, effort: int) -> tuple[float, float, float]:
    """Of the given policy, the logged one, and the best simple rule."""
    process = PROCESSES[name]
    best = max(process.simple, key=lambda rule: true_value(process, rule, effort))
    given, logged, simple = (
        true_value(process, x, 10 * effort) for x in (process.given, None, best)
    )
    return given, logged, simple


def trial(name: str, seed: int, episodes: int = 40_000) -> dict[str, Any]:
    """A log has 5,000 to 50,000 rows. `episodes` are simulated to value its advice."""
    process, rng = PROCESSES[name], np.random.default_rng([seed, 2])
    log, effort = log_of(process, round(5000 * 10 ** rng.random()), rng), episodes
    effort *= 10 if process.length == 1 else 1
    given, logged, simple = _truths(name, effort)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", dmfp.SupportWarning)
        model = dmfp.fit(log, GAMMA, state=list(log.columns[1:-3]))
        value, advice = model.value(process.given), model.recommend()
    advised = true_value(process, lambda s: advice.policy(pd.DataFrame(s)), effort, seed)
    pairs = (value, given), (advice.logged, logged), (value - advice.logged, given - logged)
    found = {
        what: (x.mean - truth) / x.std
        for what, (x, truth) in zip(_INTERVALS, (*pairs, (advice.value, advised)), strict=True)
    }
    gain = (advised - logged) / (simple - logged)
    return found | {"warned": bool(caught), "gain": gain, "rules": len(advice.policy.actions)}


def row(name: str, trials: pd.DataFrame) -> list[str]:
    held = (f"{(trials[x].abs() < 1.645).mean():.0%}" for x in _INTERVALS)
    gain = f"{trials.gain.mean():.2f} ({trials.gain.quantile(0.05):.2f})"
    return [name, *held, f"{trials.warned.mean():.0%}", gain, f"{trials.rules.median():.0f}"]
