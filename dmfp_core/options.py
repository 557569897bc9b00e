"""Build a dataclass of options from keywords or JSON, checking each against its annotation."""

import dataclasses
import functools
import types
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from .checks import is_finite, is_whole
from .errors import InputError, unknown
from .user_code import import_name

CODE = {"dmfp": "code"}
"""The metadata of an option that is a function or a class, or its name as `module:name`."""
AS_TEXT = {"dmfp": "text"}
"""The metadata of an option that may be given as an object whose text is its value."""

T = TypeVar("T")
_hints = functools.lru_cache(64)(typing.get_type_hints)
_NOUNS: dict[Any, tuple[str, str]] = {
    int: ("a whole number", "whole numbers"),
    float: ("a finite number", "finite numbers"),
    bool: ("True or False", "truth values"),
    str: ("one text", "texts"),
    Path: ("one path", "paths"),
}


def build_options(cls: type[T], given: Mapping[str, Any], kind: str = "option") -> T:
    """A method `_implied` of the options gives the defaults that depend on other options."""
    hints = _hints(typing.cast(Any, cls))
    names = {field.name: field for field in dataclasses.fields(typing.cast(Any, cls))}
    values = {}
    for name, value in given.items():
        if name not in names:
            raise unknown(kind, name, names)
        try:
            value = str(value) if names[name].metadata == AS_TEXT else value
            is_code = names[name].metadata == CODE and callable(value)
            values[name] = value if is_code else _converted(value, hints[name])
        except TypeError:
            if valid := choices(hints[name]):
                raise unknown(name, value, valid) from None
            raise InputError(f"{name} must be {wanted_by(hints[name])}, got {value!r}") from None
    options = cls(**values)
    implied: dict[str, Any] = getattr(options, "_implied", dict)()
    return cls(**implied | values) if implied.keys() - values.keys() else options


def code_options(cls: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the given options that are code, as objects or by name."""
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    names = [field.name for field in fields if field.metadata == CODE]
    return {name: given[name] for name in names if given.get(name) is not None}


def saved_options(options: Any) -> dict[str, Any]:
    """As a file holds them: code goes by its name."""
    given = {field.name: getattr(options, field.name) for field in dataclasses.fields(options)}
    code = code_options(type(options), given)
    named = {name: x if isinstance(x, str) else import_name(x) for name, x in code.items()}
    return dataclasses.asdict(dataclasses.replace(options, **named) if named else options)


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
        if is_whole(value) if hint is int else is_finite(value) and not isinstance(value, bool):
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


def alternatives(hint: Any) -> list[Any]:
    """The members of a union but None; or the hint itself."""
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    return [x for x in typing.get_args(hint) if x is not type(None)] if is_union else [hint]


def wanted_by(hint: Any) -> str:
    """What a value must be, for someone who does not read annotations."""
    return " or ".join(map(_one_kind, alternatives(hint)))


def _one_kind(hint: Any) -> str:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        return "one of " + ", ".join(choices(hint))
    if origin in (tuple, list) and len(items := set(parts) - {...}) == 1 and items <= _NOUNS.keys():
        is_fixed = origin is tuple and ... not in parts
        return f"{len(parts)} " * is_fixed + _NOUNS[parts[0]][1]
    if hint in _NOUNS:
        return _NOUNS[hint][0]
    return hint.__name__ if isinstance(hint, type) else str(hint)


def choices(hint: Any) -> list[str]:
    if typing.get_origin(hint) is Literal:
        return [str(choice) for choice in typing.get_args(hint)]
    return [choice for part in typing.get_args(hint) for choice in choices(part)]
