"""Read a log of transitions from a data frame, a file or a Minari data set."""

import os
import typing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dmfp_core.errors import InputError, require, unknown
from dmfp_core.numerics.arrays import Ints
from dmfp_core.options import choices

from .allowed import Allowed, with_allowed
from .cells import flags, rewards
from .columns import Columns
from .datasets import is_dataset, read_dataset
from .episodes import episode_order, last_rows, unflagged_ends
from .files import read_file, reading
from .labels import numbered, require_discrete
from .log import UNNAMED, Log
from .sheet import Sheet, from_frame, require_pairs


def read_log(
    source: Any, *, allowed: Allowed | None = None, continuous: bool = False, **columns: Any
) -> Log:
    """Check and number a log: a data frame, a CSV or Parquet file, or a local Minari data set.

    `allowed` gives the actions that exist in a state, as a mapping, a function of the state, or a
    table of pairs. The other keywords are the fields of `Columns`. A `Log` is taken as it is.
    States and actions that look `continuous` are refused, unless that is true.
    """
    options = _options(columns)
    if isinstance(source, Log):
        if allowed is None:
            return source
        return with_allowed(source, allowed, options, lambda row: f"row {row} of the log")
    sheet = _open(source, options)
    log, order = _assemble(sheet, continuous)
    if allowed is None:
        return log
    return with_allowed(log, allowed, options, lambda row: sheet.where(order[row]))


def _options(given: dict[str, Any]) -> Columns:
    hints = typing.get_type_hints(Columns)
    for name, value in given.items():
        if name not in hints:
            raise unknown("argument", name, [*hints, "allowed"])
        valid = choices(hints[name])
        require(
            not valid or value is None or value in valid,
            f"`{name}` must be one of {', '.join(map(repr, valid))}, got {value!r}",
        )
    return Columns(**{name: value for name, value in given.items() if value is not None})


def _open(source: Any, options: Columns) -> Sheet:
    if isinstance(source, pd.DataFrame):
        return from_frame(source, options, "the data frame")
    if isinstance(source, os.PathLike):
        source = Path(source)
    with reading(source, ""):
        dataset = is_dataset(source)
    if dataset:
        for name, default in vars(Columns()).items():
            require(getattr(options, name) == default, f"`{name}` does not apply to Minari data")
        return read_dataset(source)
    if isinstance(source, str | Path):
        return read_file(source, options)
    raise InputError(
        "a log is a pandas data frame, the path of a CSV or Parquet file, or a Minari data set; "
        f"got {type(source).__name__}"
    )


def _assemble(sheet: Sheet, continuous: bool) -> tuple[Log, Ints]:
    """The log, and for each of its rows the row of the sheet."""
    n, given = len(sheet), "next_state" in sheet.cells
    require(n, f"{sheet.name} has no rows")
    reward = rewards(sheet)
    terminated, truncated = flags(sheet, "terminated"), flags(sheet, "truncated")
    order, last = episode_order(sheet)
    actions, action = numbered(sheet, "action")
    states, codes = numbered(sheet, "state", terminated if given else None)
    if not continuous:
        require_discrete(sheet, "action", actions, action)
        require_discrete(sheet, "state", states, codes[:n])
        require_pairs(len(states), len(actions))

    state, terminated, truncated = codes[:n][order], terminated[order], truncated[order]
    following = np.roll(state, -1)
    next_state = codes[n:][order] if given else following
    last = last_rows(sheet, order, last, terminated | truncated, next_state, following)
    if "terminated" not in sheet.cells:
        terminated = unflagged_ends(sheet, last, truncated)
    next_state[terminated if given else last] = UNNAMED

    shown = np.zeros(len(states) + 1, bool)  # leave out names that are only the ends of episodes
    shown[state] = shown[next_state] = True
    kept, moved = np.flatnonzero(shown[:-1]), np.cumsum(shown, dtype=np.int32) - 1
    moved[UNNAMED] = UNNAMED
    log = Log(
        episode=np.cumsum(last, dtype=np.int32) - last,
        state=moved[state],
        action=action[order],
        reward=reward[order],
        next_state=moved[next_state],
        terminated=terminated,
        states=[states[i] for i in kept.tolist()],
        actions=actions,
        state_columns=tuple(str(x.name) for x in sheet.cells["state"]),
        action_columns=tuple(str(x.name) for x in sheet.cells["action"]),
    )
    return log, order
