"""Turn command-line words into a dataclass. A mistake gets one line, in our own words."""

import io
import re
import typing
from collections.abc import Sequence
from contextlib import redirect_stderr
from dataclasses import fields, make_dataclass
from pathlib import Path
from typing import Any, TypeVar

import tyro

from dmfp_core.errors import InputError, unknown
from dmfp_core.options import alternatives, choices, wanted_by

from .helptext import is_required, meanings, positional
from .words import as_flag, flag_and_values, flag_name, grouped, with_plain_counts

T = TypeVar("T")
_MISTYPED_FLAG = re.compile(r"[-\u2013\u2014]+(?!inf$|nan$)[A-Za-z][\w-]*")


def parse(cls: type[T], words: Sequence[str], prog: str, also: Any = None) -> T:
    """An unknown flag is shown with the nearest valid one, here or in `also`."""
    hints, plain = typing.get_type_hints(cls), []
    flags = [as_flag(x) for x in (*hints, *(typing.get_type_hints(also) if also else ()))]
    for group in grouped(words):
        name = field_of(cls, group[0])
        if flag_name(group[0]) and not name:
            raise unknown(f"option of {prog}", flag_and_values(group)[0], flags)
        plain += with_plain_counts(group, hints[name]) if name else group
    try:
        return _quietly(cls, plain)
    except SystemExit as stop:
        refusal = stop.__context__
    if isinstance(refusal, ValueError):  # from the class's own checks
        raise InputError(str(refusal))
    for word in plain:
        if _MISTYPED_FLAG.fullmatch(word) and not flag_name(word):
            raise unknown(f"option of {prog}", word, flags)
    raise _mistake(cls, plain, prog)


def field_of(cls: Any, word: str) -> str | None:
    """The field that a flag sets. A switch also has the flag --no-NAME."""
    name, defaults = flag_name(word) or "", {x.name: x.default for x in fields(cls)}
    if isinstance(defaults.get(name.removeprefix("no_")), bool):
        return name.removeprefix("no_")
    return name if name in defaults else None


def given(cls: Any, words: Sequence[str]) -> set[str]:
    return {name for word in words if (name := field_of(cls, word))}


def _quietly(cls: type[T], words: list[str]) -> T:
    """Tyro prints a box and exits where it fails."""
    with redirect_stderr(io.StringIO()):
        return tyro.cli(cls, args=words, add_help=False)


def _mistake(cls: Any, words: Sequence[str], prog: str) -> InputError:
    """Found by trying each flag alone."""
    hints, places, loose = typing.get_type_hints(cls), [x.name for x in positional(cls)], []
    for group in grouped(words):
        if not (name := field_of(cls, group[0])):
            loose += group
        elif name in places:
            return InputError(f"{prog} takes {name.upper()} without a flag before it")
        else:
            ends = range(len(group), 0, -1) if places else [len(group)]
            if not (end := next((x for x in ends if _fits(hints[name], group[:x])), 0)):
                return _bad_value(name, hints[name], group[:2] if places else group)
            loose += group[end:]
    if extra := loose[len(places) :]:
        return InputError(f"{prog} did not expect {' '.join(extra)!r}; see {prog} --help")
    for name in (x.name for x in fields(cls) if is_required(x)):
        if name not in (*given(cls, words), *places[: len(loose)]):
            shown = name.upper() if name in places else as_flag(name)
            return InputError(f"{prog} needs {shown}. {meanings(cls).get(name, '')}")
    return InputError(f"{prog} cannot read {' '.join(words)!r}")


def _fits(hint: Any, group: Sequence[str]) -> bool:
    values = flag_and_values(group)[1]
    if hint is bool:
        return not values
    alone = make_dataclass("Alone", [("x", hint)])
    try:
        _quietly(alone, ["--x", *values])
    except SystemExit:
        return False
    return True


def _bad_value(name: str, hint: Any, group: Sequence[str]) -> InputError:
    flag, values = flag_and_values(group)
    if hint is bool:
        return InputError(
            f"{flag} takes no value; write {as_flag(name)} or {as_flag('no_' + name)}"
        )
    if valid := choices(hint):
        for value in (x for x in values if x not in valid):
            return unknown(name, value, valid)
    found = f"got {' '.join(values)!r}" if values else "but none follows it"
    is_split = len(values) > 1 and {str, Path} & {*alternatives(hint)}
    quotes = "; a value with spaces goes in double quotes" if is_split else ""
    return InputError(f"{flag} takes {wanted_by(hint)}, {found}{quotes}")
