"""A log's cells as they were found, and where each row came from."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dmfp_core.errors import InputError, require
from dmfp_core.numerics.arrays import Bools, Ints

from .columns import Columns
from .headers import SPARE, find_roles

MAX_ROWS = 100_000_000
MAX_STATES = 1_000_000
MAX_PAIRS = 20_000_000
SAMPLE = 200_000
"""The most rows of the unused columns that are looked at."""


class Column(NamedTuple):
    name: Hashable
    codes: Ints
    """Each row's index among the `values`."""
    values: np.ndarray
    """Numbers, or else objects. They may repeat."""

    @classmethod
    def of(cls, cells: pd.Series) -> "Column":
        try:
            codes, found = pd.factorize(cells)
        except (TypeError, NotImplementedError):  # lists or arrays, which cannot be hashed
            codes, found = pd.factorize(cells.astype(object).map(_hashable))
        values = np.asarray(found)
        values = values if values.dtype.kind in "iuf" else found.to_numpy(object)
        if (codes < 0).any():
            values = values if values.dtype.kind == "f" else values.astype(object)
            values = np.append(values, np.nan if values.dtype.kind == "f" else "")
        return cls(cells.name, codes.astype(np.int32) % max(len(values), 1), values)

    def only(self, rows: Bools | Ints) -> "Column":
        """Without the values that these rows lack."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.values)) > 0
        return Column(self.name, (used.cumsum(dtype=np.int32) - 1)[codes], self.values[used])

    def blank(self, rows: Bools | slice = np.s_[:]) -> Bools:
        _, codes, values = self.only(rows)  # type: ignore[arg-type]
        if values.dtype != object:
            return np.asarray(np.isnan(values)[codes])
        return np.array([isinstance(x, str) and not x.strip() for x in values], bool)[codes]


def _hashable(cell: object) -> object:
    if isinstance(cell, dict):
        cell = list(cell.values())
    if isinstance(cell, list | tuple | np.ndarray) and np.iterable(cell):
        return tuple(map(_hashable, cell))
    return cell if isinstance(cell, Hashable) else str(cell)


def _unpacked(column: Column) -> list[Column]:
    """A column of arrays of measurements is a column for each of their numbers."""
    first = next((x for x in column.values[:100] if isinstance(x, tuple)), ())
    sample = (y for x in column.values[:100] if isinstance(x, tuple) for y in x)
    if not any(isinstance(x, float | np.floating) and x % 1 > 0 for x in sample):
        return [column]
    parts = [x if isinstance(x, tuple) and len(x) == len(first) else () for x in column.values]
    return [
        Column(f"{column.name}_{i}", column.codes, x.to_numpy())
        for i, x in pd.DataFrame(parts).items()
    ]


@dataclass(eq=False)
class Sheet:
    cells: dict[str, list[Column]]
    """The columns of each role that the log has. Those of `SPARE` have only the `sampled` rows."""
    name: str
    place: Callable[[int], str]
    """Words for the row that stood at this position, such as "line 7 of log.csv"."""
    columns: Columns
    separator: str = ""
    """That of a text file. Such a file has no types, so its "3" stands for a number."""
    rows: Ints = field(init=False)
    """Where each row stood. Empty ones are left out."""

    def __post_init__(self) -> None:
        self.rows = np.arange(len(self.cells["action"][0].codes), dtype=np.int32)
        self.sampled, self.spare = sampled(len(self)), self.cells.pop(SPARE, [])
        for role in {"state", "next_state"} & self.cells.keys():
            self.cells[role] = [y for x in self.cells[role] for y in _unpacked(x)]
        empty = np.ones(len(self), bool)
        for role in sorted(self.cells, key=lambda role: role != "action"):
            for column in self.cells[role] if empty.any() else ():
                empty[empty] = column.blank(empty)
        if empty.any():
            self.keep(~empty)

    def __len__(self) -> int:
        return len(self.rows)

    def keep(self, rows: Bools) -> None:
        self.cells = {role: [x.only(rows) for x in group] for role, group in self.cells.items()}
        self.spare = [x.only(rows[self.sampled]) for x in self.spare]
        self.rows, self.sampled = self.rows[rows], self.sampled[rows]

    def where(self, row: int | np.integer) -> str:
        return self.place(int(self.rows[row]))

    def refuse(self, bad: Bools | Ints, problem: str, column: Column | None = None) -> None:
        """Name the first bad row, if there is one, and quote its cell in `column`."""
        rows = np.flatnonzero(bad) if bad.dtype == bool else bad
        if not rows.size:
            return
        if column is not None:
            cell = column.only(rows[:1])
            shown = "is blank" if cell.blank()[0] else f"{cell.values.tolist()[0]!r:.60} {problem}"
            problem = f"{column.name} {shown}"
        more = f" (and {rows.size - 1:,} more)" * (rows.size > 1)
        raise InputError(f"{self.where(rows[0])}{more}: {problem}")


def sampled(n_rows: int) -> Bools:
    """Stretches of a thousand rows, spread evenly."""
    return np.resize(np.arange(1000 * -(-n_rows // SAMPLE)) < 1000, n_rows)


def require_rows(n_rows: int, what: str) -> None:
    require(
        n_rows <= MAX_ROWS,
        f"{what} has more than {MAX_ROWS:,} rows, which is the limit; sample its episodes",
    )


def require_pairs(n_states: int, n_actions: int) -> None:
    require(
        n_states * n_actions <= MAX_PAIRS,
        f"{n_states:,} states and {n_actions:,} actions make more than {MAX_PAIRS:,} pairs, which "
        "is the limit; merge them, or name other columns with `state` and `action`",
    )


def require_few(count: int, role: str, columns: tuple[str, ...]) -> None:
    require(
        count <= MAX_STATES,
        f"{', '.join(columns):.80} has more than {MAX_STATES:,} different values, which is the "
        f"limit for {role}s; merge them, or name other columns with `{role}`",
    )


def from_frame(frame: pd.DataFrame, columns: Columns, what: str, pairs: bool = False) -> Sheet:
    """A row is named by its label, or by its position where labels repeat or are columns."""
    require_rows(len(frame), what)
    if levels := [x for x in frame.index.names if x is not None and x not in frame.columns]:
        frame = frame.reset_index(levels)
    labels, some = frame.index, sampled(len(frame))

    def place(row: Any) -> str:
        label = labels[[row]].tolist()[0] if labels.is_unique else row
        return f"row {label!r}{'' if labels.is_unique else ' by position'} of {what}"

    cells = {
        role: [Column.of(frame.iloc[some if role == SPARE else slice(None), i]) for i in group]
        for role, group in find_roles(list(frame.columns), columns, what, pairs).items()
    }
    return Sheet(cells, what, place, columns)
