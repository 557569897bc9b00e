"""Build a dataclass of options from keywords or JSON, checking each against its annotation."""

import dataclasses
import functools
import math
import types
import typing
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, Literal, TypeVar

import numpy as np

from .errors import InputError, unknown

T = TypeVar("T")
_hints = functools.lru_cache(64)(typing.get_type_hints)


def build_options(cls: type[T], given: Mapping[str, Any], kind: str = "option") -> T:
    hints = _hints(typing.cast(Any, cls))
    names = [field.name for field in dataclasses.fields(typing.cast(Any, cls))]
    values = {}
    for name, value in given.items():
        if name not in names:
            raise unknown(kind, name, names)
        try:
            values[name] = _converted(value, hints[name])
        except TypeError:
            if valid := choices(hints[name]):
                raise unknown(name, value, valid) from None
            wanted = hints[name].__name__ if isinstance(hints[name], type) else hints[name]
            raise InputError(f"{name} must be {wanted}, and finite; got {value!r}") from None
    return cls(**values)


def _converted(value: Any, hint: Any) -> Any:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        for part in parts:
            try:
                return _converted(value, part)
            except TypeError:
                continue
    elif origin is tuple and isinstance(value, list | tuple | np.ndarray):
        parts = parts[:1] * len(value) if parts[-1] is Ellipsis else parts
        if len(parts) == len(value):
            return tuple(map(_converted, value, parts))
    elif origin is Literal:
        if value in parts:
            return value
    elif hint in (int, float):
        number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
        if number and (hint is float or isinstance(value, Integral) or value % 1 == 0):
            return hint(value)
    elif hint in (bool, str, type(None)):
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, hint):
            return value
    elif list in (origin, hint) and isinstance(value, tuple):  # to a sweep, a list is many values
        return list(value)
    elif origin is not tuple:
        return value
    raise TypeError


def choices(hint: Any) -> list[str]:
    if typing.get_origin(hint) is Literal:
        return [str(choice) for choice in typing.get_args(hint)]
    return [choice for part in typing.get_args(hint) for choice in choices(part)]
