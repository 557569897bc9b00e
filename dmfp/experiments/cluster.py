"""Spread independent jobs over a Dask cluster, which may grow, shrink or lose workers."""

import importlib.util
import math
import queue
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from typing import Any

from dmfp_core.errors import InputError, require

from .workers import Lost

FIRST_WORKER_SECONDS, NEXT_WORKER_SECONDS = 3600, 300
"""How long a cluster may be without workers: at the start, and after it has had some."""


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """`scheduler` is an address, a cluster, or a client, which is left open."""
    require(
        importlib.util.find_spec("distributed"),
        '`scheduler` needs Dask; in a clone of dmfp, run: pip install ".[cluster]"',
    )
    from distributed import Client

    if isinstance(scheduler, Client):
        yield scheduler
        return
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None
    with closing(client):
        yield client


class ClusterJobs:
    """Calls `function(check, *arguments(number))` on the workers, at most `limit` at a time.

    `check()` raises once nobody waits for the result.
    """

    def __init__(
        self,
        client: Any,
        function: Callable[..., Any],
        arguments: Callable[[int], Sequence[Any]],
        limit: int | None,
    ) -> None:
        self._client, self._function, self._arguments = client, function, arguments
        self._limit = limit or math.inf
        self._patience: float = FIRST_WORKER_SECONDS
        self._empty_since: float | None = None

    def results(self, count: int) -> Generator[tuple[int, Any], None, None]:
        """As they finish. A worker's death does not show whose fault it was, so its jobs are tried
        again, and at last one at a time."""
        lost = yield from self._attempt(range(count))
        if len(lost) > 1:
            lost = yield from self._attempt(lost)
        for number in lost:
            if (yield from self._attempt([number])):
                yield number, Lost()

    def _attempt(self, numbers: Sequence[int]) -> Generator[tuple[int, Any], None, list[int]]:
        """Returns the jobs whose workers died."""
        from distributed import KilledWorker

        client, token, lost = self._client, f"dmfp-{uuid.uuid4().hex}", []
        waiting, running = deque(numbers), dict[Any, int]()
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        client.set_metadata([token, "wanted"], True)
        try:
            while waiting or running:
                threads = sum(client.nthreads().values())
                if self._has_given_up(threads):
                    reason = Lost("the cluster has no workers")
                    yield from ((number, reason) for number in (*running.values(), *waiting))
                    break
                # More than can run, so that an adaptive cluster sees the need to grow.
                while waiting and len(running) < min(self._limit, 2 * threads + 2):
                    mark = [token, str(number := waiting.popleft())]
                    job = _once, mark, self._function, *self._arguments(number)
                    future = client.submit(*job, key="-".join(mark))
                    future.add_done_callback(finished.put)
                    running[future] = number
                try:
                    future = finished.get(timeout=1)
                except queue.Empty:
                    begun = {} if threads else client.get_metadata([token], {})
                    for future in [x for x, number in running.items() if str(number) in begun]:
                        if not client.nthreads():  # so no worker is there to find its mark
                            lost.append(running.pop(future))
                            future.cancel()
                    continue
                if future in running:
                    number = running.pop(future)
                    try:
                        result = future.result()
                    except KilledWorker:
                        result = None
                    except Exception as error:
                        result = Lost(f"{type(error).__name__} on the cluster: {error}")
                    future.release()
                    if result is None:
                        lost.append(number)
                    else:
                        yield number, result
        finally:
            with suppress(OSError):
                client.cancel(list(running))
                client.set_metadata([token], {})
        return lost

    def _has_given_up(self, threads: int) -> bool:
        if threads:
            self._patience, self._empty_since = NEXT_WORKER_SECONDS, None
            return False
        self._empty_since = self._empty_since or time.monotonic()
        waited = time.monotonic() - self._empty_since
        if waited > 10:
            minutes = self._patience // 60
            warnings.warn(
                f"the cluster has no workers; waiting up to {minutes} minutes", stacklevel=1
            )
        return waited > self._patience


def _once(mark: list[str], function: Callable[..., Any], *arguments: Any) -> Any:
    """None if the job was begun before. Dask would repeat it until it has killed four workers."""
    from distributed import get_client

    client = get_client()
    if client.get_metadata(mark, False):
        return None
    client.set_metadata(mark, True)
    asked = time.monotonic()

    def check() -> None:
        """Dask cannot stop a task that has begun, but the client takes back its word."""
        nonlocal asked
        if time.monotonic() > asked + 2:
            asked = time.monotonic()
            if not client.get_metadata([mark[0], "wanted"], False):
                raise CancelledError

    return function(check, *arguments)
