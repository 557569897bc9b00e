"""Import a user's own module, which may be a file in the current folder."""

import importlib
import sys
from pathlib import Path
from types import ModuleType

from .errors import InputError
from .user_files import Opened

READ_AT_IMPORT: dict[str, list[str]] = {}
"""The data files that each module read while it was imported here."""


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
    opened, is_new = Opened(), name not in sys.modules
    try:
        with opened.watching():
            module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"cannot import {name!r} from {folder} or Python's path: {error}"
        ) from None
    if file and Path(module.__file__ or "").resolve() != file:
        raise InputError(f"{file} is missing, or another module has the name {name!r}; rename it")
    if is_new:
        READ_AT_IMPORT[name] = [file for file in opened.inputs() if not file.endswith(".py")]
    return module
