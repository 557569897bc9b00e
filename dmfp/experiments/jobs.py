"""What a worker does with a run folder: replay its opening, or bring it to its budget."""

import math
import pickle
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, cast

from dmfp_core.errors import require
from dmfp_core.storage.events import PATTERN
from dmfp_core.storage.folder import DRAFT, clear, locked, run_files, take_over
from dmfp_core.storage.recorder import has_episodes

from .fingerprint import CODE, Code, Fingerprint, changes, listed, task_of
from .hearing import heard_warnings
from .recording import Decision, Recording, why_not_resumed
from .replay import Verdict, replay
from .runs import evaluating, new_loop
from .settings import Settings
from .shipping import install, packed, portable, single_files
from .workers import Lost, Workers, still_wanted

Files = dict[str, bytes]


class Job(NamedTuple):
    folder: Path
    settings: Settings
    expected: Fingerprint
    """As the caller sees the run. A process that sees it otherwise does not run it."""
    decision: Decision | None = None
    """None for a replay."""
    checkpoint_seconds: float = math.inf


class Outcome(NamedTuple):
    error: str | None = None
    trace: str = ""
    warnings: tuple[str, ...] = ()
    verdict: Verdict = Verdict()
    files: Files | None = None
    """From a cluster, which shares no disk: those of the run that was played."""


def run_all(jobs: Sequence[Job], workers: Workers) -> Iterator[tuple[int, Outcome]]:
    """The number and the outcome of each, as they finish."""
    modules = {name for job in jobs for name in job.expected["source"]}
    sources = {} if workers.shares_disk else single_files(modules)  # before any later edit

    def arguments(number: int) -> tuple[Any, ...]:
        if workers.is_here:
            return (jobs[number],)
        job = jobs[number]._replace(settings=portable(jobs[number].settings))
        sent = packed(job, job.expected["source"])
        if workers.shares_disk:
            return (sent,)
        homes = [job.folder] * (not (job.decision and job.decision.replaces)) + [job.folder / DRAFT]
        return sent, sources, {k: x for home in homes for k, x in _read(home, job.folder).items()}

    function: Callable[..., Outcome] = _run if workers.shares_disk else _run_remotely
    for number, result in workers.results(function, arguments, len(jobs)):
        outcome = Outcome(result.reason) if isinstance(result, Lost) else result
        if outcome.files:
            with tempfile.TemporaryDirectory() as scratch, locked(folder := jobs[number].folder):
                home = _written(outcome.files, Path(scratch))
                (folder / home).mkdir(exist_ok=True)
                take_over(folder / home, scratch / home, continues=True)
        yield number, outcome


def _run(job: Job | bytes, **changed: Any) -> Outcome:
    error, trace, verdict = None, "", Verdict()
    with heard_warnings() as messages:
        try:
            if isinstance(job, bytes):  # from the calling process, as any worker's arguments are
                job = cast(Job, pickle.loads(job))._replace(**changed)
            code = Code(job.settings)
            try:
                sent = ("__main__:",)  # by value, and so the same
                own = {k: x for k, x in code.fingerprint[CODE].items() if not k.startswith(sent)}
                _require_same(job.expected, code.fingerprint | {"file": {}, CODE: own})
                if job.decision is None:
                    verdict = replay(job.folder, job.settings)
                else:
                    _record(job, job.decision, code)
            finally:
                settled = code.settled()
            _require_same(job.expected, {"file": settled["file"]})
        except (Exception, SystemExit) as failure:
            error, trace = f"{type(failure).__name__}: {failure}", traceback.format_exc()
    return Outcome(error, trace, tuple(messages), verdict)


def _require_same(expected: Fingerprint, found: Fingerprint) -> None:
    differing = listed(changes(expected, found))
    require(
        not differing,
        f"its process and the caller do not agree on {differing}. A worker needs the same files, "
        "and does not see what was assigned to a module, unless `workers=1`",
    )


def _record(job: Job, decision: Decision, code: Code) -> None:
    with (
        locked(folder := job.folder),
        ExitStack() as at_end,
        new_loop(job.settings) as loop,
        evaluating(job.settings, loop) as evaluation,
    ):
        _require_same(job.expected, task := task_of(loop))
        if decision.replaces or why_not_resumed(folder, loop.agent, decision):
            folder, decision = folder / DRAFT, decision._replace(changes=())
            folder.mkdir(exist_ok=True)
            if why_not_resumed(folder, loop.agent, decision):
                clear(folder)
        if not has_episodes(folder):
            clear(folder)
        parts = lambda: code.settled(job.expected) | task, decision, evaluation
        recording = Recording(folder, job.settings, loop, *parts)
        at_end.callback(recording.write_config)  # an environment may write its log as it closes
        recording.run(job.checkpoint_seconds, lambda *_: still_wanted.get()())


def _run_remotely(job: bytes, sources: Files, files: Files) -> Outcome:
    install(sources)
    with tempfile.TemporaryDirectory() as name:
        _written(files, scratch := Path(name))
        outcome = _run(job, folder=scratch, checkpoint_seconds=math.inf)
        for events in scratch.rglob(PATTERN):  # only a run that was played has new ones
            if events.relative_to(scratch).as_posix() not in files:
                return outcome._replace(files=_read(events.parent, scratch))
        return outcome


def _read(home: Path, top: Path) -> Files:
    """With the events, which alone hold the maps."""
    events = {x.name: x for x in sorted(home.glob(PATTERN)) if x.stat().st_size}
    files = (run_files(home) | events).items()
    return {(home / name).relative_to(top).as_posix(): path.read_bytes() for name, path in files}


def _written(files: Files, top: Path) -> Path:
    """Returns the last file's folder, within `top`."""
    (top / DRAFT).mkdir()
    home = Path()
    for name, content in files.items():
        home = Path(DRAFT if name.startswith(DRAFT) else "")
        (top / home / Path(name).name).write_bytes(content)
    return home
