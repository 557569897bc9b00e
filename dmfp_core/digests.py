"""Short digests of values and files, by which a later process can tell that they have changed."""

import copy
import dataclasses
import functools
import hashlib
import inspect
import time
from contextlib import suppress
from pathlib import Path
from types import GeneratorType
from typing import Any

import numpy as np


def digest(*parts: Any) -> str:
    """Of buffers, of all that a generator gives, and of the `repr` of anything else."""
    total = hashlib.sha256()
    for part in parts:
        for x in part if isinstance(part, GeneratorType) else [part]:
            total.update(x if isinstance(x, bytes | memoryview) else repr(x).encode())
    return total.hexdigest()[:16]


def value_digest(value: Any) -> str | None:
    """Code counts by its name. None if even a copy of the value would not have the same digest."""
    import joblib

    if inspect.isfunction(value) or inspect.isclass(value) or inspect.ismodule(value):
        return digest(getattr(value, "__qualname__", value.__name__))
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return digest(value.dtype.str, value.shape, value.tobytes())
    if dataclasses.is_dataclass(value):  # without what it may have cached
        parts = [value_digest(getattr(value, x.name, None)) for x in dataclasses.fields(value)]
        return digest(parts) if all(parts) else None
    with suppress(Exception):  # a lock, a file or a window
        found = joblib.hash(value)
        return str(found[:16]) if found == joblib.hash(copy.deepcopy(value)) else None
    return None


def file_digest(name: str | Path) -> str | None:
    """None if there is no such file."""
    with suppress(OSError, ValueError):
        if (path := Path(name).expanduser().absolute()).is_file():
            status = path.stat()
            settled = time.time() - status.st_mtime > 2  # a newer one could change within a tick
            read = _content_digest if settled else _content_digest.__wrapped__
            return read(path, status.st_size, status.st_ctime_ns, status.st_mtime_ns)
    return None


@functools.lru_cache(4096)
def _content_digest(path: Path, *_version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
