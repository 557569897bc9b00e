"""Workers on a Dask cluster, which may grow, shrink or lose them."""

import importlib.util
import time
import uuid
import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import suppress
from typing import Any, TypeVar

from dmfp_core.errors import InputError, how_to_install, require

from .workers import Workers, still_wanted

T = TypeVar("T")
FIRST_WORKER_SECONDS, NEXT_WORKER_SECONDS = 3600, 300
"""How long a cluster may be without workers: at the start, and after it has had some."""


class Cluster(Workers):
    """`scheduler` is an address, a cluster, or a client, which is left open."""

    is_here = shares_disk = False

    def __init__(self, scheduler: Any, limit: int | None) -> None:
        require(
            importlib.util.find_spec("distributed"),
            f"`scheduler` needs Dask; {how_to_install('cluster')}",
        )
        from distributed import Client, KilledWorker

        self._is_own = not isinstance(scheduler, Client)
        try:
            own = self._is_own and Client(scheduler, timeout=10, set_as_default=False)
        except (OSError, TypeError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None
        self._client, self._limit = own or scheduler, limit
        self._executor, self.deaths = self._client.get_executor(), (BrokenExecutor, KilledWorker)
        self._token = f"dmfp-{uuid.uuid4().hex}"
        self._client.set_metadata([self._token, "wanted"], True)
        self._patience, self._last_seen = FIRST_WORKER_SECONDS, time.monotonic()

    def room(self) -> int:
        """More than can run, so that an adaptive cluster sees the need to grow."""
        if threads := sum(self._client.nthreads().values()):
            self._patience, self._last_seen = NEXT_WORKER_SECONDS, time.monotonic()
        if (waited := time.monotonic() - self._last_seen) > 10:
            message = f"the cluster has no workers; waiting up to {self._patience // 60} minutes"
            warnings.warn(message, stacklevel=1)
        wanted = 2 * threads + 2
        return 0 if waited > self._patience else int(min(wanted, self._limit or wanted))

    def submit(self, function: Callable[..., T], /, *arguments: Any, **_: Any) -> Future[T]:
        mark = [self._token, uuid.uuid4().hex]
        future: Future[T] = self._executor.submit(_once, mark, function, *arguments)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with suppress(OSError):
            self._executor.shutdown(wait=False)
            self._client.set_metadata([self._token], {})
        if self._is_own:
            self._client.close()


def _once(mark: list[str], function: Callable[..., T], *arguments: Any) -> T:
    """Dask would repeat a job until it has killed four workers."""
    from distributed import get_client

    client, asked = get_client(), time.monotonic()
    if client.get_metadata(mark, False):
        raise BrokenExecutor
    client.set_metadata(mark, True)

    def check() -> None:
        """Dask cannot stop a task that has begun, but the client takes back its word."""
        nonlocal asked
        if time.monotonic() > asked + 2:
            asked = time.monotonic()
            if not client.get_metadata([mark[0], "wanted"], False):
                raise CancelledError

    still_wanted.set(check)
    return function(*arguments)
