"""Read a log of transitions from a data frame, a file or a Minari data set."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dmfp_core.errors import require

from .cells import flags, rewards
from .columns import Columns
from .episodes import episode_order, last_rows, unflagged_ends
from .files import read_file
from .labels import numbered
from .log import UNNAMED, Log
from .sheet import Sheet, from_frame


def read_log(source: Any, *, allowed: Any = None, **columns: Any) -> Log:
    """Check and number a log. The keywords are the fields of `Columns`."""
    if isinstance(source, Log):
        return source
    options = Columns(**columns)
    if isinstance(source, pd.DataFrame):
        sheet = from_frame(source, options, "the data frame", False)
    else:
        sheet = read_file(Path(source), options, False)
    return _assemble(sheet)[0]


def _assemble(sheet: Sheet) -> tuple[Log, np.ndarray]:
    n = len(sheet)
    require(n, "the log has no rows")
    reward = rewards(sheet)
    terminated, truncated = flags(sheet, "terminated"), flags(sheet, "truncated")
    actions, action = numbered(sheet, "action")
    order, last = episode_order(sheet)
    given = "next_state" in sheet.cells
    states, codes = numbered(sheet, "state", terminated if given else None)
    state, terminated, truncated = codes[:n][order], terminated[order], truncated[order]
    following = np.roll(state, -1)
    next_state = codes[n:][order] if given else following
    broken = (next_state != following) & (next_state != UNNAMED)
    last = last_rows(sheet, order, last, terminated | truncated, broken)
    if "terminated" not in sheet.cells:
        terminated = unflagged_ends(sheet, last, truncated)
    next_state[terminated if given else last] = UNNAMED
    log = Log(
        episode=np.cumsum(last, dtype=np.int32) - last,
        state=state,
        action=action[order],
        reward=reward[order],
        next_state=next_state,
        terminated=terminated,
        states=states,
        actions=actions,
        state_columns=tuple(str(x.name) for x in sheet.cells["state"]),
        action_columns=tuple(str(x.name) for x in sheet.cells["action"]),
    )
    return log, order
