"""What a name stands for, however it is typed or spelt."""

import math
import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np

from dmfp_core.numerics.arrays import Ints

from .columns import Mark

UNNAMED = -1
NUMBER = re.compile(
    r"[+-]?(?:0|[1-9]\d{0,2}(?:[, ]\d{3})+|[1-9]\d*)(\.\d+)?([eE][+-]\d\d)?", re.ASCII
)
"""Codes such as 007 and 2E5 are not numbers."""
SWAP_MARKS = str.maketrans(".,", ",.")
TRUTH = {"true": True, "false": False}
INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")


def plain_value(value: Any) -> Any:
    """A number, text or tuple of Python's own, without stray space. None if it is blank."""
    if type(value) is int:
        return value
    if isinstance(value, str):
        return unicodedata.normalize("NFC", " ".join(INVISIBLE.sub("", value).split())) or None
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, Decimal):
        value = int(value) if value.is_finite() and value == int(value) else float(value)
    if isinstance(value, float):
        return int(value) if value.is_integer() else None if math.isnan(value) else value
    if isinstance(value, tuple | list | np.ndarray):
        return tuple(map(plain_value, value))
    return value if value is None or isinstance(value, int) else str(value)


def meaning(name: Any, mark: Mark = ".") -> Any:
    """What a plain value stands for: 3, "3" and "3.0" have one meaning."""
    if not isinstance(name, str):
        return tuple(map(meaning, name)) if isinstance(name, tuple) else name
    text = unicodedata.normalize("NFKC", name)
    if not (number := NUMBER.fullmatch(text if mark == "." else text.translate(SWAP_MARKS))):
        return TRUTH.get(name.lower(), name)
    digits = number[0].replace(",", "").replace(" ", "")
    return plain_value(float(digits)) if number[1] or number[2] else int(digits)


def folded(name: Any) -> Any:
    if isinstance(name, tuple):
        return tuple(map(folded, name))
    return unicodedata.normalize("NFKC", name).casefold() if isinstance(name, str) else name


def positions(names: Sequence[Hashable], values: Iterable[Any]) -> list[int]:
    """Where each value is among a log's `names`, however it is typed or spelt, or `UNNAMED`."""
    exact = {name: i for i, name in enumerate(names)}
    wanted = [plain_value(value) for value in values]
    if all(value in exact for value in wanted):
        return [exact[value] for value in wanted]
    loose: dict[Hashable, int] = {}
    for name, i in exact.items():
        key = folded(meaning(name))
        loose[key] = UNNAMED if key in loose else i
    return [exact.get(x, loose.get(folded(meaning(x)), UNNAMED)) for x in wanted]


def in_order(names: Sequence[Any]) -> tuple[list[Hashable], Ints]:
    """The names sorted, if they can be, and each one's new position, followed by `UNNAMED`."""
    order = list(range(len(names)))
    with suppress(TypeError):
        order = sorted(order, key=names.__getitem__)
    moved = np.full(len(names) + 1, UNNAMED, np.int32)
    moved[order] = np.arange(len(names))
    return [names[i] for i in order], moved
