"""Refuse a log whose unused columns behave like a role that it lacks, whatever their names."""

from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd

from dmfp_core.errors import InputError
from dmfp_core.numerics.arrays import Bools, Ints

from .cells import FLAGS, as_numbers, decimal_mark, words
from .columns import Mark
from .dependence import SURE, coarse, information, restarts
from .episodes import LogRows
from .headers import asked
from .points import Points, has_fractions
from .sheet import Sheet

_STATE_COLUMNS = 8
"""The most that are looked at."""


def _typed(values: np.ndarray, codes: Ints, mark: Mark = ".") -> np.ndarray:
    """Numbers if nearly all are numbers, flags or times, and otherwise text in lower case."""
    found = as_numbers(values, mark)
    if values.dtype != object or np.isfinite(found).all():
        return found[codes]
    text = words(values)
    filled = ~text.isin(["", "na", "nan", "n/a", "null"])[codes]
    dates = text.str.upper().where(text.str.match(r"\d{4}-\d\d"))
    times = pd.to_datetime(dates, format="ISO8601", errors="coerce", utc=True).as_unit("s")
    seconds = np.where(times.isna(), np.nan, times.to_numpy(np.int64))
    for kind in (text.map(FLAGS), found, seconds):
        typed = np.asarray(kind, float)[codes]
        if np.isnan(typed[filled]).sum() <= 0.1 * filled.sum():
            return np.where(np.isfinite(typed), typed, np.nan)
    return np.asarray(text)[codes]


def spare_cells(sheet: Sheet, rows: LogRows) -> pd.DataFrame:
    """The unused columns, the step and the episode, labelled by their index among `rows`."""
    ruled_out = {str(x).strip().casefold() for x in asked(sheet.columns, "ignore")}
    step = [x.only(sheet.sampled) for x in sheet.cells.get("step", ())]
    columns = sheet.spare + [x for x in step if str(x.name).casefold() not in ruled_out]
    index = np.flatnonzero(sheet.sampled[rows.position])
    at = (sheet.sampled.cumsum() - 1)[rows.position[index]]
    cells = {x.name: _typed(x.values, x.codes[at], decimal_mark(sheet, x) or ".") for x in columns}
    for column in sheet.cells.get("episode", ()):  # habits and outcomes may both drift
        if str(column.name).casefold() not in ruled_out:
            cells[column.name] = rows.last.cumsum()[index] - 1.0 * rows.last[index]
    return pd.DataFrame({k: pd.Series(x, index, x.dtype) for k, x in cells.items()}, index)


def require_no_hidden_role(
    sheet: Sheet, rows: LogRows, points: Points, spare: pd.DataFrame
) -> None:
    spare = spare.iloc[:, : len({x.name for x in sheet.spare})]
    lacking = {x for x in _ROLES if x not in sheet.cells and not asked(sheet.columns, x)}
    if not (points.names and lacking and spare.size):
        return
    sample = _Sample(sheet, rows, points, spare.index.to_numpy())
    for name, cells in spare.items():
        for role in sample.roles_of(cells.to_numpy()):
            if role in lacking:
                raise InputError(_message(sheet.name, name, role))


_ROLES = {
    "next_state": "the next state",
    "terminated": "a flag for the end of an episode",
    "truncated": "a flag for the end of an episode",
    "episode": "the name of an episode",
    "step": "a count of an episode's steps",
}


def _message(what: str, name: Hashable, role: str) -> str:
    either = f" or `truncated={name!r}`" * (role == "terminated")
    return (
        f"the unused column {name!r} of {what} behaves like {_ROLES[role]}: pass "
        f"`{role}={name!r}`{either} to use it, or `ignore={name!r}` to rule it out"
    )


class _Sample:
    """Rows for which the unused columns were read."""

    def __init__(self, sheet: Sheet, rows: LogRows, points: Points, index: Ints) -> None:
        self._named, self._given = "episode" in sheet.cells, "next_state" in sheet.cells
        self._rows = rows = rows.take(index)
        self._adjacent = np.append(np.diff(index) == 1, False)
        self._goes_on = self._adjacent & ~rows.last
        used, at = np.unique(rows.state, return_inverse=True)
        self._states = [_typed(x[used], at) for x in points.columns[:_STATE_COLUMNS]]
        self._kinds = [coarse(x) for x in self._states]

    def roles_of(self, cells: np.ndarray) -> Iterator[str]:
        if not self._given and any(self._is_next(cells, i) for i in range(len(self._states))):
            yield "next_state"
        numeric, later = cells.dtype != object, np.roll(cells, -1)
        for flag in self._flags(cells):
            only_last = not flag[self._goes_on].any() and self._goes_on.sum() >= 10
            if only_last and (flag & ~self._rows.flagged & self._adjacent).sum() >= 3:
                yield "terminated"
            if not self._named and self._restarts(flag, cells):
                yield from ("terminated", "truncated")
        if self._named:
            return
        changes = (cells != later) & ~pd.isna(cells)
        counts = numeric and np.mean(later > cells) > 0.4 and np.ptp(later[later <= cells]) == 0
        if counts and self._restarts(later <= cells, cells):
            yield "step"
        if pd.unique(cells).size > 0.5 * changes.sum() and self._restarts(changes, None):
            yield "episode"
        if not self._given and self._groups_a_chain(cells):
            yield "episode"

    def _is_next(self, cells: np.ndarray, column: int) -> bool:
        """It has the next row's state, or else the state's names and is no copy of it."""
        own, kinds = self._states[column], self._kinds[column]
        if (cells.dtype == object) != (own.dtype == object):
            return False
        following, before = np.roll(own, -1), np.roll(own, 1)
        moved = self._goes_on & (own != following)
        if moved.sum() >= 10 and np.mean((cells == following)[moved]) > 0.8:
            return True
        stepped = np.roll(self._goes_on, 1)
        if (
            np.mean(cells == own) > 0.95
            or np.sum((cells == before) & stepped) > 0.95 * stepped.sum()
        ):
            return False
        filled = ~pd.isna(cells) & (cells != "") & ~self._rows.terminated
        shared = pd.Index(cells[filled]).isin(own).sum() / max(filled.sum(), 1)
        if pd.unique(cells[filled]).size <= max(min(pd.unique(own).size, filled.sum() / 4) / 2, 1):
            return False
        measured = has_fractions(own) and pd.unique(own).size > len(own) / 2
        if shared > (0.2 if measured else 0.7) and (own.dtype == object or measured):
            return True
        if shared <= 0.7 and not measured:
            return False
        pairs = kinds * (self._rows.action.max() + 1) + self._rows.action
        told, sure = information(pairs, coarse(cells))
        chained = information(pairs[self._goes_on], np.roll(kinds, -1)[self._goes_on])[0]
        if measured:
            return sure > SURE and not self._named and chained < told / 10
        acted = told - information(kinds, coarse(cells))[0]
        return sure > SURE and not self._named and (acted > told / 10 or chained < told / 10)

    @staticmethod
    def _flags(cells: np.ndarray) -> Iterator[Bools]:
        """Of a column with a few values, where it has one, or any but the commonest."""
        codes = pd.factorize(cells, use_na_sentinel=False)[0]
        for code in range(codes.max() + 1) if 0 < codes.max() < 4 else ():
            yield codes != code

    def _restarts(self, marked: Bools, cells: np.ndarray | None) -> bool:
        """A column that only repeats the action, or the first state, marks no end."""
        rows, going = self._rows, self._goes_on
        for told in (rows.action, rows.state) if cells is not None else ():
            share = np.bincount(told, marked)[told] / np.bincount(told)[told]
            if not (share % 1).any() and (told is rows.action or marked[0]):
                return False
        moves = [np.stack([x, np.roll(x, -1)])[:, going] for x in self._kinds]
        likely_start = all(
            (x[1, marked[going]] == y[0]).any() for x, y in zip(moves, self._kinds, strict=True)
        )
        return (likely_start or marked.sum() < 100) and restarts(marked[going], moves)

    def _groups_a_chain(self, cells: np.ndarray) -> bool:
        """Whether rows that share a value follow one another better than adjacent rows do."""
        codes = pd.factorize(cells, use_na_sentinel=False)[0]
        order = np.argsort(codes, kind="stable")
        inside = (np.diff(codes[order]) == 0) & ~self._rows.flagged[order[:-1]]
        one, other, going = order[:-1][inside], order[1:][inside], self._goes_on
        if len(one) < 0.4 * len(cells) or information(coarse(cells), self._kinds[0])[0] > 0.2:
            return False
        grouped = np.max([information(x[one], x[other]) for x in self._kinds], axis=0)
        adjacent = max(information(x[going], np.roll(x, -1)[going])[0] for x in self._kinds)
        return bool(grouped[1] > SURE and grouped[0] > 0.25 + 3 * adjacent)
