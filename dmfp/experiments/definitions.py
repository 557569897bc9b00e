"""Digest the user's functions and constants as they are in memory.

A notebook's have no file, and a module's may have been assigned to. No other object is looked into.
"""

import dis
import inspect
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePath
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from dmfp_core.digests import digest, value_digest

from .sources import is_users


class Definitions(NamedTuple):
    digests: dict[str, str]
    """By `module:name`."""
    modules: set[str]
    texts: set[str]
    """Any of them may be the name of a file."""


def definitions(roots: Iterable[Any]) -> Definitions:
    """Of these classes and functions, and of those that they use by name."""
    found, seen, waiting = Definitions({}, set(), set()), set(), [("", x) for x in roots]
    for name, value in waiting:
        for holder in ("fget", "__func__", "func", "__wrapped__"):  # as of a property or a partial
            if not inspect.isclass(value) and inspect.getattr_static(value, holder, None):
                value = getattr(value, holder) or value
        own = _constant(value) if name else None
        if (inspect.isclass(value) or inspect.isfunction(value)) and id(value) not in seen:
            seen.add(id(value))
            found.modules.add(home := str(value.__module__))
            waiting += [("", base) for base in getattr(value, "__bases__", ())]
            if is_users(home):
                name = f"{home}:{value.__qualname__}"
                own, used = (_class if inspect.isclass(value) else _function)(value, name, found)
                waiting += used
        if own:
            found.digests[name] = digest(found.digests.get(name), own)
            found.texts.update([str(value)] * isinstance(value, str | PurePath))
    return found


def _class(cls: Any, name: str, _: Definitions) -> tuple[str, list[tuple[str, Any]]]:
    members = {k: x for k, x in vars(cls).items() if inspect.isfunction(x) or k[:2] != "__"}
    members.pop("_abc_impl", None)
    bases = [base.__qualname__ for base in cls.__bases__]
    code = sorted((key, getattr(x, "__name__", "")) for key, x in members.items() if callable(x))
    return digest(bases, code), [(f"{name}.{key}", x) for key, x in sorted(members.items())]


def _function(function: Any, name: str, found: Definitions) -> tuple[str, list[tuple[str, Any]]]:
    steps, scope = list(_steps(function.__code__)), function.__globals__
    words = list(dict.fromkeys(x for _, x in steps if isinstance(x, str)))
    found.texts.update(words)
    found.modules.update(x for kind, x in steps if kind == "IMPORT_NAME")
    read = dict.fromkeys(x for kind, x in steps if kind == "LOAD_GLOBAL" and x in scope)
    used = [(f"{scope.get('__name__')}:{key}", scope[key]) for key in read]
    for _, module in used:
        if inspect.ismodule(module) and is_users(home := module.__name__):
            found.modules.add(home)
            members = {f"{home}:{x}": vars(module)[x] for x in words if x in vars(module)}
            used += [pair for pair in members.items() if pair[0] not in dict(used)]
    for key, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # an empty cell
            used.append((f"{name}.{key}", cell.cell_contents))
    defaults = *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()
    return digest(steps), used + [(f"{name}.defaults", x) for x in defaults]


def _steps(code: CodeType) -> Iterator[tuple[str, Any]]:
    for step in dis.get_instructions(code):
        if isinstance(value := step.argval, CodeType):
            yield from _steps(value)
        elif step.opname != "NOP":
            yield step.opname, sorted(map(repr, value)) if isinstance(value, frozenset) else value


def _constant(value: Any) -> str | None:
    if isinstance(value, np.ndarray | np.generic):
        return value_digest(np.asarray(value))
    with suppress(TypeError, ValueError, RecursionError):
        return json.dumps(str(value) if isinstance(value, PurePath) else value)
    return None
