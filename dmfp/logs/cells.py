"""Type a whole column: numbers, flags and times as people write them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd

from dmfp_core.numerics.arrays import Bools, Floats

from .columns import Mark
from .sheet import Column, Sheet

FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "1,0"), 1),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "0,0", ""), 0),
}
_OTHER: dict[Mark, Mark] = {".": ",", ",": "."}
_TIDY = str.maketrans("\u2212\u00a0\u202f\u2019\t\0\n", "-    \n?")
_AT_ONCE = 500_000


def _number(mark: Mark) -> str:
    """A line that holds one."""
    whole = rf"(?:\d++|[1-9]\d{{0,2}}(?:[{_OTHER[mark]} ']\d{{3}})+)"
    return rf" *[+-]?(?:{whole}(?:[{mark}]\d*+)?|[{mark}]\d+)(?:[eE][+-]?\d+)? *$"


def _lines(values: np.ndarray) -> Iterator[str]:
    """A line for each value that is text. One pattern then reads many values at a time."""
    for part in np.array_split(values, len(values) // _AT_ONCE + 1):
        if len(part):
            yield "\0".join([x if isinstance(x, str) else "" for x in part]).translate(_TIDY)


def _shown_mark(column: Column) -> Mark | None:
    """The decimal mark of the first value that is a number with only one of the two."""
    point, comma = _number("."), _number(",")
    telling = re.compile(rf"^(?=.*[.,])(?:(?!{comma})({point})|(?!{point}){comma})", re.M | re.A)
    for text in _lines(column.values) if column.values.dtype == object else ():
        if found := telling.search(text):
            return "." if found[1] else ","
    return None


def decimal_mark(sheet: Sheet, *columns: Column) -> Mark | None:
    """As given, or as the rewards or these columns show it."""
    shown = (_shown_mark(x) for x in (*sheet.cells.get("reward", ()), *columns))
    return sheet.columns.decimal or next(filter(None, shown), None)


def as_numbers(values: np.ndarray, mark: Mark) -> Floats:
    """NaN for what is not one."""
    if values.dtype != object or not len(values):
        return values.astype(float)
    others = re.compile(rf"^(?!{_number(mark)}).*$", re.M | re.A)
    digits = str.maketrans(mark, ".", f"{_OTHER[mark]} '")
    texts = (others.sub("nan", text).translate(digits) for text in _lines(values))
    found = np.concatenate([np.array(text.split("\n"), float) for text in texts])
    for i in np.flatnonzero(np.isnan(found)):
        if isinstance(values[i], int | float | np.number | Decimal):
            with suppress(OverflowError):
                found[i] = values[i]
    return found


def numbers(sheet: Sheet, column: Column) -> Floats:
    """For each of the column's values. Those that could be two different numbers are refused."""
    if column.values.dtype != object:
        return column.values.astype(float)
    mark = decimal_mark(sheet, column)
    found = as_numbers(column.values, mark or ".")
    if mark is None:
        either = as_numbers(column.values, ",")
        doubt = np.abs(found) > np.abs(either)  # 1,234
        if sheet.separator != ",":  # commas between cells settle that 1.234 has decimals
            doubt |= np.abs(found) < np.abs(either)
        problem = "may have decimals or thousands; pass `decimal='.'` or `decimal=','`"
        sheet.refuse(doubt[column.codes], problem, column)
    else:
        other = np.isnan(found)
        other[other] = ~np.isnan(as_numbers(column.values[other], _OTHER[mark]))
        sheet.refuse(other[column.codes], f"does not have the log's decimal mark, {mark!r}", column)
    return found


def rewards(sheet: Sheet) -> Floats:
    (column,) = sheet.cells["reward"]
    values = numbers(sheet, column)[column.codes]
    sheet.refuse(~np.isfinite(values), "is not a finite number", column)
    return values


def words(values: np.ndarray) -> pd.Index:
    return pd.Index([str(x).strip().lower() for x in values], dtype=object)


def flags(sheet: Sheet, role: str) -> Bools:
    """A column of flags, which are all false if the log has none."""
    if role not in sheet.cells:
        return np.zeros(len(sheet), bool)
    (column,) = sheet.cells[role]
    blank = column.blank()
    meanings = words(column.values).map(FLAGS).to_numpy(np.float32)[column.codes]
    problem = "is not a flag: write true or false, yes or no, 1 or 0"
    sheet.refuse(np.isnan(meanings) & ~blank, problem, column)
    if (meanings[~blank] == 0).any():
        sheet.refuse(blank, f"{column.name} is blank, but other rows spell out false")
    return np.asarray(meanings == 1)


def steps(sheet: Sheet) -> np.ndarray:
    """Numbers that order the rows as the step column does."""
    (column,) = sheet.cells["step"]
    if column.values.dtype.kind in "iu":
        return column.values.astype(np.int64)[column.codes]
    found = numbers(sheet, column)[column.codes]
    if np.isfinite(found[0]):
        sheet.refuse(~np.isfinite(found), "is not a finite number", column)
        return found
    given = pd.Index([x.strip() if isinstance(x, str) else x for x in column.values], dtype=object)
    if isinstance(given[0], pd.Timedelta):
        given = pd.Index(pd.Timestamp(0) + pd.to_timedelta(given))
    times = pd.to_datetime(given, format="ISO8601", errors="coerce", utc=True)
    sheet.refuse(
        np.asarray(times.isna())[column.codes],
        "is neither a number nor a time such as 2024-01-31 09:30; "
        "pass `step=''` to keep the order of the rows",
        column,
    )
    return np.asarray(times.to_numpy(np.int64)[column.codes])
