"""Read the columns of a log from a text or Parquet file."""

import csv
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd
from pandas.io.common import get_handle

from dmfp_core.errors import InputError, require

from .cells import shown_mark
from .columns import Columns
from .headers import find_roles, matches
from .sheet import Sheet, from_frame, require_rows

HEAD = 200
"""The header is looked for in this many lines."""
CHUNK = 500_000


def read_file(path: Path, columns: Columns, pairs: bool) -> Sheet:
    parquet = path.suffix.lower() in (".parquet", ".pq")
    try:
        return (_read_parquet if parquet else _read_text)(path, columns, pairs)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each codec, archive and parser has errors of its own
        raise InputError(f"cannot read {path}: {' '.join(str(error).split())}") from error


def _read_parquet(path: Path, columns: Columns, pairs: bool) -> Sheet:
    try:
        from pyarrow import parquet
    except ImportError:
        raise InputError(
            'Parquet needs the extra parquet: run pip install ".[parquet]" in a clone'
        ) from None
    data = parquet.ParquetDataset(path)
    require_rows(sum(part.count_rows() for part in data.fragments), str(path))
    header = data.schema.names
    roles = find_roles(header, columns, str(path), pairs)
    used = sorted({header[i] for group in roles.values() for i in group})
    frame = pd.read_parquet(path, columns=used)
    return from_frame(frame, columns, str(path), pairs)


@contextmanager
def _opened(path: Path, encoding: str, skip: int = 0) -> Iterator[IO[str]]:
    """Bytes that do not decode are replaced, and refused later if they are in a cell we use."""
    with get_handle(
        path.absolute(), "r", encoding=encoding, errors="replace", compression="infer"
    ) as opened:
        for _ in range(skip):
            opened.handle.readline()
        yield opened.handle


def _header(lines: list[str], columns: Columns) -> tuple[list[str], str, int]:
    """The row that has most of the wanted names, its separator, and its last line."""
    rows = []
    for separator in ",;\t| ":
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows += [([x.strip() for x in row], separator, reader.line_num) for row in reader]
    # Words of a title may be column names too, so spaces must separate all that follows.
    spaced = not set(",;\t|") & set(lines[-1].strip() or "".join(lines[-10:]))
    rows = [row for row in rows if row[1] != " " or spaced]
    return max(rows, key=lambda row: (matches(row[0], columns), sum(map(bool, row[0]))))


def _read_text(path: Path, columns: Columns, pairs: bool) -> Sheet:
    with _opened(path, columns.encoding) as file:
        lines = [line.lstrip("\ufeff") for line in islice(file, HEAD)]
    require("".join(lines).strip(), f"{path} is empty")
    require(
        "\0" not in "".join(lines),
        f"{path} is not {columns.encoding} text: save it as CSV in UTF-8, or name its encoding, "
        "such as `encoding='utf-16'`",
    )
    header, separator, skip = _header(lines, columns)
    roles = find_roles(header, columns, str(path), pairs)
    while not header[-1]:
        header.pop()

    def records(file: Any) -> Any:
        return csv.reader(file, delimiter=separator, skipinitialspace=True)

    def place(record: Hashable) -> str:
        assert isinstance(record, int)
        with _opened(path, columns.encoding, skip) as file:  # a quoted cell may span lines
            reader = records(file)
            next(islice(reader, record, record), None)
            return f"line {skip + reader.line_num + 1} of {path}"

    reward = roles.get("reward", [-1])[0]
    sample = [row[reward] for row in records(lines[skip:]) if len(row) > reward >= 0]
    mark = columns.decimal or shown_mark(pd.Index(sample, dtype=str))
    if separator == ",":
        mark = mark or "."
    types = {i: "category" for group in roles.values() for i in group}
    width = max(len(header), *map(len, records(lines[skip:])), 0)
    read = partial(_cells, path, columns.encoding, skip, separator, len(header), width)
    cells = read(types)
    sheet = Sheet(
        {role: [cells[i].rename(header[i]) for i in group] for role, group in roles.items()},
        place,
        columns,
        from_text=True,
        usual_mark="." if separator == "," else None,
    )
    return sheet


def _cells(path, encoding, skip, separator, n, width, types):
    with _opened(path, encoding, skip) as file:
        return pd.read_csv(
            file,
            sep=separator,
            header=None,
            names=range(width),
            dtype=types,
            index_col=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=[""],
        )
