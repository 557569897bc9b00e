"""Digests of the modules and data files that a run depends on."""

import ast
import functools
import hashlib
import importlib.util
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from dmfp_core.errors import require
from dmfp_core.user_code import READ_AT_IMPORT
from dmfp_core.user_files import is_installed, unwatched

OURS = ("dmfp", "dmfp_core", "dmfp_envs", "dmfp_agents")
_AGENTS = ("dmfp_agents.tabular.", "dmfp_agents.deep.")
_first_seen: dict[str, tuple[ModuleSpec, str]] = {}


def digest(*parts: Any) -> str:
    """Of buffers, and of the `repr` of anything else."""
    total = hashlib.sha256()
    for part in parts:
        total.update(part if isinstance(part, bytes | memoryview) else repr(part).encode())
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
    return digest(*(file.read_text("utf-8") for file in files))


def is_followed(name: str) -> bool:
    """Whether a module is one that people edit: the user's own, or one of our agents."""
    top = name.partition(".")[0]
    if top in OURS:
        return name.startswith(_AGENTS)
    spec = _spec(top) if top != "__main__" else None
    places = [*(spec.submodule_search_locations or ()), spec.origin] if spec else []
    return any(x and Path(x).is_absolute() and not is_installed(x) for x in places)


def with_imports(names: Iterable[str]) -> dict[str, str]:
    """The digests of these modules, and of the followed ones that they import, anywhere."""
    found: dict[str, str] = {}
    waiting, seen = list(names), set()
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        waiting += filter(is_followed, name.rsplit(".", 1)[:-1])
        if file := source_file(name):
            found[name] = module_digest(name)
            package = name if file.stem == "__init__" else name.rpartition(".")[0]
            waiting += filter(is_followed, _imports(file, package))
    return dict(sorted(found.items()))


def source_file(name: str) -> Path | None:
    spec = _spec(name)
    return Path(spec.origin) if spec and spec.origin and Path(spec.origin).is_file() else None


def module_digest(name: str) -> str:
    """Blind to comments, docstrings and layout. Refuses a module that is loaded in another form."""
    file = source_file(name)
    if not file or file.suffix != ".py":
        return file_digest(str(file))
    source, module = file.read_bytes(), sys.modules.get(name)
    code, constants = _parsed(source)
    if module and module.__spec__ and not is_installed(file):
        loaded = digest(code, *map(file_digest, READ_AT_IMPORT.get(name, ())))
        spec, first = _first_seen.get(name, (None, None))
        if spec is not module.__spec__:  # reloading makes a new one
            first = loaded if _runs(module, source, file) else None
            _first_seen[name] = module.__spec__, first or ""
        require(
            first == loaded,
            f"{file.name} or a file that it reads has changed since Python imported it; "
            f"restart Python, or call importlib.reload on {name}",
        )
    # A notebook can also assign to a module's constant.
    live = (getattr(module, key, value) for key, value in constants.items())
    return digest(code, *live)


def _spec(name: str) -> ModuleSpec | None:
    with suppress(ImportError, ValueError, AttributeError):
        return importlib.util.find_spec(name)
    return None


@functools.lru_cache(1024)
def _parsed(source: bytes) -> tuple[str, dict[str, Any]]:
    """The digest of the statements, and the literals that are assigned once, at the top level."""
    tree = _tree(source)
    nodes = list(ast.walk(tree))
    for node in nodes:
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [x for x in body if not _is_literal(x, ast.Expr)]
    stored = [x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)]
    assignments: list[Any] = [x for x in tree.body if _is_literal(x, ast.Assign)]
    literals = {ast.unparse(x.targets[0]): x.value.value for x in assignments}
    once = {k: v for k, v in literals.items() if stored.count(k) == 1 and v is not None}
    return digest(ast.unparse(tree)), once


def _is_literal(node: Any, kind: type) -> bool:
    return isinstance(node, kind) and isinstance(vars(node)["value"], ast.Constant)


def _tree(source: bytes) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):  # it cannot have been imported, so its text will do
        return ast.parse(f"_ = [{digest(source)!r}]")


def _imports(file: Path, package: str) -> Iterator[str]:
    for name in _imported_names(file.read_bytes()) if file.suffix == ".py" else ():
        with suppress(ImportError):
            yield importlib.util.resolve_name(name, package)


@functools.lru_cache(1024)
def _imported_names(source: bytes) -> list[str]:
    names = []
    for node in ast.walk(_tree(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            dots, home = "." * node.level, [node.module] if node.module else []
            names += [dots + "".join(home)]
            names += [dots + ".".join([*home, alias.name]) for alias in node.names]
    return names


def _runs(module: ModuleType, source: bytes, file: Path) -> bool:
    """Whether the functions that the module holds are those of this source."""
    if type(module.__loader__).__name__ != "SourceFileLoader":  # another may rewrite the code
        return True
    compiled = [compile(_tree(source), file, "exec", dont_inherit=True)]
    for code in compiled:
        compiled += [x for x in code.co_consts if isinstance(x, CodeType)]
    values = list(vars(module).values())
    values += [x for cls in values if isinstance(cls, type) for x in vars(cls).values()]
    loaded = (x.__code__ for x in values if isinstance(x, FunctionType))
    return all(code in compiled for code in loaded if code.co_filename == module.__file__)
