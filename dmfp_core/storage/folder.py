"""Claim a run folder for one process, and replace its run only with a whole one."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from ..errors import InputError, require
from .events import PATTERN, copy_events, retire_events
from .records import EPISODES, METRICS, REGRET_TAGS, has_metrics
from .replacing import newest, remove, replacing

CONFIG, CHECKPOINT = "config.json", "checkpoint.npz"
DRAFT = ".replacement"
"""The folder, inside a run's, of an unfinished run that is to take its place."""


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The operating system drops the lock when its process dies, however that happens."""
    require(folder.is_dir() or not folder.exists(), f"{folder} is a file, not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"another process is using {folder}") from None
    with held:
        yield


def is_used(folder: Path) -> bool:
    """Whether it holds more than hidden files and what `clear` leaves."""
    return folder.is_dir() and any(
        not (path.name.startswith(".") or (path.match(PATTERN) and not path.stat().st_size))
        for path in folder.iterdir()
    )


def run_files(folder: Path) -> dict[str, Path]:
    """By name, those that hold the run. In this order, each rests only on those before it."""
    names = CONFIG, EPISODES, *[METRICS] * has_metrics(folder), CHECKPOINT
    return {name: newest(folder / name) for name in names if (folder / name).exists()}


def clear(folder: Path) -> None:
    """Remove a run's own files, and nothing else."""
    retire_events(folder)
    for name in reversed(run_files(folder)):
        remove(folder / name)


def take_over(folder: Path, source: Path, continues: bool = False) -> None:
    """Move the run in `source` into `folder`. `source` is whole until its last file has arrived.

    Unless it `continues` the folder's run, a crash must not leave it with the old checkpoint.
    """
    new, old = run_files(source), run_files(folder)
    foreign = METRICS in new and METRICS not in old and (folder / METRICS).exists()
    require(not foreign, f"{folder / METRICS} was not written by dmfp; move it away")
    for name in old.keys() & {CHECKPOINT, METRICS}:
        if name not in new or not continues:
            remove(folder / name)
    for name, path in new.items():
        or_beside = name in (CONFIG, CHECKPOINT)
        with path.open("rb") as data, replacing(folder / name, or_beside=or_beside) as file:
            shutil.copyfileobj(data, file)
    copy_events(source, folder, REGRET_TAGS)
    discard(source)


def discard(draft: Path) -> None:
    (draft / CHECKPOINT).unlink(missing_ok=True)
    shutil.rmtree(draft, ignore_errors=True)
