"""Number the states, actions or episodes of a log."""

import math
import re
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd

from dmfp_core.errors import require
from dmfp_core.numerics.arrays import Bools, Floats, Ints

from .cells import as_numbers, decimal_mark, numbers, words
from .columns import Mark
from .labels import UNNAMED, folded, in_order, meaning, plain_value, positions
from .points import Points
from .sheet import Column, Sheet, require_few

GAPS = {"", "na", "nan", "n/a", "<na>", "null", "inf", "-inf", "infinity", "-infinity"}
GAPS |= {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!"}
"""What programs write in place of a number."""
FEW_VALUES = 20
"""With more different fractions than this, a column holds measurements."""
_PADDING = re.compile(r"""^(?:["']|\*\*)*(?:0+(?=\d+$))?|(?:["'.]|\*\*)+$|</?\w+>|\x1b\[[\d;]*m""")
_FIGURES = re.compile("[0-9 \u00a0\u202f.,+-]*")
_CASE = (
    "only by the case or form of its letters; pass `letter_case='ignore'` if they are one, or "
    "`letter_case='keep'` if they are two"
)
_PADDED = "only by zeros or marks; write them alike if they are one, or more unlike if not"


def numbered(sheet: Sheet, role: str, ended: Bools | None = None) -> tuple[Points, Ints]:
    """The names in a role's columns, sorted, and each row's index among them.

    With `ended`, the next states follow the states in the result, and are `UNNAMED` where they are
    blank. A row that ended may have anything there.
    """
    columns, n = sheet.cells[role], len(sheet)
    later = [None] * len(columns) if ended is None else sheet.cells["next_state"]
    require(len(later) == len(columns), "the next state has more or fewer parts than the state")
    parts = [_one_column(sheet, role, x, y, ended) for x, y in zip(columns, later, strict=True)]
    names = tuple(str(x.name) for x in columns)
    if len(parts) < 2:
        return Points(names, [x for x, _ in parts]), parts[0][1] if parts else np.zeros(n, np.int32)
    frame = pd.DataFrame(dict(enumerate(codes for _, codes in parts)), copy=False)
    blanks = np.asarray((frame == UNNAMED).sum(axis=1))
    if ended is not None:
        sheet.refuse((blanks[n:] % len(parts) > 0) & ~ended, "the next state is partly blank")
    codes, filled = np.full(len(frame), UNNAMED, np.int32), np.flatnonzero(blanks == 0)
    codes[filled] = frame.take(filled).groupby(list(frame)).ngroup()
    example = np.zeros(codes.max() + 1, int)
    example[codes[filled]] = filled
    return Points(names, [values[own[example]] for values, own in parts]), codes


def _one_column(
    sheet: Sheet, role: str, column: Column, following: Column | None, ended: Bools | None
) -> tuple[np.ndarray, Ints]:
    both = [column] if following is None else [column, following]
    needed = np.ones(len(sheet), bool) if ended is None else ~ended

    def refuse(bad: Bools, problem: str) -> None:
        """`bad` is over the values of both columns."""
        own, later = np.split(bad, [len(column.values)])
        sheet.refuse(own[column.codes], problem, column)
        if following is not None:
            sheet.refuse(later[following.codes] & needed, problem, following)

    at: Ints
    if _is_numeric(sheet, both):
        found = np.concatenate(
            [x.values if x.values.dtype != object else numbers(sheet, x) for x in both]
        )
        if (odd := ~np.isfinite(found)).any():
            own, later = np.split(odd, [len(column.values)])
            later[later] = ~words(both[-1].values[later]).isin(GAPS) if later.size else []
            refuse(np.append(own, later), "is not a finite number")
        at, names = pd.factorize(np.where(odd, np.nan, found) if odd.any() else found, sort=True)
    else:
        cells = np.concatenate([x.values.astype(object) for x in both])
        uses = np.bincount(column.codes, minlength=len(cells))
        needs = uses > 0
        if following is not None:
            needs[len(column.values) + following.codes[needed]] = True
        at, names = _labels(sheet, role, column, cells, uses, needs, refuse)
    ats = np.split(at.astype(np.int32), [len(column.values)])
    codes = np.concatenate([x[y.codes] for x, y in zip(ats, both, strict=False)])
    sheet.refuse(codes[: len(sheet)] == UNNAMED, "", column)
    return names, codes


def _is_numeric(sheet: Sheet, both: list[Column]) -> bool:
    """Whether they are typed as numbers, or hold measurements. "3,4" may be a place in a grid."""
    kinds = {x.values.dtype.kind for x in both}
    if "O" not in kinds:
        return len(kinds) == 1 or all(np.nanmax(abs(x.values), initial=0) < 2**53 for x in both)
    values, mark = both[0].values, decimal_mark(sheet, both[0]) or "."
    found = as_numbers(values[:: len(values) // 2000 + 1], mark)
    plain = sheet.separator not in ("", mark) or values.dtype != object
    return bool(
        np.unique(found[np.isfinite(found) & (found != found.round())]).size > FEW_VALUES
        and np.isfinite(found).mean() > 0.5
        and (plain or len(values) > len(sheet) / 20)
    )


def _labels(
    sheet: Sheet,
    role: str,
    column: Column,
    cells: np.ndarray,
    uses: Ints,
    needs: Bools,
    refuse: Callable[[Bools, str], None],
) -> tuple[Ints, np.ndarray]:
    """Each cell's index among the names, and those. The cells with `uses` are acted in, and settle
    whether the column holds numbers or text. Those that no row `needs` add no name."""
    at = np.full(len(cells), UNNAMED)
    at[needs], distinct = pd.factorize(cells[needs])
    require_few(len(distinct), role, (str(column.name),))
    spelt, rows = (
        list(map(plain_value, distinct)),
        np.bincount(at[needs], uses[needs]).astype(float),
    )
    mark = (decimal_mark(sheet) if sheet.separator else sheet.columns.decimal) or "."
    if sheet.separator not in ("", ",") and all(_FIGURES.fullmatch(x) for x in column.values):
        numbers(sheet, column)  # refuses 1.000, unless the log shows its mark
        mark = decimal_mark(sheet, column) or mark

    def refuse_names(bad: list[int], problem: str) -> None:
        if bad:
            refuse(np.isin(at, bad), problem)

    names, merged = _merged(sheet, spelt, rows, mark, refuse_names)
    at = merged[at]
    at[~needs] = positions(names, [meaning(plain_value(x), mark) for x in cells[~needs]])
    kinds = {type(x) for x in names}
    exact = kinds <= {int, float} and max(map(abs, names), default=0) < 2**53
    return at, np.fromiter(names, object if not exact else float if float in kinds else int)


def _merged(
    sheet: Sheet,
    spelt: list[Any],
    rows: Floats,
    mark: Mark,
    refuse: Callable[[list[int], str], None],
) -> tuple[list[Any], Ints]:
    """The names that these spellings stand for, and each one's index, followed by `UNNAMED`."""
    meant = [meaning(x, mark) for x in spelt]
    texts = {i: x for i, x in enumerate(meant) if isinstance(x, str)}
    own = [i for i in texts if rows[i]]
    gaps = [i for i, x in texts.items() if x.lower() in GAPS]
    if numeric := len(own) < np.count_nonzero(rows) and set(own) <= set(gaps):
        refuse(own, "stands for a missing or infinite number")
        meant = [None if i in gaps else x for i, x in enumerate(meant)]
    else:  # among words, 1.1 and 1.10 are two names
        meant = [str(x) if isinstance(y, float) else y for x, y in zip(spelt, meant, strict=True)]
    refuse([i for i, x in enumerate(meant) if type(x) is float and math.isinf(x)], "is not finite")
    refuse(
        [i for i, x in texts.items() if sheet.separator and "\ufffd" in x],
        f"is not {sheet.columns.encoding} text; name the encoding, such as `encoding='cp1252'`",
    )

    case = sheet.columns.letter_case
    first: dict[Hashable, int] = {None: UNNAMED}
    usual = [first.setdefault(x if case == "keep" else folded(x), i) for i, x in enumerate(meant)]
    for i, j in enumerate(usual):
        if j == i or j < 0:
            continue
        if case == "refuse" and meant[i] != meant[j]:
            refuse([i], f"differs from {spelt[j]!r} {_CASE}")
        commas = all("," in str(spelt[k]) for k in (i, j))
        if commas and isinstance(meant[i], float) and spelt[i] != spelt[j]:
            refuse([i], f"and {spelt[j]!r} may be one number or two pairs; write them another way")
    kept = list(first.values())[1:]
    bare: dict[str, int] = {}
    for i in kept if sheet.separator and texts else ():
        if (j := bare.setdefault(_PADDING.sub("", str(meant[i])), i)) != i:
            refuse([i], f"differs from {spelt[j]!r} {_PADDED}")
    if rows[own].max(initial=0) == 1 and len(own) <= rows.sum() / 50:
        refuse(own, "is text among numbers; correct it, or write all the names as text")

    if sheet.separator:
        spelt = meant if numeric else [str(x) for x in spelt]
    names, moved = in_order([spelt[i] for i in kept])
    numbers = np.full(len(spelt) + 1, UNNAMED, np.int32)
    numbers[kept] = moved[:-1]
    return names, numbers[[*usual, UNNAMED]]


def episode_numbers(sheet: Sheet) -> Ints:
    """Each row's episode, numbered in order of appearance. There may be millions."""
    (column,) = sheet.cells["episode"]
    sheet.refuse(column.blank(), "", column)
    if column.values.dtype != object:
        return column.codes
    text = pd.Index([str(x).strip() for x in column.values], dtype=object)
    case = sheet.columns.letter_case
    keys = text.str.lower() if case == "ignore" else text
    twins = [(keys.str.lower(), _CASE)] * (case == "refuse")
    twins += [(keys.str.replace(_PADDING, "", regex=True), _PADDED)] * bool(sheet.separator)
    for alike, problem in twins:
        if not alike.equals(keys):
            later = alike.duplicated() & ~keys.duplicated()
            sheet.refuse(later[column.codes], f"differs from an earlier one {problem}", column)
    return np.asarray(pd.factorize(keys)[0].astype(np.int32)[column.codes])
