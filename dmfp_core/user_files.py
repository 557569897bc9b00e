"""Tell the user's own files from those of libraries, and notice which of them some code reads."""

import functools
import importlib.util
import os
import site
import sys
import sysconfig
import tokenize
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

_LIBRARIES = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
_SYSTEM = ("/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share", "/Library", "/System")
_CACHES = (".nbi", ".nbc")
_WRITES = os.O_WRONLY | os.O_RDWR
_watching: ContextVar[tuple[dict[str, bool], ...]] = ContextVar("watching", default=())


def is_installed(file: str | Path) -> bool:
    return any(Path(file).is_relative_to(folder) for folder in _LIBRARIES)


class Opened:
    """The files that this thread opens while `watching()`."""

    def __init__(self) -> None:
        self._only_read: dict[str, bool] = {}
        self._is_data: dict[str, bool] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        _install_hook()
        token = _watching.set((*_watching.get(), self._only_read))
        try:
            yield
        finally:
            _watching.reset(token)

    def inputs(self, outside: Path | None = None) -> list[str]:
        """The user's files that were read and never written, by the paths that opened them."""
        for name in self._only_read.keys() - self._is_data.keys():
            path = Path(name).absolute()
            self._is_data[name] = _is_data(path) and not (outside and path.is_relative_to(outside))
        return [
            name for name, is_data in self._is_data.items() if is_data and self._only_read[name]
        ]


@contextmanager
def unwatched() -> Iterator[None]:
    token = _watching.set(())
    try:
        yield
    finally:
        _watching.reset(token)


def _is_data(path: Path) -> bool:
    if path.suffix in _CACHES or path.parent.suffix.endswith("-info") or is_installed(path):
        return False
    settings = (x for x in path.parents if x.parent == Path.home() and x.name.startswith("."))
    elsewhere = any(path.is_relative_to(str(folder)) for folder in (*_SYSTEM, *settings))
    return path.is_file() and (not elsewhere or path.is_relative_to(Path.cwd()))


@functools.cache
def _install_hook() -> None:
    sys.addaudithook(_note)  # Python cannot remove it again


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not _watching.get() or isinstance(arguments[0], int):
        return
    if sys._getframe(1).f_code is tokenize.open.__code__:  # to show a line in a warning
        return
    name = os.fsdecode(arguments[0])
    writes = bool(arguments[2] & _WRITES)
    if name.endswith(".pyc"):
        with suppress(ValueError):
            name, writes = importlib.util.source_from_cache(name), False
    for only_read in _watching.get():
        only_read[name] = only_read.get(name, True) and not writes
