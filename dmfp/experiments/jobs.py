"""Bring a set of run folders to their budgets, here, in other processes, or on a cluster."""

import importlib
import math
import pickle
import tempfile
import traceback
import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple, cast

from dmfp_core.errors import require
from dmfp_core.storage.events import PATTERN, new_event_file
from dmfp_core.storage.folder import CHECKPOINT, CONFIG, clear, locked
from dmfp_core.storage.recorder import has_episodes
from dmfp_core.storage.records import METRICS
from dmfp_core.storage.replacing import NEWER, newest, remove, replacing

from .assignments import assignments
from .cluster import ClusterJobs
from .fingerprint import Code, Fingerprint, changes, in_words, listed, ours
from .runs import Recording, new_loop
from .settings import Settings
from .shipping import install, packed, portable, single_files
from .sources import module_digest
from .witness import Witness
from .workers import Lost, in_processes, worker_count


class Job(NamedTuple):
    folder: Path
    settings: Settings
    expected: Fingerprint
    """As the caller sees the run. A process that sees it otherwise does not run it."""
    keep: bool
    checkpoint_seconds: float


class Outcome(NamedTuple):
    error: str | None = None
    trace: str = ""
    warnings: tuple[str, ...] = ()
    files: dict[str, bytes] | None = None
    """From a cluster: the run folder itself, since no disk is shared."""


def run_all(
    jobs: Sequence[tuple[Job, Code]], workers: int | None, client: Any
) -> Generator[tuple[Job, Outcome], None, None]:
    """As they finish. With a Dask `client`, none runs on this machine's own workers."""
    if client is None and worker_count(workers) == 1:
        yield from ((job, _run(job)) for job, _ in jobs)
        return

    def sent(number: int) -> bytes:
        job, code = jobs[number]
        return packed(job._replace(settings=portable(job.settings)), code.unimportable)

    if client is None:
        arguments = ([sent(number)] for number in range(len(jobs)))
        with closing(in_processes(_run, arguments, worker_count(workers))) as results:
            yield from ((jobs[number][0], _outcome(result)) for number, result in results)
        return

    modules = {name for job, _ in jobs for name in job.expected["source"]}
    sources = single_files(modules)  # now, so that a later edit does not reach the workers

    def with_files(number: int) -> tuple[Any, ...]:
        job = jobs[number][0]
        state = {name: x for name, x in _files(job.folder).items() if not Path(name).match(PATTERN)}
        return sent(number), sources, state

    cluster = ClusterJobs(client, _run_remotely, with_files, workers)
    with closing(cluster.results(len(jobs))) as found:
        for number, result in found:
            job, outcome = jobs[number][0], _outcome(result)
            _store(job.folder, outcome.files or {})
            yield job, outcome


def _outcome(result: Outcome | Lost) -> Outcome:
    return Outcome(result.reason) if isinstance(result, Lost) else result


def _run(job: Job | bytes, check: Callable[[], None] = lambda: None, **changed: Any) -> Outcome:
    """`check` is called a few times a second, and may end the run by raising."""
    error, trace = None, ""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default", UserWarning)
        try:
            if isinstance(job, bytes):  # from the calling process, as any worker's arguments are
                job = cast(Job, pickle.loads(job))._replace(**changed)
                _require_same_code(job.expected)
            _record(job, check)
        except (Exception, SystemExit) as failure:
            error, trace = f"{type(failure).__name__}: {failure}", traceback.format_exc()
    return Outcome(error, trace, tuple(str(warning.message) for warning in caught))


def _require_same_code(expected: Fingerprint) -> None:
    """In a worker. What was sent by value needs no check."""
    here = {"dmfp": ours(), "source": {name: module_digest(name) for name in expected["source"]}}
    differing = listed(changes({group: expected[group] for group in here}, here))
    require(not differing, f"the worker has another copy of {differing}; update and restart it")
    for name in expected["assigned"]:
        importlib.import_module(name.partition(":")[0])
    assigned = assignments(expected["source"]) if expected["assigned"] else {}
    for name, value in expected["assigned"].items():
        require(
            assigned.get(name) == value,
            f"a worker does not see {in_words('assigned', name)}; make it an option or an "
            "argument, or use `workers=1`",
        )


def _record(job: Job, check: Callable[[], None]) -> None:
    folder, settings, expected, keep, checkpoint_seconds = job
    witness = Witness(expected | {"file": {}}, settings, folder)
    with witness.watching(), new_loop(settings) as loop:
        witness.see(loop)
        witness.inherit(expected)
        built = {group: expected[group] for group in expected.keys() & {"task", "file"}}
        differing = listed(changes(built, witness.fingerprint))
        require(not differing, f"its process and the caller do not agree on {differing}")
        with locked(folder):
            if loop.agent.state_dict() is None or not has_episodes(folder):
                clear(folder)  # it cannot resume, or has nothing to resume
            recording = Recording(folder, settings, loop, witness, keep)
            recording.run(checkpoint_seconds, lambda *_: check())


def _run_remotely(
    check: Callable[[], None], job: bytes, sources: dict[str, bytes], files: dict[str, bytes]
) -> Outcome:
    install(sources)
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in files.items():
            Path(scratch, name).write_bytes(content)
        outcome = _run(job, check, folder=Path(scratch), checkpoint_seconds=math.inf)
        return outcome._replace(files=_files(Path(scratch)))


def _files(folder: Path) -> dict[str, bytes]:
    files = (path for path in folder.glob("[!.]*") if path.is_file() and path.stat().st_size)
    return {path.name: newest(path).read_bytes() for path in files if NEWER not in path.name}


def _store(folder: Path, files: dict[str, bytes]) -> None:
    """The settings go first and the checkpoint last, so a crash between files does no harm."""
    with locked(folder):
        if files and METRICS not in files:  # the run has started again
            remove(folder / METRICS)
        for name in sorted(files, key=lambda name: (name != CONFIG) + (name == CHECKPOINT)):
            path = folder / Path(name).name
            with (
                new_event_file(folder)
                if path.match(PATTERN)
                else replacing(path, or_beside=name in (CONFIG, CHECKPOINT))
            ) as file:
                file.write(files[name])
