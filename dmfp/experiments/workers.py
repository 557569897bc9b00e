"""Spread independent jobs over local processes or a Dask cluster, through joblib."""

import importlib.util
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

import joblib

from dmfp_core.errors import InputError, require
from dmfp_core.user_code import import_user_module

T = TypeVar("T")
MAX_WORKERS = 1024


def in_parallel(
    function: Callable[..., T],
    jobs: Iterable[Sequence[Any]],
    workers: int | None,
    scheduler: str | None = None,
    modules: Iterable[str] = (),
) -> Iterator[T]:
    """Results as they finish. On a cluster, the user's local `modules` are sent along."""
    require(
        workers is None or 0 < workers <= MAX_WORKERS, f"--workers must be from 1 to {MAX_WORKERS}"
    )
    with ExitStack() as stack:
        if scheduler is None:
            stack.enter_context(joblib.parallel_config("loky", inner_max_num_threads=1))
        else:
            client = stack.enter_context(_client(scheduler))
            for name in modules:
                file = Path(import_user_module(name).__file__ or "").resolve()
                if name.endswith(".py") or file == Path(f"{name}.py").resolve():
                    client.upload_file(str(file))
            stack.enter_context(
                joblib.parallel_config("dask", client=client, wait_for_workers_timeout=3600)
            )
        parallel = joblib.Parallel(workers or -1, return_as="generator_unordered", batch_size=1)
        yield from parallel(joblib.delayed(function)(*job) for job in jobs)


def _client(address: str) -> Any:
    require(
        importlib.util.find_spec("distributed"),
        '--scheduler needs Dask; in a clone of dmfp, run: pip install ".[cluster]"',
    )
    from distributed import Client

    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
