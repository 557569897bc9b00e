"""Find what has been assigned to a module from outside, as a notebook may: `mine.RATE = 0.5`."""

import ast
import functools
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import FunctionType
from typing import Any

import numpy as np

from .live_code import whole_digest
from .sources import is_followed, is_ours, source_file, syntax_tree

_DATA = (type(None), bool, int, float, str, list, tuple, dict, set, np.ndarray)
_FUNCTION = object()


def assignments(modules: Iterable[str]) -> dict[str, str]:
    """By `module:name`, a digest of each literal and function that is no longer as in its file.

    What the modules' own code assigns to, such as a counter, is state and does not count.
    """
    own = (x for x in modules if not is_ours(x) and is_followed(x))
    files = {name: source_file(name) for name in own}
    written = {k: _written(x.read_bytes()) for k, x in files.items() if x and x.suffix == ".py"}
    state, found = {name for _, stored in written.values() for name in stored}, {}
    for module in written.keys() & sys.modules.keys():
        for path, literal in written[module][0].items():
            with suppress(KeyError, TypeError):
                value = functools.reduce(lambda x, key: vars(x)[key], path, sys.modules[module])
                if path[-1] not in state and _differs(value, literal, str(files[module])):
                    found[f"{module}:{'.'.join(path)}"] = whole_digest(value)
    return found


def _differs(value: Any, literal: Any, file: str) -> bool:
    if literal is _FUNCTION:
        return isinstance(value, FunctionType) and value.__code__.co_filename != file
    is_data = type(value) in _DATA or isinstance(value, np.generic)
    return is_data and whole_digest(value) != whole_digest(literal)


@functools.lru_cache(1024)
def _written(source: bytes) -> tuple[dict[tuple[str, ...], Any], set[str]]:
    """The literals and plain functions of a module and its classes; and the names it changes."""
    tree = syntax_tree(source)
    stored = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Global):
            stored.update(node.names)
        elif isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store):
            while isinstance(node, ast.Subscript):
                node = node.value
            *owner, name = ast.unparse(node).split(".")
            stored |= {name} if owner != ["self"] else set()
    values: dict[tuple[str, ...], Any] = {}
    for path, value in _definitions(tree.body, ()):
        if path in values or value is ...:
            stored.add(path[-1])
        values[path] = value
    return values, stored


def _definitions(body: list[Any], home: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The value is ... for what cannot be told from the source."""
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _definitions(node.body, (*home, node.name))
        elif isinstance(node, ast.FunctionDef):
            if not node.decorator_list:
                yield (*home, node.name), _FUNCTION
        else:
            value: Any = ...
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                with suppress(ValueError, TypeError):
                    value = ast.literal_eval(node.value)
            for part in ast.walk(node):
                if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
                    is_whole = part in getattr(node, "targets", [getattr(node, "target", None)])
                    is_empty = isinstance(value, list | dict) and not value  # there to be filled
                    yield (*home, part.id), value if is_whole and not is_empty else ...
