"""Claim a run folder for one process."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from ..errors import InputError, require
from .events import PATTERN, retire_events
from .replacing import remove, remove_output

CONFIG, CHECKPOINT = "config.json", "checkpoint.npz"
FIGURES = ("regret.png", "return.png")
_RUN_FILES = (CHECKPOINT, "episodes.csv", "metrics.csv", CONFIG)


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


def clear(folder: Path) -> None:
    """Remove a run's own files, and nothing else."""
    retire_events(folder)
    for name in _RUN_FILES:
        remove(folder / name)
    for name in FIGURES:
        remove_output(folder / name)
