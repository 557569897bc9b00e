"""Put tables and figures into a folder, in the place of those that we wrote there and no others.

A hidden file lists ours by their contents, so one that the user has edited or replaced is theirs.
"""

import json
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError
from .digests import digest
from .replacing import beside, replacing

LISTING, OF_INSPECT = ".written.json", ".written-by-inspect.json"


@contextmanager
def publishing(folder: Path, listing: Path | None = None) -> Iterator[Path]:
    """An empty folder to write in. If all goes well, its files replace those last published."""
    with tempfile.TemporaryDirectory() as empty:
        yield (scratch := Path(empty))
        listing, new = listing or folder / LISTING, _entries(scratch, scratch.rglob("*"))
        old = set(map(tuple, json.loads(listing.read_bytes()))) if listing.exists() else set()
        names, written = {name for name, _ in old}, {name for name, _ in new}
        known = old | new
        ours = {name for name, _ in known & _entries(folder, (folder / x for x in names | written))}
        newer = _entries_beside(folder, names | written)
        theirs = {name for name, _ in newer - known}
        if lost := theirs & written:
            raise InputError(
                f"{beside(folder / min(lost))} is not as dmfp wrote it, and would be lost; "
                "rename or delete it, and try again"
            )
        folder.mkdir(parents=True, exist_ok=True)
        _write_listing(listing, known)  # so that a crash leaves no file of ours unlisted
        for name in sorted(written):
            _put(scratch / name, folder / name, name in ours)
        for name in names - written:
            _remove(
                [folder / name] * (name in ours) + [beside(folder / name)] * (name not in theirs)
            )
        left = _entries(folder, (folder / x for x in ours)) | _entries_beside(
            folder, names - theirs
        )
        _write_listing(listing, new | left)


def adopt(folder: Path, listing: Path, files: Iterable[Path]) -> None:
    """Count these files as ours, if the folder has no list yet."""
    if (entries := _entries(folder, files)) and not listing.exists():
        _write_listing(listing, entries)


def _put(new: Path, path: Path, is_ours: bool) -> None:
    if path.exists() and not is_ours:
        warnings.warn(f"{path} is not as dmfp wrote it, so wrote {beside(path)}", stacklevel=1)
        path = beside(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, or_beside=True) as file:
        file.write(new.read_bytes())


def _remove(files: list[Path]) -> None:
    """A table or a figure is not worth waiting for, or failing for."""
    for file in files:
        try:
            file.unlink(missing_ok=True)
        except PermissionError:
            warnings.warn(f"another program holds {file} open; it is out of date", stacklevel=1)


def _entries(folder: Path, files: Iterable[Path]) -> set[tuple[str, str]]:
    present = filter(Path.is_file, files)
    return {(x.relative_to(folder).as_posix(), digest(x.read_bytes())) for x in present}


def _entries_beside(folder: Path, names: Iterable[str]) -> set[tuple[str, str]]:
    """A newer file is listed under the name that it could not take."""
    files = {name: beside(folder / name) for name in names}
    return {(name, digest(x.read_bytes())) for name, x in files.items() if x.is_file()}


def _write_listing(listing: Path, entries: set[tuple[str, str]]) -> None:
    with replacing(listing, "w") as file:
        json.dump(sorted(entries), file)
