"""Read numbers, flags and times as people write them."""

from typing import Literal

import numpy as np
import pandas as pd

from dmfp_core.arrays import Bools, Floats

from .sheet import Sheet, distinct

Mark = Literal[".", ","]
EITHER = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
"""A number whose one mark may set off decimals or thousands."""
FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "1,0"), 1),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "0,0", ""), 0),
}


def _pattern(mark: Mark) -> str:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{_other(mark)} ']\d{{3}})+|\d+)"
    return rf"[+-]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"


def _other(mark: Mark) -> Mark:
    return "," if mark == "." else "."


def _tidy(values: pd.Index) -> pd.Index:
    text = values.astype(str).str.strip().str.replace("\u2212", "-")
    return text.str.replace("[\u00a0\u202f\u2019]", " ", regex=True)


def shown_mark(values: pd.Index) -> Mark | None:
    """The decimal mark of the first value that is a number with only one of the two."""
    text = _tidy(values)
    point, comma = (np.asarray(text.str.fullmatch(_pattern(x))) for x in (".", ","))
    telling = point != comma
    return None if not telling.any() else "." if point[telling.argmax()] else ","


def _parse(sheet: Sheet, column: pd.Series) -> Floats:
    """The column as numbers, with NaN for what is not one."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan, copy=True)
    codes, values = distinct(column)
    text = _tidy(values)
    mark = sheet.columns.decimal or shown_mark(text) or sheet.usual_mark
    if mark is None:
        sheet.refuse(
            np.append(text.str.fullmatch(EITHER), False)[codes],
            "may have decimals or thousands; pass `decimal='.'` or `decimal=','`",
            column,
        )
    mark = mark or "."
    valid = np.asarray(text.str.fullmatch(_pattern(mark)))
    digits = text[valid].str.replace(f"[{_other(mark)} ']", "", regex=True).str.replace(mark, ".")
    parsed = np.full(len(values) + 1, np.nan)
    parsed[:-1][valid] = digits.astype(np.float64)
    if values.dtype == object:  # numbers among text have no mark to read
        typed = np.array([isinstance(x, int | float | np.number) for x in values], bool)
        parsed[:-1][typed] = values[typed].astype(np.float64)
    other = np.append(text.str.fullmatch(_pattern(_other(mark))), False) & np.isnan(parsed)
    sheet.refuse(other[codes], f"does not have the log's decimal mark, {mark!r}", column)
    return np.asarray(parsed[codes])


def rewards(sheet: Sheet) -> Floats:
    (column,) = sheet.cells["reward"]
    values = _parse(sheet, column)
    sheet.refuse(~np.isfinite(values), "is not a finite number", column)
    return values


def flags(sheet: Sheet, role: str) -> Bools:
    """A column of flags, which are all false if the log has none."""
    if role not in sheet.cells:
        return np.zeros(len(sheet), bool)
    (column,) = sheet.cells[role]
    codes, values = distinct(column)
    meanings = values.astype(str).str.strip().str.lower().map(FLAGS)
    flagged = np.append(meanings.to_numpy(np.float32), np.float32(0))[codes]
    sheet.refuse(np.isnan(flagged), "is not a flag: write true or false, yes or no, 1 or 0", column)
    return np.asarray(flagged == 1)


def steps(sheet: Sheet) -> np.ndarray:
    """Numbers that order the rows as the step column does."""
    (column,) = sheet.cells["step"]
    if column.dtype.kind not in "iumM":
        numbers = _parse(sheet, column)
        if np.isfinite(numbers[0]):
            sheet.refuse(~np.isfinite(numbers), "is not a finite number", column)
            return numbers
        codes, values = distinct(column)
        times = pd.to_datetime(_tidy(values), format="ISO8601", errors="coerce", utc=True)
        sheet.refuse(
            np.append(times.isna(), True)[codes],
            "is neither a number nor a time such as 2024-01-31 09:30; "
            "pass `step=''` to keep the order of the rows",
            column,
        )
        return np.asarray(times.to_numpy(np.int64)[codes])
    sheet.refuse(column.isna().to_numpy(), "", column)
    return column.astype(np.int64).to_numpy()
