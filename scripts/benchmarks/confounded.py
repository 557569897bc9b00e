"""Processes with continuous states, whose logged decisions depend on what also drives outcomes."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from dmfp_core.numerics.arrays import Bools, Floats

GAMMA = 0.9
State = dict[str, np.ndarray]
Rule = Callable[[Any], Any]
"""From a state to an action, as an index. It takes one state, or columns of them."""
Rng = np.random.Generator


class Process(NamedTuple):
    start: Callable[[Rng, int], State]
    habit: Callable[[State], Floats]
    """The logged policy's probabilities, [A, states]."""
    step: Callable[[Rng, State, np.ndarray], tuple[Floats, State, Bools]]
    given: Rule
    """A policy to value."""
    simple: list[Rule]
    """Thresholds on the column that matters most."""
    length: int
    """At which the log cuts an episode off."""


def _thresholds(column: str, values: Any, *pairs: tuple[int, int]) -> list[Rule]:
    def rule(at: float, below: int, above: int) -> Rule:
        return lambda s: np.where(s[column] > at, above, below)

    return [rule(at, *pair) for at in values for pair in pairs]


def _subscribers() -> Process:
    """Nothing, a message or a discount. Those about to leave got most of the discounts."""

    def start(rng: Rng, n: int) -> State:
        return {
            "usage": rng.normal(size=n),
            "bill": rng.lognormal(3, 0.4, n),
            "age": rng.integers(18, 80, n),
            "plan": rng.choice(np.array(["basic", "family", "pro"], object), n),
        }

    def habit(s: State) -> Floats:
        discount = 0.05 + 0.75 * expit(-2.5 * s["usage"] - 0.8 * (s["plan"] == "pro"))
        return np.array([0.7 * (1 - discount), 0.3 * (1 - discount), discount])

    def step(rng: Rng, s: State, a: np.ndarray) -> tuple[Floats, State, Bools]:
        loyal = 2 + 1.2 * s["usage"] + 0.5 * (s["plan"] == "family") + 0.1 * (a == 1) + (a == 2)
        usage = 0.85 * s["usage"] + 0.06 * (a == 1) + rng.normal(0, 0.5, len(a))
        paid = s["bill"] * (1 - 0.25 * (a == 2)) - 0.5 * (a == 1)
        return paid, s | {"usage": usage}, rng.random(len(a)) > expit(loyal)

    simple = _thresholds("usage", np.linspace(-1, 1.5, 6), (2, 0), (2, 1))
    return Process(start, habit, step, lambda s: 0 * s["age"], simple, 12)


def _machines() -> Process:
    """Run or service. Worn, hot machines are serviced more often, and break more often."""

    def start(rng: Rng, n: int) -> State:
        return {"wear": rng.uniform(0, 3, n), "heat": rng.normal(60, 8, n), "hum": rng.random(n)}

    def habit(s: State) -> Floats:
        service = 0.06 + 0.7 * expit(1.2 * (s["wear"] - 5) + 0.08 * (s["heat"] - 60))
        return np.array([1 - service, service])

    def step(rng: Rng, s: State, a: np.ndarray) -> tuple[Floats, State, Bools]:
        n, hot = len(a), (s["heat"] - 60) / 8
        breaks = (a == 0) & (rng.random(n) < expit(0.9 * s["wear"] * (1 + 0.15 * hot) - 6))
        wear = np.where(a, 0.2 * s["wear"], s["wear"]) + rng.gamma(4, 0.15 * np.exp(0.2 * hot))
        paid = np.where(a, -3, 10 - 0.25 * s["wear"] ** 2) - 40 * breaks + rng.normal(size=n)
        later = {"wear": wear, "heat": 60 + 8 * rng.normal(0.8 * hot, 0.6), "hum": rng.random(n)}
        return paid, later, breaks

    simple = _thresholds("wear", np.linspace(1.5, 4.5, 7), (0, 1))
    return Process(start, habit, step, lambda s: 1 * (s["wear"] > 2), simple, 40)


def _doses() -> Process:
    """One choice among three doses. A protocol with sharp limits gives the sick the high ones."""

    def start(rng: Rng, n: int) -> State:
        sick, x = rng.normal(size=n), rng.normal(size=(4, n))
        return {
            "score": 10 + 3 * sick,
            "marker": np.exp(0.6 * sick + 0.8 * x[0]),
            "weight": 75 + 12 * x[1],
            "pulse": 80 + 5 * sick + 9 * x[2],
            "salt": 140 + x[3],
            "smoker": rng.random(n) < 0.3,
        }

    def habit(s: State) -> Floats:
        dose = 1 * (s["score"] > 11) + ((s["marker"] > 1.5) & (s["pulse"] > 78))
        return np.asarray(0.1 + 0.7 * (dose == np.arange(3)[:, None]))

    def step(rng: Rng, s: State, a: np.ndarray) -> tuple[Floats, State, Bools]:
        sick, marked = (s["score"] - 10) / 3, np.log(s["marker"])
        well = 1 - sick - 0.5 * marked * (1 + s["smoker"]) + 0.4 * np.sin(2 * sick) * marked
        well += a * (0.7 * sick + 0.15 * marked) + a * (2 - a) * 0.1
        return 1.0 * (rng.random(len(a)) < expit(well)), s, np.ones(len(a), bool)

    simple = _thresholds("score", np.linspace(8, 12, 9), (0, 2), (1, 2))
    return Process(start, habit, step, lambda s: 2 * (s["weight"] > 0), simple, 1)


def _reservoirs() -> Process:
    """Release none, some or much water, for years on end. Releases follow the level and rain."""

    def start(rng: Rng, n: int) -> State:
        return {
            "level": rng.uniform(3, 7, n),
            "rain": rng.normal(size=n),
            "price": rng.normal(size=n),
        }

    def habit(s: State) -> Floats:
        urge = 0.4 * (s["level"] - 5) + 0.6 * s["rain"]
        return np.asarray(0.05 + 0.85 * softmax(np.outer([-1, 0, 1], urge), axis=0))

    def step(rng: Rng, s: State, a: np.ndarray) -> tuple[Floats, State, Bools]:
        released = np.minimum(a, s["level"])
        level = s["level"] - released + rng.gamma(3, np.exp(0.4 * s["rain"]) / 3)
        paid = released * (1 + 0.1 * s["level"]) * np.exp(0.5 * s["price"]) - 3 * (level - 10).clip(
            0
        )
        later = {x: rng.normal(0.7 * s[x], 0.7) for x in ("rain", "price")}
        return paid, {"level": level.clip(max=10)} | later, np.zeros(len(a), bool)

    simple = _thresholds("price", np.linspace(-1, 0.5, 7), (0, 2), (1, 2))
    return Process(start, habit, step, lambda s: 1 + (s["level"] > 6), simple, 200)


PROCESSES = {
    "subscribers": _subscribers(),
    "machines": _machines(),
    "doses": _doses(),
    "reservoirs": _reservoirs(),
}


def _steps(
    process: Process, rule: Rule | None, n: int, length: int, rng: Rng
) -> Iterator[dict[str, Any]]:
    """Of `n` episodes at a time. Without a `rule`, they follow the habit."""
    state, episode = process.start(rng, n), np.arange(n)
    for _ in range(length):
        if rule is None:
            action = (process.habit(state).cumsum(axis=0)[:-1] < rng.random(len(episode))).sum(0)
        else:
            action = np.asarray(rule(state))
        reward, later, ends = process.step(rng, state, action)
        yield {"episode": episode, **state, "action": action, "reward": reward, "terminated": ends}
        state, episode = {name: x[~ends] for name, x in later.items()}, episode[~ends]
        if not episode.size:
            return


def log_of(process: Process, rows: int, rng: Rng) -> pd.DataFrame:
    """About so many rows."""
    trial = sum(len(x["episode"]) for x in _steps(process, None, 100, process.length, rng))
    steps = _steps(process, None, round(100 * rows / trial), process.length, rng)
    return pd.concat(map(pd.DataFrame, steps), ignore_index=True)


def true_value(process: Process, rule: Rule | None, episodes: int, seed: int = 0) -> float:
    """By simulation."""
    steps = _steps(process, rule, episodes, 70, np.random.default_rng(seed))
    return float(sum(GAMMA**t * x["reward"].sum() for t, x in enumerate(steps)) / episodes)
