"""The text of `--help`, from a dataclass and its docstrings."""

import textwrap
import typing
from collections.abc import Collection
from dataclasses import MISSING, Field, fields
from typing import Any

import docstring_parser
import tyro

from dmfp_core.options import alternatives, choices

from .words import as_flag

_WIDTH = 80


def command_help(cls: Any, prog: str) -> str:
    names = [x.name.upper() if is_required(x) else f"[{x.name.upper()}]" for x in positional(cls)]
    usage = " ".join(["usage:", prog, *names, "[OPTIONS]"])
    return f"{usage}\n\n{wrapped(cls.__doc__)}\n\n{flags_help(cls)}"


def flags_help(cls: Any, without: Collection[str] = ()) -> str:
    hints, texts, lines = typing.get_type_hints(cls), meanings(cls), []
    for field in fields(cls):
        meaning = texts.get(field.name, "")
        if field.name in without:
            continue
        if field in positional(cls):
            head = field.name.upper()
        elif hints[field.name] is bool and not is_required(field):
            head = f"{as_flag(field.name)}, {as_flag('no_' + field.name)}"
        else:
            head = f"{as_flag(field.name)} {_placeholder(hints[field.name])}"
        lines += [wrapped(head + _default(field), 2, 6), *filter(None, [wrapped(meaning, 6, 6)])]
    return "\n".join(lines)


def meanings(cls: Any) -> dict[str, str]:
    return {
        parameter.arg_name: " ".join(parameter.description.split())
        for base in reversed(cls.__mro__[:-1])
        for parameter in docstring_parser.parse_from_object(base).params
        if parameter.description
    }


def positional(cls: Any) -> list[Field[Any]]:
    hints = typing.get_type_hints(cls, include_extras=True)
    return [x for x in fields(cls) if tyro.conf.Positional in typing.get_args(hints[x.name])]


def is_required(field: Field[Any]) -> bool:
    return field.default is MISSING and field.default_factory is MISSING


def wrapped(text: str, first: int = 0, later: int = 0) -> str:
    indents: Any = {"initial_indent": " " * first, "subsequent_indent": " " * later}
    return textwrap.fill(" ".join(text.split()), _WIDTH, break_on_hyphens=False, **indents)


def _placeholder(hint: Any) -> str:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if (kinds := alternatives(hint)) != [hint]:
        return "|".join(map(_placeholder, kinds))
    if origin is typing.Literal:
        return "{" + ",".join(choices(hint)) + "}"
    if parts:
        items = ("..." if x is ... else _placeholder(x) for x in parts)
        return " ".join(items) + " ..." * (origin is not tuple)
    return "{True,False}" if hint is bool else str(getattr(hint, "__name__", "value")).upper()


def _default(field: Field[Any]) -> str:
    value = field.default
    if is_required(field):
        return " (required)"
    if value is True:
        return " (default: on)"
    if any(value is x for x in (MISSING, None, False)) or value in ((), "{}"):
        return ""
    return f" (default: {' '.join(map(str, value)) if isinstance(value, tuple) else value})"
