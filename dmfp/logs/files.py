"""Open a log, or a list of allowed actions, that is a data frame or a file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dmfp_core.errors import InputError, how_to_install, require

from .columns import Columns
from .delimited import read_delimited
from .headers import SPARE, find_roles
from .sheet import Column, Sheet, require_rows, sampled

PARQUET = (".parquet", ".pq")
OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".pkl", ".pickle", ".npz", ".feather")


@contextmanager
def reading(what: object, extra: str) -> Iterator[None]:
    """Turn a library's failure to read `what` into one line."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each codec, archive and parser has errors of its own
        cause = " ".join(str(error).split()) or type(error).__name__
        if extra and isinstance(error, ImportError):
            raise InputError(f"{what} needs the extra {extra}; {how_to_install(extra)}") from error
        raise InputError(f"cannot read {what}: {cause}") from error


def read_file(name: str | os.PathLike[str], columns: Columns, pairs: bool = False) -> Sheet:
    path = Path(name).expanduser()
    require(os.path.exists(path), f"there is no file {str(name)!r:.200}")  # noqa: PTH110
    if path.suffix.lower() in PARQUET:
        with reading(path, "parquet"):
            return _read_parquet(path, columns, pairs)
    require(path.is_file(), f"{path} is not a file")
    require(
        path.suffix.lower() not in OTHER_FORMATS,
        f"cannot read {path}: save it as CSV or Parquet, or read it with pandas and pass the frame",
    )
    with reading(path, ""):
        return read_delimited(path, columns, pairs)


def _read_parquet(path: Path, columns: Columns, pairs: bool) -> Sheet:
    from pyarrow import default_memory_pool, parquet

    data = parquet.ParquetDataset(path.absolute())
    n_rows, header = sum(part.count_rows() for part in data.fragments), data.schema.names
    require_rows(n_rows, str(path))

    def read(name: str, role: str) -> Column:  # one at a time, to save memory
        table = data.read([name])
        table = table.filter(sampled(n_rows)) if role == SPARE else table
        default_memory_pool().release_unused()
        return Column.of(table.to_pandas(ignore_metadata=True, strings_to_categorical=True)[name])

    roles = find_roles(header, columns, str(path), pairs)
    roles[SPARE] = [i for i in roles[SPARE] if not header[i].startswith("__index_level_")]
    cells = {role: [read(header[i], role) for i in group] for role, group in roles.items()}
    return Sheet(cells, str(path), lambda row: f"row {row} of {path}", columns)
