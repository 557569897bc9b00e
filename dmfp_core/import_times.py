"""Note when each module is imported, since Python does not notice that its file changes later."""

import math
import sys
import time

_times: dict[str, float] = {}
RELOADED: set[str] = set()


def imported_at(name: str) -> float:
    """For a module older than this one, the latest time possible. Infinite if it is not known."""
    return _times.get(name, math.inf)


class ImportClock:
    """A finder for `sys.meta_path` that finds nothing."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if target is not None or name not in sys.modules:
            _times[name] = time.time()
            (RELOADED.discard if target is None else RELOADED.add)(name)


def install() -> None:
    _times.update(dict.fromkeys(sys.modules, time.time()))
    sys.meta_path.insert(0, ImportClock())
