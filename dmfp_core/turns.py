"""What the runs in the threads of one process have to share, as on a worker of Dask."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack

TURN = threading.RLock()
"""Held while something of the whole process is one run's own, such as a global generator."""


class SharedSetting:
    """One that all runs want alike. The first thread to enter makes it, and the last undoes it."""

    def __init__(self, setting: Callable[[], AbstractContextManager[object]]) -> None:
        self._setting, self._made = setting, ExitStack()
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._made.enter_context(self._setting())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._made.close()
