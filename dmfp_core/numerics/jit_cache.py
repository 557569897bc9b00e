"""Numba's cache of machine code, made safe against upgrades, damage and read-only installs.

Numba stamps a cached function with its own file alone, though its machine code also holds every
kernel that it calls. Here the stamp is a digest of that file and of the core's kernels.
"""

import functools
import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile

_PACKAGE = Path(__file__).parents[__name__.count(".") - 1]
_WITHOUT_KERNELS = ("posterior", "storage", "tabular")


@functools.cache
def _sources_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("[!.]*.py")):
        if path.parent.name not in _WITHOUT_KERNELS:
            digest.update(path.read_bytes())
    return digest.hexdigest()


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Numba's files, with a checksum on the machine code: a changed byte there would be run.

    An entry also names its key and stamp, since Numba writes the index before the code, and
    reuses the names of older files.
    """

    def __init__(self, folder: str, name: str, source: Path) -> None:
        stamp = _sources_digest() + hashlib.sha256(source.read_bytes()).hexdigest()
        super().__init__(folder, name, stamp)
        self._version += stamp  # so that a stale index is not even read

    def save(self, key: Any, data: Any) -> None:
        payload = self._dump((self._source_stamp, key, data))
        super().save(key, (hashlib.sha256(payload).digest(), payload))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # damage can surface as any error; the code is compiled again
            checksum, payload = super().load(key)
            if checksum == hashlib.sha256(payload).digest():
                stamp, saved_key, data = pickle.loads(payload)  # as Numba does with its own files
                return data if (stamp, saved_key) == (self._source_stamp, key) else None
        return None

    def _load_index(self) -> Any:
        with suppress(Exception):
            return super()._load_index()
        return {}


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source = Path(function.__code__.co_filename)
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, source)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs the next process a compilation, no more
            super().save_overload(sig, data)


def attach_cache(dispatcher: Any, function: Callable[..., Any]) -> None:
    """Where no folder is writable, the function is compiled in each process."""
    with suppress(RuntimeError, OSError):
        dispatcher._cache = _Cache(function)
