"""Find the element of an agent's space that a log's name stands for."""

import math
from collections.abc import Callable, Hashable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from gymnasium import spaces

from dmfp_core.spaces import Codec, is_text, parts


def element_of(
    name: Hashable, columns: tuple[str, ...], codec: Codec, check: Callable[[Any], Any]
) -> Any:
    """What `check` makes of it, or None if the space has no such element.

    A tuple lists the entries of a composite element in the space's order. Where its `columns` are
    the keys of a Dict, they may come in any order.
    """
    entries = list(_flat(name))
    if isinstance(codec.space, spaces.Dict) and len(entries) == len(columns):
        by_column = dict(zip(columns, entries, strict=True))
        if by_column.keys() == codec.space.keys():
            entries = [by_column[key] for key in codec.space]
    rest = iter(entries)
    try:
        code = check(_element(codec.space, rest))
    except ValueError:
        return None
    return None if list(rest) else code


def _flat(name: Any) -> Iterator[Any]:
    if isinstance(name, tuple):
        for entry in name:
            yield from _flat(entry)
    else:
        yield name


def _element(space: spaces.Space[Any], entries: Iterator[Any]) -> Any:
    """Made of as many entries as it needs. Raises a ValueError if they run out."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return {key: _element(part, entries) for key, part in parts(space).items()}
    if is_text(space):
        (text,) = islice(entries, 1)
        return str(text)
    shape = space.shape or ()
    numbers = [_whole(entry) for entry in islice(entries, math.prod(shape))]
    return np.reshape(numbers, shape)[()]


def _whole(entry: Any) -> Any:
    """A file may hold 3.0 for 3, and true for 1."""
    is_whole = (
        isinstance(entry, float | np.floating | bool | np.bool_) and float(entry).is_integer()
    )
    return int(entry) if is_whole else entry
