"""Read a grid map from a string or a file."""

import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dmfp_core.errors import InputError, require

from ..limits import MAX_STATES

_MOVING_AI = re.compile(
    r"\s*type +\w+\s+(height|width) +(\d{1,9})\s+(?!\1)(?:height|width) +(\d{1,9})\s+map$", re.M
)


def read_map(path: str | Path) -> str:
    file = Path(path).expanduser()
    try:
        require(file.stat().st_size <= 4 * MAX_STATES, f"the map file {file} is over 16 MB")
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read the map file {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"the map file {file} is not UTF-8 text; save it as UTF-8") from None


def has_header(text: str | Sequence[str]) -> bool:
    """Whether the map begins as Moving AI's benchmark maps do."""
    return bool(_MOVING_AI.match(_trimmed(text)))


def parse_map(text: str | Sequence[str], symbols: str) -> NDArray[np.str_]:
    """The cells [rows, columns]. Blank lines and spaces around the map are ignored."""
    trimmed = _trimmed(text)
    if header := _MOVING_AI.match(trimmed):
        trimmed = "\n" * header[0].count("\n") + trimmed[header.end() :]  # keeps line numbers
    lines = [(i, row) for i, row in enumerate(textwrap.dedent(trimmed).split("\n"), 1) if row]
    require(lines, "the map is empty")
    first, width = lines[0][0], len(lines[0][1])
    require(len(lines) * width <= MAX_STATES, f"the map has more than {MAX_STATES:,} cells")
    for number, row in lines:
        require(
            len(row) == width,
            f"line {number} of the map has {len(row)} cells, but line {first} has {width}",
        )
        if strange := set(row) - set(symbols):
            raise InputError(
                f"line {number} of the map has the symbol {min(strange)!r}, which is none of "
                f"{symbols!r}; name it in `walls`, or give it a reward in `rewards`"
            )
    if header:
        stated = (int(header[2]), int(header[3]))[:: 1 if header[1] == "height" else -1]
        require(
            stated == (len(lines), width),
            f"the map's header gives a height and width of {stated}, but it has "
            f"{len(lines)} rows of {width} cells",
        )
    return np.array([row for _, row in lines]).view("U1").reshape(len(lines), width)


def _trimmed(text: str | Sequence[str]) -> str:
    text = text if isinstance(text, str) else "\n".join(text)
    return "\n".join(line.rstrip() for line in text.removeprefix("\ufeff").splitlines())
