"""Names: of folders, and of the user's classes and functions."""

import functools
import operator
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from .sources import is_installed


def safe_name(text: str) -> str:
    """For a folder."""
    signed = re.sub(r"(?<![\w-])-(?=[\d.])", "minus", text)
    return re.sub(r"[^\w.]+", "-", signed).strip("-._")[:200]


def env_folder(name: str) -> str:
    return safe_name(name.removeprefix("dmfp/"))


def name_of(code: Any) -> str:
    """`module:name`, whether or not that finds it again."""
    while isinstance(code, functools.partial):
        code = code.func
    owner = code if hasattr(code, "__qualname__") else type(code)
    return f"{getattr(owner, '__module__', None)}:{owner.__qualname__}"


def can_import(code: Any) -> bool:
    """Whether another process finds this class or function by its name. A notebook's it cannot."""
    home, _, name = name_of(code).partition(":")
    try:
        found = operator.attrgetter(name)(sys.modules[home])
    except (AttributeError, KeyError):
        return False
    return found is code and is_importable(sys.modules[home])


def is_importable(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None)
    if module.__name__ == "__main__" or not getattr(module, "__spec__", None):
        return False
    if not file or is_installed(file):
        return True
    top = module.__name__.partition(".")[0]
    spec = next(filter(None, (finder.find_spec(top, None) for finder in sys.meta_path)), None)
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    return any(place and Path(file).is_relative_to(place) for place in places)
