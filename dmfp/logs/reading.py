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
from .episodes import LogRows, in_episodes, linked, with_ends
from .files import read_file, reading
from .headers import asked, no_state
from .labels import UNNAMED
from .log import Log
from .numbering import episode_numbers, numbered
from .resets import count_streams, without_resets
from .sheet import Sheet, from_frame, require_few
from .totals import require_no_totals
from .unused import require_no_hidden_role, spare_cells


def read_log(source: Any, *, allowed: Allowed | None = None, **columns: Any) -> Log:
    """Check and number a log: a data frame, a CSV or Parquet file, or a local Minari data set.

    `allowed` gives the actions that exist in a state, as a mapping, a function of the state, or a
    table of pairs. The other keywords are the fields of `Columns`. A `Log` is taken as it is.
    """
    options = _options(columns)
    if isinstance(source, Log):
        if allowed is None:
            return source
        return with_allowed(source, allowed, options, lambda row: f"row {row} of the log")
    sheet = _open(source, options)
    log, order = _assemble(sheet)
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


def _assemble(sheet: Sheet) -> tuple[Log, Ints]:
    """The log, and for each of its rows the row of the sheet."""
    n, given = len(sheet), "next_state" in sheet.cells
    require(n, f"{sheet.name} has no rows")
    reward, truncated = rewards(sheet), flags(sheet, "truncated")
    terminated = flags(sheet, "terminated") | _are_single_decisions(sheet)
    actions, action = numbered(sheet, "action")
    require_few(len(actions), "action", actions.names)
    points, codes = numbered(sheet, "state", terminated if given else None)
    arrived = codes[n:] if given else np.full(n, UNNAMED, np.int32)
    position = np.arange(n, dtype=np.int32)
    rows = LogRows(position, codes[:n], action, reward, arrived, terminated, truncated, terminated)
    require_no_totals(sheet, rows)
    streams = count_streams(rows)
    rows = without_resets(sheet, in_episodes(sheet, rows, streams), points, streams)
    rows = linked(sheet, rows, points)
    spare = spare_cells(sheet, rows)
    require_no_hidden_role(sheet, rows, points, spare)
    stated = points.names or asked(sheet.columns, "state") == [""] or rows.terminated.all()
    require(stated, no_state(sheet.name))
    rows = with_ends(sheet, rows)

    shown = np.zeros(len(points) + 1, bool)  # leave out names that are only the ends of episodes
    shown[rows.state] = shown[rows.next_state] = True
    moved = np.cumsum(shown, dtype=np.int32) - 1
    moved[UNNAMED] = UNNAMED
    log = Log(
        episode=np.cumsum(rows.last, dtype=np.int32) - rows.last,
        state=moved[rows.state],
        action=rows.action,
        reward=rows.reward,
        next_state=moved[rows.next_state],
        terminated=rows.terminated,
        points=points.take(shown[:-1]),
        actions=list(actions),
        action_columns=actions.names,
        spare=spare,
    )
    return log, rows.position


def _are_single_decisions(sheet: Sheet) -> bool:
    """As in a bandit's log, which has no state, and says nothing of longer episodes."""
    if sheet.cells["state"] or "terminated" in sheet.cells or sheet.columns.episodes_end:
        return False
    return "episode" not in sheet.cells or episode_numbers(sheet).max() + 1 == len(sheet)
