"""Read the columns of a log from a CSV file or its like."""

import csv
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from pandas.io.common import get_handle  # type: ignore[import-not-found]

from dmfp_core.errors import InputError, require

from .cells import shown_mark
from .columns import Columns
from .headers import Roles, find_roles, matches
from .sheet import Sheet, distinct, require_rows

HEAD = 200
"""The lines in which the header is looked for, and from which the columns' types are taken."""
CHUNK = 3_000_000
"""The cells that are parsed at a time."""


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
        with get_handle(
            self.path.absolute(), "r", encoding=self.encoding, errors="replace", compression="infer"
        ) as file:
            for _ in range(self.skip):
                file.handle.readline()
            yield file.handle

    def place(self, record: Any) -> str:
        with self.opened() as file:  # a quoted cell may span lines, so they must be counted
            reader = _records(file, self.separator)
            next(islice(reader, record, record), None)
            return f"line {self.skip + reader.line_num + 1} of {self.path}"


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
    head = list(_records(lines[skip:], separator))
    for record, row in enumerate(head if separator == " " else ()):
        if 0 < sum(map(bool, row)) < sum(map(bool, header)):
            raise InputError(
                f"{body.place(record)} has fewer cells than the header, and spaces cannot show "
                "which is blank; separate the cells with commas"
            )
    sample = {i: [row[i] for row in head if i < len(row)] for x in roles.values() for i in x}

    rewards = roles.get("reward", [])
    mark = columns.decimal or shown_mark(
        pd.Index([x for i in rewards for x in sample[i]], dtype=str)
    )
    # Until a mark is known, pandas is given one that no file has, and leaves fractions as text.
    decimal = mark or ("." if separator == "," else "\x7f")
    width = max(map(len, [header, *head]))
    chunks = partial(_chunks, body, len(header), width, decimal, rewards)
    found = _gathered(chunks, roles, _texts(roles, sample, decimal))
    cells = {i: _joined(found.pop(i)).rename(header[i]) for i in sample}
    return Sheet(
        {role: [cells.pop(i) for i in group] for role, group in roles.items()},
        str(path),
        body.place,
        columns,
        decimal=mark,
        separator=separator,
    )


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


def _texts(roles: Roles, sample: dict[int, list[str]], decimal: str) -> list[int]:
    """The columns of names that are not plain numbers. To pandas, 007 would be 7."""
    whole = r"-?(0|[1-9]\d*)"
    number = rf"{whole}(\.\d+)?" if decimal == "." else whole
    patterns = {"episode": whole, "state": number, "action": number, "next_state": number}
    return [
        i
        for role, pattern in patterns.items()
        for i in roles.get(role, [])
        if not all(re.fullmatch(pattern, cell) for cell in sample[i] if cell)
    ]


def _gathered(
    chunks: Callable[[list[int]], Iterator[pd.DataFrame]], roles: Roles, texts: list[int]
) -> dict[int, list[Any]]:
    """The chunks of each column that has a role."""
    for forced in ([], texts):  # pandas reads text several times faster if it is not told to
        found: dict[int, list[Any]] = {i: [] for group in roles.values() for i in group}
        for chunk in chunks(forced):
            if any(chunk[i].dtype.kind in "biuf" for i in texts):
                break
            for i, parts in found.items():
                parts.append(_compact(chunk[i], recurs=[i] != roles.get("episode")))
        else:
            break
    return found


def _compact(part: pd.Series, recurs: bool) -> pd.Series | tuple[np.ndarray, pd.Index]:
    if part.dtype.kind == "i":
        return pd.to_numeric(part.copy(), downcast="integer")
    return distinct(part) if recurs and part.dtype.kind == "O" else part.copy()


def _chunks(
    body: _Body, n_named: int, width: int, decimal: str, rewards: list[int], texts: list[int]
) -> Iterator[pd.DataFrame]:
    """Empty lines are kept, so that a row's label is its position in the body."""

    def too_wide(record: int) -> InputError:
        return InputError(
            f"{body.place(record)} has more cells than the header's {n_named}; "
            f"put a value in quotes if it holds {body.separator!r}"
        )

    # A blank among names makes them text, where NaN would round 64-bit ids.
    blank: dict[Any, list[str]] = {i: [""] for i in [*rewards, *range(n_named, width + 1)]}
    with body.opened() as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.ParserWarning)
        try:
            for chunk in pd.read_csv(
                file,
                sep=body.separator,
                header=None,
                names=range(width + 1),  # one more, since pandas may drop a chunk's surplus cells
                index_col=False,
                dtype=dict.fromkeys(texts, object),
                decimal=decimal,
                keep_default_na=False,
                na_values=blank,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=CHUNK // width + 1,
            ):
                if (surplus := chunk.iloc[:, n_named:].notna().any(axis=1)).any():
                    raise too_wide(chunk.index[surplus][0])
                _warn_of_swallowed_rows(body, chunk, n_named)
                require_rows(chunk.index.max() + 1 if len(chunk) else 0, str(body.path))
                yield chunk
        except pd.errors.ParserError as error:
            if line := re.search(r"fields in line (\d+)", str(error)):
                raise too_wide(int(line[1]) - 1) from None
            if row := re.search(r"inside string starting at row (\d+)", str(error)):
                raise InputError(f"{body.place(int(row[1]))}: a quote is never closed") from None
            raise


def _warn_of_swallowed_rows(body: _Body, chunk: pd.DataFrame, n_named: int) -> None:
    """Two stray quotes, such as ditto marks, make one cell of all the lines between them."""
    for _, column in chunk.select_dtypes(exclude=["number", "bool"]).items():
        for cell in column.unique().tolist():
            if isinstance(cell, str) and "\n" in cell and cell.count(body.separator) >= n_named - 1:
                place = body.place(column.index[column == cell][0])
                warnings.warn(f"{place}: a quote makes one cell of the rows below it", stacklevel=2)
                return


def _joined(parts: list[Any]) -> pd.Series:
    """One column from its chunks, which are series, or codes and the texts that they stand for."""
    kinds = {part.dtype.kind if isinstance(part, pd.Series) else "coded" for part in parts}
    if kinds in ({"b"}, {"u"}, {"O"}) or kinds <= {"i", "f"}:
        return pd.Series(pd.concat(parts, ignore_index=True))
    parts = [distinct(part) if isinstance(part, pd.Series) else part for part in parts]
    found = [values if len(kinds) == 1 else values.astype(object) for _, values in parts]
    merged, names = pd.factorize(found[0].append(found[1:]))
    moved = np.split(merged, np.cumsum([len(values) for _, values in parts]))
    codes = [
        np.append(x, -1).astype(np.int32)[own] for x, (own, _) in zip(moved, parts, strict=False)
    ]
    return pd.Series(pd.Categorical.from_codes(np.concatenate(codes), names))
