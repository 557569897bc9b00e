"""Logs that were written from a Gymnasium vector environment.

Its copies take turns, a row each. After an episode, by default, a copy spends one step on its
reset: that row starts from the final observation, pays 0, and ignores its action. With same-step
resets, an episode's last row shows the next episode's first state in the place of its own outcome.
"""

import numpy as np

from dmfp_core.numerics.arrays import Bools

from .dependence import coarse, restarts
from .episodes import LogRows
from .labels import UNNAMED
from .points import Points
from .sheet import Sheet

_MOST_COPIES, _LOOKED_AT = 4096, 20_000
_MODES = (
    "pass `autoreset='next-step'` to leave out the rows of a vector environment's resets, "
    "`autoreset='same-step'` if last rows show the state after the reset, or else "
    "`autoreset='disabled'`"
)


def count_streams(rows: LogRows) -> int:
    """The least distance at which every row's next state is the state of a later row, else 1."""
    head = rows.take(np.arange(min(len(rows.state), _LOOKED_AT)))
    going = np.flatnonzero(~head.flagged & (head.next_state != UNNAMED))
    for lag in range(1, min(len(head.state) // 20, _MOST_COPIES) + 1):
        inside = going[going + lag < len(head.state)]
        if (head.next_state[inside] == head.state[inside + lag]).all():
            return lag if inside.size >= 20 else 1
    return 1


def without_resets(sheet: Sheet, rows: LogRows, points: Points, streams: int) -> LogRows:
    """`rows` are in the order of their episodes."""
    mode, given = sheet.columns.autoreset, "next_state" in sheet.cells
    ends = rows.flagged | rows.last
    if mode == "same-step":
        return rows._replace(next_state=np.where(ends, UNNAMED, rows.next_state))
    if mode == "disabled" or not points.names:
        return rows
    idle = np.roll(ends, 1) & (rows.reward == 0) & ~rows.flagged
    idle[0] = False
    if given:
        idle &= np.isin(rows.state, rows.next_state[rows.flagged])
    if mode == "next-step":
        idle &= rows.position >= streams
        last = rows.last | np.roll(idle & rows.last, -1)
        return rows._replace(last=last).take(~idle)
    if _are_resets(rows, idle, given, streams):
        problem = f"the first row of each later episode looks like a reset; {_MODES}"
        sheet.refuse(rows.position[idle & (rows.position >= streams)], problem)
    cut = ends & ~rows.terminated & (rows.next_state != UNNAMED)
    if cut[:-1].any() and (rows.next_state == np.roll(rows.state, -1))[:-1][cut[:-1]].mean() > 0.9:
        going = np.flatnonzero(~rows.terminated & (rows.next_state != UNNAMED))[:200_000]
        moves = [
            coarse(x[np.append(rows.state[going], rows.next_state[going])]).reshape(2, -1)
            for x in points.columns[:8]
        ]
        if restarts(cut[going], moves):
            problem = f"its next state looks like that after a reset; {_MODES}"
            sheet.refuse(rows.position[cut], problem)
    return rows


def _are_resets(rows: LogRows, idle: Bools, given: bool, streams: int) -> bool:
    """Judged on the later half of the episodes, since each copy's first has no reset before it."""
    begins = np.flatnonzero((rows.flagged | rows.last)[:-1]) + 1
    begins = begins[rows.position[begins] >= np.median(rows.position)]
    if len(begins) < 2 or idle[begins].mean() < (0.8 if given else 1):
        return False
    begins = begins[idle[begins]]
    arrived = rows.next_state[begins] if given else np.roll(rows.state, -1)[begins]
    starts, arrivals = (
        np.mean(rows.state[begins] == rows.state[0]),
        np.mean(arrived == rows.state[0]),
    )
    if not given:
        return bool(
            len(begins) >= 10 and (rows.reward[0] != 0 or (starts < 0.5 and arrivals > 0.9))
        )
    by_position = np.argsort(rows.position)
    before = by_position[rows.position[begins] - streams]
    adjacent = (rows.next_state[before] == rows.state[begins]).mean() > 0.8
    final = np.setdiff1d(rows.next_state[rows.terminated], rows.next_state[~rows.flagged])
    return bool(
        starts <= arrivals and (adjacent or np.isin(rows.state[begins], final).mean() > 0.5)
    )
