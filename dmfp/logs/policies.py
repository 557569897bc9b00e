"""Translate between a log's own names and the arrays of its model."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dmfp_core.errors import InputError, require
from dmfp_core.numerics.arrays import Floats, Ints

from .labels import UNNAMED, positions
from .log import Log

Policy = Mapping[Any, Any] | pd.DataFrame | Callable[[Any], Any] | Hashable
NEVER_LOGGED = "(not in the log)"
_SLACK = 1e-3


class Names(NamedTuple):
    """Of the rows and columns of arrays by pair. A last, spare column is for any other action."""

    states: list[Hashable]
    state_columns: tuple[str, ...]
    actions: list[Hashable]
    action_columns: tuple[str, ...]

    def frame(self, states: Ints, actions: Ints, **figures: Any) -> pd.DataFrame:
        """A row for each pair, under the log's own columns."""
        spare = (NEVER_LOGGED,) * len(self.action_columns)
        names = [*self.actions, spare if len(spare) > 1 else NEVER_LOGGED]
        parts = (
            _spread(self.states, states, self.state_columns),
            _spread(names, actions, self.action_columns),
        )
        return pd.concat([*parts, pd.DataFrame(figures)], axis=1)

    def pair(self, state: int, action: int) -> str:
        known = action < len(self.actions)
        done = f"action {self.actions[action]!r}" if known else "an action not in the log"
        return done + f" in state {self.states[state]!r}" * bool(self.state_columns)


def policy_table(log: Log, policy: Any) -> Floats:
    """Probabilities, with the spare action. A state that the policy does not name has none."""
    if isinstance(policy, pd.DataFrame):
        policy = dict(policy.iterrows())
    elif callable(policy):
        policy = dict(zip(log.states, map(policy, log.points.named()), strict=True))
    elif isinstance(policy, Hashable):
        if positions(log.actions, [policy]) != [UNNAMED]:
            policy = dict.fromkeys(log.states, policy)
    elif not log.state_columns and () not in policy:  # a bandit's {action: probability}
        policy = {(): policy}
    if not hasattr(policy, "items"):
        raise InputError(
            "a policy is {state: action}, {state: {action: probability}}, a function of the state, "
            f"one of the log's actions, or 'logged'; got {policy!r:.60}"
        )
    table, choices = np.zeros((len(log.states), len(log.actions) + 1)), dict(policy.items())
    steps = [
        (s, action, chance)
        for s, (state, choice) in zip(positions(log.states, choices), choices.items(), strict=True)
        if s != UNNAMED and pd.isna(choice) is not True
        for action, chance in law_of(choice, f"the policy in state {state!r}").items()
        if chance
    ]
    actions = positions(log.actions, (step[1] for step in steps))  # UNNAMED is the spare one
    for (s, action, chance), a in zip(steps, actions, strict=True):
        if log.allowed is not None and (a == UNNAMED or not log.allowed[s, a]):
            raise InputError(f"the action {action!r} does not exist in state {log.states[s]!r}")
        table[s, a] += chance
    require(table.any(), f"the policy names no state of the log, whose first is {log.states[0]!r}")
    return table


def action_chances(actions: list[Hashable], choices: Iterable[Any]) -> Floats:
    """[choices, A + 1], for millions of them. The last column is for no choice."""
    named: dict[Hashable, int] = {}
    rows, codes, chances = [], [], []
    for row, choice in enumerate(choices):
        plain = isinstance(choice, str | int)
        for name, chance in ((choice, 1),) if plain else law_of(choice, "the policy").items():
            if chance:
                rows.append(row)
                codes.append(named.setdefault(name, len(named)))
                chances.append(chance)
    at = np.array(positions(actions, named))
    for name in (x for x, a in zip(named, at, strict=True) if a == UNNAMED):
        require(pd.isna(name) is True, f"the policy takes {name!r}, which the log never does")
    table = np.zeros((rows[-1] + 1, len(actions) + 1), np.float32)
    np.add.at(table, (np.array(rows), at[codes]), chances)
    return table  # type: ignore[return-value]


def start_law(log: Log, start: Any) -> Floats:
    law, chances = np.zeros(len(log.states)), law_of(start, "`start`")
    for s, (state, chance) in zip(positions(log.states, chances), chances.items(), strict=True):
        require(s != UNNAMED, f"`start` names {state!r}, which is no state of the log")
        law[s] += chance
    return law


def law_of(choice: Any, owner: str) -> dict[Hashable, float]:
    """One name, or {name: probability}."""
    if not hasattr(choice, "items"):
        if isinstance(choice, np.ndarray) and not choice.ndim:
            choice = choice.item()
        if not isinstance(choice, Hashable):
            raise InputError(f"{owner} must be one name, or {{name: probability}}")
        return {choice: 1.0}
    chances = dict(choice.items())
    if not (
        all(isinstance(p, Real) and float(p) >= 0 for p in chances.values())
        and abs((total := sum(chances.values())) - 1) <= _SLACK
    ):
        raise InputError(f"{owner} needs probabilities that sum to 1, not {chances!r:.80}")
    return {name: p / total for name, p in chances.items()}


def _spread(names: list[Any], taken: Ints, columns: tuple[str, ...]) -> pd.DataFrame:
    """Names of several parts get a column for each."""
    rows = [(name,) for name in names] if len(columns) == 1 else names
    table = pd.DataFrame(rows, range(len(rows)), list(columns), object)
    return table.iloc[taken].reset_index(drop=True).infer_objects()
