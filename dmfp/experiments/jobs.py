"""Bring a set of run folders to their budgets, doing only what is missing."""

import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from joblib.externals.loky.process_executor import TerminatedWorkerError

from dmfp.experiments.runs import Settings, new_loop, recorder
from dmfp.experiments.workers import in_parallel
from dmfp_core.errors import InputError, require
from dmfp_core.storage.files import replacing
from dmfp_core.storage.folder import CHECKPOINT, CONFIG, clear, is_used, locked
from dmfp_core.storage.recorder import progress_of
from dmfp_envs.wrapping import parse_call


class Outcome(NamedTuple):
    folder: Path
    error: str | None = None
    warnings: tuple[str, ...] = ()
    files: dict[str, bytes] | None = None
    """From a cluster: the run folder itself, since no disk is shared."""


def is_finished(folder: Path, settings: Settings) -> bool:
    """Raises if the folder holds anything but this run."""
    if is_used(folder):
        changed = ", ".join(settings.differences(Settings.read(folder)))
        require(not changed, f"{folder} holds a run with another {changed}; choose another --out")
    try:
        return progress_of(folder).reached(settings.episodes, settings.steps)
    except InputError:  # the run itself will report its damaged checkpoint
        return False


def run_all(
    runs: Mapping[Path, Settings],
    checkpoint_seconds: float,
    workers: int | None,
    scheduler: str | None,
) -> Iterator[Outcome]:
    if scheduler is None:
        yield from _run_locally(dict(runs), checkpoint_seconds, workers)
        return
    names = {name for settings in runs.values() for name in (settings.agent, settings.env)}
    names |= {parse_call(text)[0] for settings in runs.values() for text in settings.wrapper}
    modules = {name.rpartition(":")[0] for name in names} - {""}
    jobs = ((folder, settings, _files(folder)) for folder, settings in runs.items())
    for outcome in in_parallel(_run_remotely, jobs, workers, scheduler, modules):
        with locked(outcome.folder):
            # The settings go first and the checkpoint last, so a crash between files does no harm.
            files = outcome.files or {}
            for name in sorted(files, key=lambda name: (name != CONFIG) + (name == CHECKPOINT)):
                if name.startswith("events"):
                    for old in outcome.folder.glob("events.*"):
                        old.unlink()
                with replacing(outcome.folder / Path(name).name) as file:
                    file.write(files[name])
        yield outcome


def _run_locally(
    runs: dict[Path, Settings], seconds: float, workers: int | None
) -> Iterator[Outcome]:
    """A process that dies takes joblib's pool with it; the runs left then go one at a time."""
    here = Path.cwd()
    try:
        jobs = [(folder, settings, seconds, here) for folder, settings in runs.items()]
        for outcome in in_parallel(_run, jobs, workers):
            del runs[outcome.folder]
            yield outcome
    except TerminatedWorkerError:
        for folder, settings in runs.items():
            try:
                yield from in_parallel(_run, [(folder, settings, seconds, here)], 2)
            except TerminatedWorkerError:
                yield Outcome(folder, "its process died, by a crash or for lack of memory")


def _run(folder: Path, settings: Settings, checkpoint_seconds: float, here: Path | None) -> Outcome:
    error = None
    if here:  # a pool's processes outlive the call that started them
        os.chdir(here)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default", UserWarning)
        try:
            with new_loop(settings) as loop, locked(folder):
                if loop.agent.state_dict() is None:  # it cannot resume, so it starts again
                    clear(folder)
                budget = (settings.episodes, settings.steps, settings.regret_every)
                recorder(folder, settings, loop).run(*budget, checkpoint_seconds)
        except Exception as failure:
            error = f"{type(failure).__name__}: {failure}"
    return Outcome(folder, error, tuple(str(warning.message) for warning in caught))


def _run_remotely(folder: Path, settings: Settings, files: dict[str, bytes]) -> Outcome:
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in files.items():
            Path(scratch, name).write_bytes(content)
        outcome = _run(Path(scratch), settings, float("inf"), None)
        return outcome._replace(folder=folder, files=_files(Path(scratch)))


def _files(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}
