"""Put a log's rows in the order of its episodes, and settle how each episode goes on and ends."""

from typing import NamedTuple

import numpy as np

from dmfp_core.errors import InputError, require
from dmfp_core.numerics.arrays import Bools, Floats, Ints

from .cells import steps
from .labels import UNNAMED
from .numbering import episode_numbers
from .points import Points
from .sheet import Sheet


class LogRows(NamedTuple):
    """A log's rows, with states as indices."""

    position: Ints
    """In the sheet."""
    state: Ints
    action: Ints
    reward: Floats
    next_state: Ints
    terminated: Bools
    truncated: Bools
    last: Bools
    """Whether the episode and step columns make it the last of an episode."""

    def take(self, which: Ints | Bools) -> "LogRows":
        return LogRows._make(x[which] for x in self)

    @property
    def flagged(self) -> Bools:
        return self.terminated | self.truncated


def in_episodes(sheet: Sheet, rows: LogRows, streams: int) -> LogRows:
    """Without an episode column, the rows of so many `streams` take turns."""
    named = "episode" in sheet.cells
    ids = episode_numbers(sheet) if named else rows.position % streams
    order = np.argsort(ids, kind="stable")
    last = np.append(np.diff(ids[order]) != 0, True)
    if "step" in sheet.cells and (stalls := _stalls((step := steps(sheet))[order], last)).any():
        by_step = np.lexsort((step, ids))
        if not (ties := _stalls(step[by_step], last)).any():
            order = by_step
        elif named:
            one, other = by_step[ties.argmax() :][:2]
            raise InputError(
                f"{sheet.where(other)}: its episode has this {sheet.cells['step'][0].name} "
                f"already, at {sheet.where(one)}; remove one, or pass `step=''` to keep the "
                "order of the rows"
            )
        else:  # the count starts again with each episode
            last |= stalls
            require(
                "next_state" in sheet.cells or np.mean(stalls & ~rows.flagged[order]) <= 0.5,
                f"most rows of {sheet.name} have no later step in the next row, so episodes seem "
                "to be mixed; name the column that tells them apart with `episode`",
            )
    return rows.take(order)._replace(last=last)


def _stalls(step: np.ndarray, last: Bools) -> Bools:
    return np.asarray(np.append(step[1:] <= step[:-1], False) & ~last)


def linked(sheet: Sheet, rows: LogRows, points: Points) -> LogRows:
    """With the next states that follow from the order, and every last row of an episode."""
    following, given = np.roll(rows.state, -1), "next_state" in sheet.cells
    goes_on, blank = ~rows.last & ~rows.flagged, rows.next_state == UNNAMED
    sheet.refuse(
        rows.position[blank & goes_on & given],
        "the next state is blank, but the episode goes on; fill it in, flag the row, or pass "
        "`next_state=''` to use the next row's",
    )
    broken, skips = points.differ(rows.next_state, following) & ~blank & goes_on, goes_on & False
    if "step" in sheet.cells:
        strides = np.append(np.diff(steps(sheet)[rows.position]), 0)
        if np.sum((strides > 1) & goes_on) <= np.sum((strides == 1) & goes_on):
            skips = (strides > 1) & goes_on
    sheet.refuse(
        rows.position[skips & (not given)],
        "steps are missing before the row that gives its next state; add them, or a column "
        "next_state, or sort the rows and pass `step=''`",
    )
    if "episode" not in sheet.cells:
        last = ~goes_on | broken
    elif (early := rows.flagged & ~rows.last).any():
        end, after = rows.position[early.argmax() :][:2]
        raise InputError(
            f"{sheet.where(after)}: its episode has already ended, at {sheet.where(end)}; give "
            "each episode a name of its own, order the rows with `step`, or pass `episode=''` to "
            "begin an episode after each flag"
        )
    else:
        last = rows.last
        sheet.refuse(
            rows.position[broken & ~skips],
            "the episode's next row has another state than this row's next state; order the rows "
            "with `step`, or pass `episode=''` to begin an episode at each such break",
        )
    next_state = rows.next_state if given else np.where(last, UNNAMED, following)
    return rows._replace(next_state=next_state, last=last)


def with_ends(sheet: Sheet, rows: LogRows) -> LogRows:
    """With the terminations of a log that has no column for them."""
    if "terminated" not in sheet.cells and not rows.terminated.all():
        require(
            sheet.columns.episodes_end or rows.last.sum() == 1,
            f"{sheet.name} has {rows.last.sum():,} episodes and no terminated column: name one "
            "with `terminated`, or pass `episodes_end='terminated'` if nothing more can be earned "
            "after an episode's last row, or `episodes_end='truncated'` if the record only stops",
        )
        ends = rows.last & ~rows.truncated & (sheet.columns.episodes_end == "terminated")
        rows = rows._replace(terminated=ends)
    return rows._replace(next_state=np.where(rows.terminated, UNNAMED, rows.next_state))
