"""Scores over several games, normalised so that random play is 0 and the reference is 1."""

import csv
import io
import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from dmfp_core.errors import InputError, require

from .statistics import interquartile_mean, median_score

References = dict[str, tuple[float, float]]
_NAMES = {"game": ("game", "env"), "random": ("random",), "reference": ("reference", "human")}


def read_reference_scores(path: Path, envs: Sequence[str]) -> References:
    """The (random, reference) scores of each environment. "ms_pacman" names ALE/MsPacman-v5."""
    path = path.expanduser()
    require(path.is_file() and path.stat().st_size < 2**20, f"{path} is not a file under 1 MB")
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
    top, delimiter, columns = _header(lines, path)
    table: dict[str, list[tuple[int, list[str]]]] = {}
    rows = csv.reader(
        io.StringIO("\n".join(lines[top:])), delimiter=delimiter, skipinitialspace=True
    )
    width = len(next(rows))
    for row in rows:
        cells = [row[i].strip() if i < len(row) else "" for i in columns]
        if any(cell.strip() for cell in row[width:]):
            cells[1] = delimiter.join(row)
        table.setdefault(_key(cells[0]), []).append((top + rows.line_num, cells[1:]))
    references = {}
    for env in envs:
        found = table.get(_key(env)) or table.get(_key(re.sub(r".*[/:]|-v\d+$", "", env)), [])
        require(len(found) == 1, f"{path} must have one row for {env}; it has {len(found)}")
        line, cells = found[0]
        low, high = (_number(cell, delimiter, f"line {line} of {path}") for cell in cells)
        require(low != high, f"line {line} of {path}: the two scores must differ")
        references[env] = low, high
    return references


def normalised_scores(runs: pd.DataFrame, references: References) -> pd.DataFrame:
    """`runs` has a row for each: env, seed, return, and the columns that tell agents apart.

    Only seeds that finished every game count.
    """
    keys, rows = [name for name in runs if name not in ("env", "seed", "return")], []
    low, high = np.array(list(references.values())).T[:, :, None]
    for key, own in runs.groupby(keys, sort=False, dropna=False):
        returns = own.pivot(index="env", columns="seed", values="return").reindex(list(references))
        scores = (returns.dropna(axis=1).to_numpy() - low) / (high - low)
        if scores.size:
            both = median_score(scores), interquartile_mean(scores)
            rows.append([*key, scores.shape[1], *(float(x) for part in both for x in part)])
    names = (x + y for x in ("median", "iqm") for y in ("", "_low", "_high"))
    return pd.DataFrame(rows, columns=[*keys, "seeds", *names])


def _header(lines: Sequence[str], path: Path) -> tuple[int, str, list[int]]:
    """The first line that names all the columns, its delimiter, and their positions."""
    for top, line in enumerate(lines):
        for delimiter in ",;\t":
            cells = [_key(cell) for cell in next(csv.reader([line], delimiter=delimiter), [])]
            found = [[i for i, cell in enumerate(cells) if cell in x] for x in _NAMES.values()]
            if all(found):
                return top, delimiter, [positions[0] for positions in found]
    raise InputError(f"{path} needs a header with the columns {', '.join(_NAMES)}")


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def _number(cell: str, delimiter: str, where: str) -> float:
    text = re.sub(r"\s", "", cell).replace("\u2212", "-")
    if re.fullmatch(r"[+-]?\d{1,3}(,\d{3})+\.\d*", text):
        text = text.replace(",", "")
    elif delimiter == ";" and not re.search(r",\d{3}$", text):  # a decimal comma, and no doubt
        text = text.replace(",", ".")
    try:
        require(math.isfinite(value := float(text)), "")
    except ValueError:
        raise InputError(f"{where}: write {cell!r} as a plain number, such as 1234.5") from None
    return value
