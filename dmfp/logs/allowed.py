"""Add to a log the actions that exist in each of its states."""

import os
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dmfp_core.errors import InputError, require
from dmfp_core.numerics.arrays import Ints

from .columns import Columns
from .files import read_file
from .labels import UNNAMED, in_order, plain_value, positions
from .log import Log
from .numbering import numbered
from .sheet import from_frame, require_pairs

Allowed = (
    Mapping[Any, Iterable[Any]]
    | Callable[[Any], Iterable[Any] | None]
    | pd.DataFrame
    | str
    | os.PathLike[str]
)
_Pairs = tuple[list[Any], Ints, list[Any], Ints]
"""Names of states, an index into them for each pair, and the same for actions."""


def with_allowed(log: Log, allowed: Allowed, columns: Columns, where: Callable[[int], str]) -> Log:
    """States that the log never shows are ignored. `where` names a row of the log."""
    states, state, named, action = _pairs(log, allowed, columns)
    rows = np.array(positions(log.states, states), np.int32)
    require(
        (rows != UNNAMED).any() or not states,
        f"`allowed` names no state of the log: it has {states[:3]} and the log {log.states[:3]}",
    )
    at = positions(log.actions, named)
    new = list(dict.fromkeys(plain_value(x) for x, i in zip(named, at, strict=True) if i < 0))
    require(None not in new, "`allowed` has a blank action")
    require(
        len({isinstance(x, tuple) and len(x) for x in log.actions + new}) == 1
        or len(log.action_columns) == 1,
        f"`allowed` has the actions {new[:3]}, but an action is a tuple of {log.action_columns}",
    )
    actions, moved = in_order(log.actions + new)
    require_pairs(len(log.states), len(actions))
    mask = np.ones((len(log.states) + 1, len(actions)), bool)  # the last row takes unknown states
    mask[rows] = False
    mask[rows[state], np.array(positions(actions, named), np.int32)[action]] = True
    log = replace(log, action=moved[log.action], actions=actions, allowed=mask[:-1])

    if (barred := ~mask[log.state, log.action]).any():
        row = int(barred.argmax())
        raise InputError(
            f"{where(row)}: the action {actions[log.action[row]]!r} is taken in the state "
            f"{log.states[log.state[row]]!r}, where `allowed` does not have it"
        )
    if (stuck := ~mask[:-1].any(axis=1)).any():
        row = int((log.next_state == stuck.argmax()).argmax())
        raise InputError(
            f"{where(row)} leads to {log.states[stuck.argmax()]!r}, where `allowed` has no "
            "action; flag the row as terminated, or allow one"
        )
    return log


def _pairs(log: Log, allowed: Allowed, columns: Columns) -> _Pairs:
    if isinstance(allowed, pd.DataFrame | str | os.PathLike):
        columns = replace(columns, state=log.state_columns or ("",), action=log.action_columns)
        if isinstance(allowed, pd.DataFrame):
            sheet = from_frame(allowed, columns, "the frame in `allowed`", pairs=True)
        else:
            sheet = read_file(allowed, columns, pairs=True)
        (states, state), (actions, action) = numbered(sheet, "state"), numbered(sheet, "action")
        return list(states), state, list(actions), action
    if isinstance(allowed, Mapping):
        return _listed(allowed.items())
    require(
        callable(allowed),
        "`allowed` must be a mapping from states to actions, a function of the state, a data frame "
        f"or a file, got {type(allowed).__name__}",
    )
    return _listed((state, allowed(state)) for state in log.states)


def _listed(entries: Iterable[tuple[Any, Any]]) -> _Pairs:
    states, counts, codes = [], [], []
    named: dict[Hashable, int] = {}
    for state, actions in entries:
        if actions is None:
            continue
        if isinstance(actions, str | bytes) or not isinstance(actions, Iterable):
            raise InputError(
                f"`allowed` must give a list of actions, got {actions!r} for {state!r}"
            )
        own = [x if isinstance(x, Hashable) else plain_value(x) for x in actions]
        codes += [named.setdefault(x, len(named)) for x in own]
        states.append(state)
        counts.append(len(own))
    state = np.repeat(np.arange(len(states), dtype=np.int32), counts)
    return states, state, list(named), np.array(codes, np.int32)
