"""Number the states or actions of a log, and find them again by name."""

import math
import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from dmfp_core.arrays import Bools, Ints
from dmfp_core.errors import require

from .log import UNNAMED
from .sheet import MAX_STATES, Sheet, distinct

NUMBER = re.compile(r"[+-]?(0|[1-9]\d*)([.,]\d+)?([eE][+-]\d\d)?", re.ASCII)
"""Codes such as 007 and 2E5 are not numbers."""
TRUTH = {"true": True, "false": False}
GAPS = {"na", "nan", "n/a", "#n/a", "<na>", "null"}
"""What programs write for a missing number."""


def plain_value(value: Any) -> Any:
    """A number, text or tuple of Python's own, without stray space. None if it is blank."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", " ".join(value.split())) or None
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, float):
        return int(value) if value.is_integer() else None if math.isnan(value) else value
    if isinstance(value, tuple | list | np.ndarray):
        return tuple(map(plain_value, value))
    return value if value is None or isinstance(value, int) else str(value)


def meaning(name: Any) -> Any:
    """What a plain value stands for: 3, "3" and "3.0" have one meaning."""
    if isinstance(name, tuple):
        return tuple(map(meaning, name))
    if not isinstance(name, str):
        return name
    if not (number := NUMBER.fullmatch(name)):
        return TRUTH.get(name.lower(), name)
    return plain_value(float(name.replace(",", "."))) if number[2] or number[3] else int(name)


def _folded(name: Any) -> Any:
    if isinstance(name, tuple):
        return tuple(map(_folded, name))
    return name.casefold() if isinstance(name, str) else name


def positions(names: Sequence[Hashable], values: Iterable[Any]) -> list[int]:
    """Where each value is among a log's `names`, however it is typed or spelt, or `UNNAMED`."""
    exact = {name: i for i, name in enumerate(names)}
    wanted = [plain_value(value) for value in values]
    if all(value in exact for value in wanted):
        return [exact[value] for value in wanted]
    loose: dict[Hashable, int] = {}
    for name, i in exact.items():
        key = _folded(meaning(name))
        loose[key] = UNNAMED if key in loose else i
    return [exact.get(x, loose.get(_folded(meaning(x)), UNNAMED)) for x in wanted]


def in_order(names: Sequence[Any]) -> tuple[list[Hashable], Ints]:
    """The names sorted, if they can be, and each one's new position, followed by `UNNAMED`."""
    order = list(range(len(names)))
    with suppress(TypeError):
        order = sorted(order, key=names.__getitem__)
    moved = np.full(len(names) + 1, UNNAMED, np.int32)
    moved[order] = np.arange(len(names))
    return [names[i] for i in order], moved


def numbered(sheet: Sheet, role: str, ended: Bools | None = None) -> tuple[list[Hashable], Ints]:
    """The names in a role's columns, and each row's index among them.

    With `ended`, the next states follow the states in the result, and are `UNNAMED` where they are
    blank or the row ended.
    """
    parts = []
    for i, column in enumerate(sheet.cells[role]):
        following = None if ended is None else sheet.cells["next_state"][i].mask(ended)
        parts.append(_one_column(sheet, role, column, following))
    names, codes = parts[0]
    if len(parts) > 1:
        blank = sum((part == UNNAMED).astype(np.int8) for _, part in parts)
        sheet.refuse(
            np.asarray(blank % len(parts) > 0)[-len(sheet) :], "the next state is partly blank"
        )
        names = [(name,) for name in names]
        for values, part in parts[1:]:  # a blank stays negative, and so sorts first
            joint, kept = pd.factorize(codes * np.int64(len(values)) + part, sort=True)
            _require_few(len(kept), role, [x.name for x in sheet.cells[role]])
            codes = joint.astype(np.int32) - np.int32(kept[0] < 0)
            first, second = (x.tolist() for x in np.divmod(kept[kept >= 0], len(values)))
            names = [(*names[i], values[j]) for i, j in zip(first, second, strict=True)]
    _require_discrete(sheet, role, names, codes[: len(sheet)])
    return names, codes


def _one_column(
    sheet: Sheet, role: str, column: pd.Series, following: pd.Series | None
) -> tuple[list[Any], Ints]:
    codes, values = distinct(column)
    _require_few(len(values), role, [column.name])
    spelt = [plain_value(x) for x in values.tolist()]
    n_own = len(spelt)
    if following is not None:
        later, others = distinct(following)
        _require_few(len(others), role, [following.name])
        at = np.append(values.get_indexer(others), UNNAMED).astype(np.int32)
        new = np.flatnonzero(at[:-1] < 0)
        at[new] = n_own + np.arange(len(new))
        spelt += [plain_value(x) for x in others[new].tolist()]
        codes = np.concatenate([codes, at[later]])

    def refuse(bad: Sequence[bool], problem: str) -> None:
        if any(bad):
            rows = np.append(bad, False)[codes]
            sheet.refuse(rows[: len(sheet)], problem, column)
            sheet.refuse(rows[len(sheet) :], problem, following)

    meant = [meaning(x) for x in spelt]
    words = {x for x in meant[:n_own] if isinstance(x, str)}
    numeric = len(words) < n_own and all(word.lower() in GAPS for word in words)
    if numeric and (sheet.from_text or not words):
        gaps = [isinstance(x, str) and x.lower() in GAPS for x in meant]
        refuse(gaps[:n_own] + [False] * (len(gaps) - n_own), "is missing, as the rest are numbers")
        meant = [None if gap else x for x, gap in zip(meant, gaps, strict=True)]
    refuse([isinstance(x, float) and math.isinf(x) for x in meant], "is not finite")
    refuse(
        [isinstance(x, str) and "\ufffd" in x for x in meant] if sheet.from_text else [],
        f"is not {sheet.columns.encoding} text; name the encoding, such as `encoding='cp1252'`",
    )
    if not numeric:  # among words, 1.1 and 1.10 are two names
        meant = [x if isinstance(y, float) else y for x, y in zip(spelt, meant, strict=True)]
    keys = meant if sheet.columns.letter_case == "keep" else [_folded(x) for x in meant]
    first: dict[Hashable, int] = {}
    usual = [first.setdefault(key, i) for i, key in enumerate(keys)]
    if sheet.columns.letter_case == "refuse":
        odd = [meant[i] != x for i, x in zip(usual, meant, strict=True)]
        if any(odd):
            twin = odd.index(True)
            refuse(
                [i == twin for i in range(len(odd))],
                f"differs from {spelt[usual[twin]]!r} only by letter case; pass "
                "`letter_case='ignore'` if they are one, or `letter_case='keep'` if they are two",
            )
    first.pop(None, None)
    names, moved = in_order(
        [(meant if numeric and sheet.from_text else spelt)[i] for i in first.values()]
    )
    index = np.full(len(spelt) + 1, UNNAMED, np.int32)
    index[list(first.values())] = moved[:-1]
    codes = index[[*usual, -1]][codes]
    sheet.refuse(codes[: len(sheet)] == UNNAMED, "", column)
    return names, codes


def _advice(role: str) -> str:
    return f"round or bin the values, or name other columns with `{role}`"


def _require_few(count: int, role: str, columns: Sequence[Hashable]) -> None:
    require(
        count <= MAX_STATES,
        f"{', '.join(map(str, columns))} has more than {MAX_STATES:,} different values, which is "
        f"the limit for {role}s; {_advice(role)}",
    )


def _fractional(name: Hashable) -> bool:
    return isinstance(name, float) or (isinstance(name, tuple) and any(map(_fractional, name)))


def _require_discrete(sheet: Sheet, role: str, names: list[Hashable], codes: Ints) -> None:
    """Fractions that mostly never recur are measurements, from which a table learns nothing."""
    count = int(np.count_nonzero(np.bincount(codes)))
    require(
        count <= max(20, len(codes) / 2) or sum(map(_fractional, names)) < len(names) / 2,
        f"the {role}s look continuous: {', '.join(str(x.name) for x in sheet.cells[role])} has "
        f"{count:,} different values in {len(codes):,} rows; {_advice(role)}",
    )
