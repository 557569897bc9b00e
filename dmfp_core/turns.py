"""What the runs in the threads of one process have to share, as on a worker of Dask."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from contextvars import ContextVar


class _Turn:
    """A reentrant lock, which its holder can share with a thread that it waits for."""

    def __init__(self) -> None:
        self._lock, self._is_borrowed = threading.RLock(), ContextVar("borrowed", default=False)

    def borrow(self) -> None:
        """For a thread that only ever runs while the holder waits for it. It then never waits."""
        self._is_borrowed.set(True)

    def __enter__(self) -> None:
        if not self._is_borrowed.get():
            self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        if not self._is_borrowed.get():
            self._lock.release()


TURN = _Turn()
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
