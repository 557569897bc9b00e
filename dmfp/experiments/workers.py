"""Spread independent jobs over local processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import closing, suppress
from typing import Any, NamedTuple, TypeVar

import joblib
from joblib.externals.loky import ProcessPoolExecutor

from dmfp_core.checks import whole
from dmfp_core.errors import RunError

T = TypeVar("T")
MAX_WORKERS = 1024
_ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")
} | {"VECLIB_MAXIMUM_THREADS": "1"}


class Lost(NamedTuple):
    """In the place of the result of a job that gave none."""

    reason: str = "its process died, by a crash or for lack of memory"


def worker_count(workers: int | None) -> int:
    return whole("`workers`", joblib.cpu_count() if workers is None else workers, 1, MAX_WORKERS)


def in_parallel(
    function: Callable[..., T], jobs: Iterable[Sequence[Any]], workers: int | None
) -> Iterator[tuple[int, T]]:
    """The number and the result of each job, as they finish. One worker is this process."""
    if (count := worker_count(workers)) == 1:
        yield from enumerate(function(*job) for job in jobs)
        return
    with closing(in_processes(function, jobs, count)) as results:
        for number, result in results:
            if isinstance(result, Lost):
                raise RunError(f"a run failed: {result.reason}")
            yield number, result


def mapped(
    function: Callable[..., T], jobs: Sequence[Sequence[Any]], workers: int | None
) -> list[T]:
    found = dict(in_parallel(function, jobs, workers))
    return [found[number] for number in range(len(jobs))]


def in_processes(
    function: Callable[..., T], jobs: Iterable[Sequence[Any]], workers: int
) -> Generator[tuple[int, T | Lost], None, None]:
    """Each worker is a pool of one, so that a death costs only the job that caused it.

    They are new processes, so they import the user's modules as these are now.
    """
    pools: list[Any] = []
    running: dict[Future[T], tuple[int, Any]] = {}
    waiting = enumerate(jobs)
    lifeline, held = multiprocessing.Pipe(duplex=False)

    def start(pool: Any = None) -> None:
        if numbered := next(waiting, None):
            if pool is None:
                pool = ProcessPoolExecutor(
                    1, initializer=_end_with_parent, initargs=(lifeline,), env=_ONE_THREAD
                )
                pools.append(pool)
            running[pool.submit(function, *numbered[1])] = numbered[0], pool

    try:
        for _ in range(workers):
            start()
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                number, pool = running.pop(future)
                died = isinstance(future.exception(), BrokenExecutor)
                start(None if died else pool)
                yield number, Lost() if died else future.result()
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)
        held.close()
        lifeline.close()


def _end_with_parent(lifeline: Any) -> None:
    """The other end of the pipe closes however the parent ends. It handles Ctrl-C for all."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
