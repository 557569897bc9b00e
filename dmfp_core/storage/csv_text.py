"""Write CSV files in which text stays text, also in a spreadsheet."""

import csv
import functools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .replacing import replacing

_FORMULA = re.compile(r"'*\s*(?!-\d+(\.\d+)?\Z)[=+\-@]")


def write_table(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    cells = ([as_text(x) if isinstance(x, str) else x for x in row] for row in rows)
    with replacing(path, "w", or_beside=True, newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(cells)


@functools.lru_cache(256)
def as_text(cell: str) -> str:
    """With an apostrophe in front if a spreadsheet would run it as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def from_text(cell: str) -> str:
    """Undoes `as_text`."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
