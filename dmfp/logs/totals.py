"""Refuse a spreadsheet's rows of totals."""

import numpy as np

from .cells import words
from .episodes import LogRows
from .sheet import Sheet

_WORDS = r"(?:grand |sub-?)?totals?:?|sum:?"
_SUMMARIES = r"(?:average|avg|mean|median|count):?"


def require_no_totals(sheet: Sheet, rows: LogRows) -> None:
    """A row is one if its reward sums others, and it is called so or has a name of its own."""
    reward, called = rows.reward, np.zeros(len(sheet), np.int16)
    for column in (x for role in ("episode", "state", "action") for x in sheet.cells.get(role, ())):
        if column.values.dtype == object and len(column.values) < 1_000_000:
            called += np.asarray(words(column.values).str.fullmatch(_WORDS))[column.codes]
    marked = np.flatnonzero(called)
    above = np.cumsum(np.where(called, 0, reward))[marked]
    sums = [above - np.append(0, above[:-1]), reward[called == 0].sum()]
    summed = np.any([np.isclose(reward[marked], x, 1e-3, 0) for x in sums], axis=0)
    named = len(marked) < len(sheet) / 20 and (called[marked] > 1).all()
    found = marked.tolist() if named or (summed.all() and reward[marked].any()) else []
    for row in (0, len(reward) - 1) if len(reward) > 11 else ():
        others = np.delete(reward, row)
        large = abs(reward[row]) > np.abs(others).max() and np.count_nonzero(others) > 3
        if large and np.isclose(reward[row], others.sum(), 1e-3, 0):
            found += [row] * any(np.sum(x == x[row]) == 1 for x in (rows.state, rows.action))
    last = sheet.cells["action"][0].only(np.array([-1])).values
    if words(last).str.fullmatch(_SUMMARIES)[0] and np.sum(rows.action == rows.action[-1]) == 1:
        found += [len(reward) - 1] * (len(reward) > 11)
    sheet.refuse(np.array(found, int), "it looks like a row of totals; remove it")
