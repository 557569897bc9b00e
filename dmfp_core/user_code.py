"""Import a user's own module, which may be a file in the current folder."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from .errors import InputError, require, unknown


def import_user_module(name: str) -> ModuleType:
    """`name` is a module, or the path of a Python file."""
    folder, file = Path.cwd(), Path(name).resolve() if name.endswith(".py") else None
    if file:
        folder, name = file.parent, file.stem
    if not name or name.startswith("."):
        raise InputError(f"{name!r} is not the name of a module")
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
        importlib.invalidate_caches()
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"cannot import {name!r} from {folder} or Python's path: {error}"
        ) from None
    if file and Path(module.__file__ or "").resolve() != file:
        raise InputError(f"{file} is missing, or another module has the name {name!r}; rename it")
    return module


def import_name(code: Any) -> str:
    """`module:name` if that finds this function or class again, and otherwise `<name>`."""
    home, name = getattr(code, "__module__", ""), getattr(code, "__name__", type(code).__name__)
    is_found = getattr(sys.modules.get(home), name, None) is code
    return f"{home}:{name}" if is_found else f"<{name.strip('<>')}>"


def find_callable(name: str, kind: str) -> Callable[..., Any]:
    """The function or class that is named as `module:name` or `module.name`."""
    path, _, attribute = name.strip().rpartition(":" if ":" in name else ".")
    require(
        not name.startswith("<") and (path != "__main__" or attribute in vars(sys.modules[path])),
        f"the {kind} {name} was an object in Python that has no name to import; "
        f"open this from Python, and pass it again as the option {kind}",
    )
    require(path, f"write the {kind} as module:name, not {name!r}")
    module = import_user_module(path)
    if not callable(found := getattr(module, attribute, None)):
        names = [key for key, value in vars(module).items() if callable(value)]
        raise unknown(f"{kind} in {module.__name__}", attribute, names)
    return cast(Callable[..., Any], found)
