"""Read the cells of a CSV file or its like, as text."""

import bz2
import csv
import gzip
import lzma
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from dmfp_core.errors import InputError, require

from .columns import Columns
from .headers import SPARE, find_roles, matches
from .sheet import Column, Sheet, require_rows, sampled

HEAD = 200
"""The lines in which the header is looked for."""
CHUNK = 3_000_000
"""The cells that are parsed at a time."""
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


@dataclass(frozen=True)
class _Body:
    """The part of a file below its first `skip` lines."""

    path: Path
    encoding: str
    separator: str = ","
    skip: int = 0

    @contextmanager
    def opened(self) -> Iterator[IO[str]]:
        """Bytes that do not decode are replaced, and refused later if a name holds them."""
        path: Any = self.path
        opener, mode = _OPENERS.get(path.suffix.lower(), open), "rt"
        if path.suffix.lower() == ".zip":
            inside = [x for x in zipfile.Path(path).iterdir() if x.is_file()]
            require(len(inside) == 1, f"{path} must hold one file, and has {len(inside)}")
            opener, path, mode = zipfile.Path.open, inside[0], "r"
        with opener(path, mode, encoding=self.encoding, errors="replace") as file:
            for _ in range(self.skip):
                file.readline()
            yield file

    def line(self, lines_above: int) -> str:
        return f"line {self.skip + lines_above + 1} of {self.path}"

    def place(self, record: int) -> str:
        with self.opened() as file:  # a quoted cell may span lines, so they must be counted
            reader = _records(file, self.separator)
            next(islice(reader, record, record), None)
            return self.line(reader.line_num)


def _records(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def read_delimited(path: Path, columns: Columns, pairs: bool) -> Sheet:
    with _Body(path, columns.encoding).opened() as file:
        lines = [line.lstrip("\ufeff") for line in islice(file, HEAD)]
    require("".join(lines).strip(), f"{path} is empty")
    require(
        "\0" not in "".join(lines),
        f"{path} is not {columns.encoding} text: save it as CSV in UTF-8, or name its encoding, "
        "such as `encoding='utf-16'`",
    )
    header, separator, skip = _header(lines, columns)
    roles = find_roles(header, columns, str(path), pairs)
    body = _Body(path, columns.encoding, separator, skip)
    used = [i for role, group in roles.items() for i in group if role != SPARE]
    n_rows, widest = _counted(body, header, len(header) - 1 in used)
    require(n_rows, f"{path} has no rows")
    some = sampled(n_rows)
    parts: dict[int, list[Column]] = {i: [] for group in roles.values() for i in group}
    with body.opened() as file, _closing_quotes(body, n_rows):
        for chunk in pd.read_csv(
            file,
            sep=separator,
            names=range(widest),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,  # so that a row's label is its position
            skipinitialspace=True,
            low_memory=False,
            chunksize=CHUNK // widest + 1,
        ):
            for i, found in parts.items():
                found.append(Column.of(chunk[i] if i in used else chunk[i][some[chunk.index]]))
    cells = {role: [_joined(header[i], parts.pop(i)) for i in x] for role, x in roles.items()}
    return Sheet(cells, str(path), body.place, columns, separator)


@contextmanager
def _closing_quotes(body: _Body, n_rows: int) -> Iterator[None]:
    """Once the rows have been counted, this is all that pandas can object to."""
    try:
        yield
    except pd.errors.ParserError:
        raise InputError(f"{body.place(n_rows - 1)}: a quote is never closed") from None


def _header(lines: list[str], columns: Columns) -> tuple[list[str], str, int]:
    """The first row that has most of the wanted names, its separator, and its last line."""
    # Spaces also separate the words of a title, so they count only if nothing else separates.
    filled = [line for line in lines if line.strip()]
    spaced = not set(",;\t|") & set(filled[-1])
    rows = []
    for separator in ",;\t|" + " " * spaced:
        reader = _records(lines, separator)
        rows += [([x.strip() for x in row], separator, reader.line_num) for row in reader]
    best = max(rows, key=lambda row: matches(row[0], columns))
    return best if matches(best[0], columns) else max(rows, key=lambda row: len(row[0]))


def _counted(body: _Body, header: list[str], ends_in_use: bool) -> tuple[int, int]:
    """The rows, and the cells of the widest. pandas would fill a ragged row without a word.

    All rows may end in a separator that the header lacks, unless that could hide a shift.
    """
    widths = {len(header), len(header) + ends_in_use, len(header) - (not header[-1])}
    width, widest, above, count = -1, len(header), 0, 0
    with body.opened() as file:
        reader = _records(file, body.separator)
        try:
            for count, row in enumerate(reader, 1):
                if reader.line_num > above + 1 and any(
                    _holds_rows(x, body.separator, len(header)) for x in row
                ):
                    raise InputError(f"{body.line(above)}: a stray quote joins it to the next")
                if len(row) != width or (width > len(header) and row[-1]):
                    widest, spaced = max(widest, len(row)), body.separator == " "
                    cells = len(row) - (spaced and row[-1:] == [""])
                    if any(map(str.strip, row)):
                        if cells not in widths or any(row[len(header) :]):
                            raise _ragged(body.line(above), cells, len(header), width)
                        width, widths = cells, {cells}
                above = reader.line_num
                if not count % 2**20:
                    require_rows(count, str(body.path))
        except csv.Error as error:
            raise InputError(f"{body.line(above)}: a quote is never closed, or {error}") from None
    require_rows(count, str(body.path))
    return count, widest


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """Two ditto marks make one cell of the lines between them, and an open quote of all below."""
    breaks = len([x for x in cell.split("\n")[1:] if x.strip()])
    return 0 < breaks * (width - 1) <= cell.count(separator)


def _ragged(place: str, cells: int, named: int, above: int) -> InputError:
    other = f"the header has {named}" if cells != named else f"the rows above have {above}"
    return InputError(
        f"{place} has {cells} cell{'s' * (cells != 1)}, and {other}; give each row a cell for each "
        "column, quote a value that holds the separator, and remove stray quotes and notes"
    )


def _joined(name: str, parts: list[Column]) -> Column:
    firsts = np.cumsum([0, *(len(x.values) for x in parts)]).tolist()
    codes = np.concatenate([x.codes + first for x, first in zip(parts, firsts, strict=False)])
    return Column(name, codes, np.concatenate([x.values for x in parts]))
