"""Keep each log's advice in a folder of its own. A file there names the log."""

import os
from contextlib import suppress
from itertools import count
from pathlib import Path

SOURCE = ".log-source"


def _source(folder: Path, log: str) -> bytes:
    """The way from the folder to the log, which survives a move of both; or a data set's id."""
    path = Path(log).expanduser().resolve()
    with suppress(ValueError):  # they are on different drives
        path = Path(os.path.relpath(path, folder.resolve()))
    return os.fsencode(path.as_posix() if Path(log).expanduser().exists() else log) + b"\n"


def is_taken(folder: Path, log: str) -> bool:
    return (folder / SOURCE).exists() and (folder / SOURCE).read_bytes() != _source(folder, log)


def own_folder(wanted: Path, log: str) -> Path:
    """That, or the first with a number added that holds no advice which may be another log's."""
    for number in count(1):
        folder = wanted.with_name(f"{wanted.name}-{number}") if number > 1 else wanted
        named = (folder / SOURCE).exists()
        if not is_taken(folder, log) and (named or not (folder / "policy.csv").exists()):
            break
    return folder


def claim(folder: Path, log: str) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError), (folder / SOURCE).open("xb") as file:
        file.write(_source(folder, log))
    return not is_taken(folder, log)
