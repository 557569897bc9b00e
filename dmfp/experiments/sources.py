"""Digests of the modules and data files that a run depends on."""

import ast
import functools
import hashlib
import importlib.util
import sys
import threading
import time
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import GeneratorType
from typing import Any

from dmfp_core.import_times import RELOADED, imported_at
from dmfp_core.user_code import READ_AT_IMPORT
from dmfp_core.user_files import is_installed, unwatched

_OURS = ("dmfp", "dmfp_core", "dmfp_envs", "dmfp_agents")
_AGENTS = ("dmfp_agents.tabular.", "dmfp_agents.deep.")
_first_seen: dict[str, tuple[ModuleSpec, tuple[str, ...]]] = {}
_PARSING = threading.Lock()
"""Python 3.11's parser can fail if a thread enters it while another is collecting garbage there."""


def digest(*parts: Any) -> str:
    """Of buffers, of all that a generator gives, and of the `repr` of anything else."""
    total = hashlib.sha256()
    for part in parts:
        for x in part if isinstance(part, GeneratorType) else [part]:
            total.update(x if isinstance(x, bytes | memoryview) else repr(x).encode())
    return total.hexdigest()[:16]


def file_digest(name: str) -> str:
    try:
        status = Path(name).stat()
        settled = time.time() - status.st_mtime > 2  # a newer file could change within one tick
        read = _content_digest if settled else _content_digest.__wrapped__
        return read(Path(name).absolute(), status.st_size, status.st_ctime_ns, status.st_mtime_ns)
    except OSError:
        return "missing"


@functools.lru_cache(4096)
def _content_digest(path: Path, *_version: int) -> str:
    with unwatched(), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


@functools.cache
def core_digest() -> str:
    """Of what all our agents share. Each agent's own file is followed like a user's."""
    folders = (Path(str(_spec(name).origin)).parent for name in ("dmfp_core", "dmfp_envs"))  # type: ignore[union-attr]
    files = (file for folder in folders for file in sorted(folder.rglob("[!.]*.py")))
    with unwatched():
        return digest(*(file.read_text("utf-8") for file in files))


def is_ours(module: str) -> bool:
    return module.partition(".")[0] in _OURS


def is_our_file(name: str) -> bool:
    homes = (Path(str(spec.origin)).parent for spec in map(_spec, _OURS) if spec)
    return any(Path(name).is_relative_to(home) for home in homes)


def is_followed(name: str) -> bool:
    """Whether a module is one that people edit: the user's own, or one of our agents."""
    if is_ours(name):
        return name.startswith(_AGENTS)
    top = name.partition(".")[0]
    spec = _spec(top) if top != "__main__" else None
    places = [*(spec.submodule_search_locations or ()), spec.origin] if spec else []
    return any(x and Path(x).is_absolute() and not is_installed(x) for x in places)


def with_imports(names: Iterable[str]) -> dict[str, str]:
    """The digests of these modules, and of the followed ones that they import, anywhere."""
    found: dict[str, str] = {}
    waiting, seen = list(names), set()
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            waiting += filter(is_followed, [*name.rsplit(".", 1)[:-1], *_imports(name)])
            if source_file(name):
                found[name] = module_digest(name)
    return dict(sorted(found.items()))


def source_file(name: str) -> Path | None:
    spec = _spec(name)
    return Path(spec.origin) if spec and spec.origin and Path(spec.origin).is_file() else None


def module_digest(name: str) -> str:
    """Of the module as this process runs it. Comments, docstrings and layout do not count."""
    return _as_loaded(name)[0]


def outdated(names: Collection[str]) -> list[str]:
    """The modules that were loaded before an edit, and then those that hold their old objects."""
    loaded = [name for name in names if name in sys.modules]
    stale = [name for name in loaded if _as_loaded(name) != _on_disk(name)]
    used = {
        x: {y for y in _imports(x) if y in loaded and not x.startswith(f"{y}.")} for x in loaded
    }
    stale += [
        name
        for name in loaded
        if any(imported_at(x) > imported_at(name) for x in used[name] & RELOADED)
    ]
    for name in stale:
        stale += [x for x in loaded if name in used[x] and x not in stale]
    return list(dict.fromkeys(stale))


def _as_loaded(name: str) -> tuple[str, ...]:
    """What the disk held when we first saw the module, unless it had been edited by then."""
    spec = getattr(sys.modules.get(name), "__spec__", None)
    if spec is None:
        return _on_disk(name)
    if name not in _first_seen or _first_seen[name][0] is not spec:  # reloading makes a new one
        file = source_file(name)
        edited = file and imported_at(name) < file.stat().st_mtime <= time.time()
        _first_seen[name] = spec, ("edited",) if edited else _on_disk(name)
    return _first_seen[name][1]


def _on_disk(name: str) -> tuple[str, ...]:
    file = source_file(name)
    if not file or file.suffix != ".py":
        return (file_digest(str(file)),)
    own = _statements(file.read_bytes())
    return own, *map(file_digest, READ_AT_IMPORT.get(name, ()))


def _spec(name: str) -> ModuleSpec | None:
    with suppress(Exception):  # this imports its parent, which the run itself may never need
        return importlib.util.find_spec(name)
    return None


@functools.lru_cache(1024)
def _statements(source: bytes) -> str:
    tree = syntax_tree(source)
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [x for x in body if not _is_docstring(x)]
    return digest(ast.unparse(tree))


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def syntax_tree(source: bytes) -> ast.Module:
    try:
        with _PARSING, warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError):  # it cannot have been imported, so its text will do
        return syntax_tree(f"_ = [{digest(source)!r}]".encode())


def _imports(module: str) -> Iterator[str]:
    if (file := source_file(module)) and file.suffix == ".py":
        package = module if file.stem == "__init__" else module.rpartition(".")[0]
        for name in _imported_names(file.read_bytes()):
            with suppress(ImportError):
                yield importlib.util.resolve_name(name, package)


@functools.lru_cache(1024)
def _imported_names(source: bytes) -> list[str]:
    names = []
    for node in ast.walk(syntax_tree(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            dots, home = "." * node.level, [node.module] if node.module else []
            names += [dots + "".join(home)]
            names += [dots + ".".join([*home, alias.name]) for alias in node.names]
    return names
