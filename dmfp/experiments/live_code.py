"""Digest classes, functions and values as they are in memory, since a notebook's have no file."""

import dataclasses
import dis
import functools
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import gymnasium as gym
import joblib
import numpy as np

from dmfp_core.run.wrappers import passes_through, wrappers
from dmfp_core.storage.space_record import described
from dmfp_core.task import time_limit

from .names import can_import, is_importable, name_of
from .sources import digest, is_followed

_PLAIN = (type(None), bool, int, float, complex, str, bytes, np.generic)
_NOT_DYNAMICS = ("env", "spec", "_cached_spec", "metadata", "render_mode")
_HOLDERS: dict[type, tuple[str, ...]] = {
    property: ("fget", "fset"),
    functools.cached_property: ("func",),
    functools.partial: ("func", "args", "keywords"),
    MethodType: ("__func__", "__self__"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
}


class Reach:
    """All that some objects are made of. Code that can be imported counts by its module."""

    def __init__(self) -> None:
        self.parts: dict[str, str] = {}
        """A digest for each function, class attribute and variable, by name."""
        self.modules: set[str] = set()
        self.unimportable: set[str] = set()
        """The modules that another process would not find, so their code must be sent."""
        self._seen: dict[int, tuple[Any, str]] = {}

    def add(self, name: str, value: Any) -> None:
        found = self.digest(value)
        if not found.startswith("@"):  # code has parts of its own
            self._note(name, found)

    def digest(self, value: Any) -> str:
        if isinstance(value, _PLAIN):
            return digest(value)
        if id(value) not in self._seen:
            is_code = isinstance(value, type | FunctionType | ModuleType)
            name = getattr(value, "__qualname__", None) or value.__name__ if is_code else ""
            self._seen[id(value)] = value, f"@{name}" if is_code else "within itself"
            if is_code:
                self._add_code(value, name)
            else:
                with suppress(RecursionError):
                    self._seen[id(value)] = value, digest(*self._contents(value))
        return self._seen[id(value)][1]

    def _note(self, name: str, found: str) -> None:
        earlier = self.parts.get(name, found)
        self.parts[name] = found if earlier == found else digest(earlier, found)

    def _add_code(self, code: Any, name: str) -> None:
        is_module = isinstance(code, ModuleType)
        home = name if is_module else str(code.__module__)
        if is_importable(code) if is_module else can_import(code):
            self.modules |= {home} if is_followed(home) else set()
            return
        if home in sys.modules and not is_importable(sys.modules[home]):
            self.unimportable.add(home)
        if isinstance(code, FunctionType):
            self._add_function(code, name)
            return
        members = {k: v for k, v in vars(code).items() if _is_own(k, v)}
        for key, value in members.items():
            self.add(f"{name}.{key}", value)
        bases = [self.digest(base) for base in getattr(code, "__bases__", ())]
        self._note(name, digest(bases, self._references(members)))

    def _add_function(self, function: Any, name: str) -> None:
        used = {}
        for step in _instructions(function.__code__):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
                used[step.argval] = function.__globals__[step.argval]
            elif step.opname == "IMPORT_NAME" and step.argval and is_followed(step.argval):
                self.modules.add(step.argval)
        for key, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with suppress(ValueError):  # an empty cell
                used[key] = cell.cell_contents
        for key, value in used.items():
            self.add(key, value)
        body = self.digest((function.__code__, function.__defaults__, function.__kwdefaults__))
        self._note(name, digest(body, self._references(used)))
        self.parts["Python's version"] = digest(sys.version_info[:2])  # bytecode changes with it

    def _references(self, values: dict[str, Any]) -> list[tuple[str, str]]:
        """Which code each name stands for."""
        found = ((key, self.digest(value)) for key, value in sorted(values.items()))
        return [pair for pair in found if pair[1].startswith("@")]

    def _contents(self, value: Any) -> list[Any]:
        kind, of = type(value), self.digest
        if isinstance(value, np.ndarray):
            data = of(value.tolist()) if value.dtype == object else value.tobytes()
            return [value.dtype.str, value.shape, data]
        attributes = getattr(value, "__dict__", {})
        if isinstance(value, list | tuple):
            return [kind.__name__, *map(of, value), of(attributes)]
        if isinstance(value, set | frozenset):
            return sorted(map(of, value))
        if isinstance(value, dict):
            extra = [of(attributes)] if attributes else []
            return [*((of(key), of(x)) for key, x in value.items()), *extra]
        if isinstance(value, CodeType):
            return [value.co_varnames, *self._steps(value)]
        if isinstance(value, gym.Space):
            return [described(value)]
        if isinstance(value, gym.Env):
            acting = (x for x in wrappers(value) if _is_users(type(x)) or not passes_through(x))
            return [time_limit(value), *map(self._layer, [*acting, value.unwrapped])]
        if kind in _HOLDERS:
            return [of(getattr(value, name)) for name in _HOLDERS[kind]]
        if dataclasses.is_dataclass(value):
            return [
                of(kind),
                *(of(getattr(value, x.name, None)) for x in dataclasses.fields(value)),
            ]
        if _is_users(kind):
            return [of(kind), of(attributes or _pickled(value))]
        if "__wrapped__" in attributes:  # a cached or compiled function
            return [name_of(kind), of(attributes["__wrapped__"])]
        if kind.__module__.partition(".")[0] == "torch":  # a pickled tensor holds its address
            numbers = value.tolist() if hasattr(value, "tolist") else attributes or _pickled(value)
            return [name_of(kind), of(numbers)]
        return [name_of(kind), _pickled(value)]

    def _steps(self, code: CodeType) -> Iterator[tuple[str, Any]]:
        for step in dis.get_instructions(code):
            is_constant = step.opcode in dis.hasconst
            value = code.co_consts[step.arg or 0] if is_constant else step.argval
            yield step.opname, self.digest(value)

    def _layer(self, env: Any) -> str:
        """Of a library's environment, only what its user can set."""
        attributes = {k: v for k, v in vars(env).items() if k not in _NOT_DYNAMICS}
        if not _is_users(type(env)):
            attributes = {
                k: v for k, v in attributes.items() if k[0] != "_" or k == "_saved_kwargs"
            }
        return digest(self.digest(type(env)), self.digest(sorted(attributes.items())))


def whole_digest(value: Any) -> str:
    reach = Reach()
    return digest(reach.digest(value), reach.parts)


def _is_users(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    return not module or not is_importable(module) or is_followed(kind.__module__)


def _is_own(name: str, value: Any) -> bool:
    """Not what Python, `abc` or `dataclasses` added."""
    if isinstance(value, FunctionType):
        code = getattr(inspect.unwrap(value), "__code__", value.__code__)
        return "__create_fn__" not in code.co_qualname
    return not name.startswith(("__", "_abc_"))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def _pickled(value: Any) -> str | None:
    with suppress(Exception):  # a lock, a file or a window defines no result
        return str(joblib.hash(value))
    return None
