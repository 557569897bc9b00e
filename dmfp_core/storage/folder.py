"""Claim a run folder for one process."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from ..errors import InputError, require

CONFIG, CHECKPOINT, FIGURE = "config.json", "checkpoint.npz", "regret.png"
_RUN_FILES = (CHECKPOINT, "episodes.csv", "metrics.csv", FIGURE, "events.out.tfevents.*", CONFIG)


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
    return folder.is_dir() and any(not path.name.startswith(".") for path in folder.iterdir())


def clear(folder: Path) -> None:
    """Remove a run's own files, and nothing else."""
    for pattern in _RUN_FILES:
        for path in folder.glob(pattern):
            path.unlink()
