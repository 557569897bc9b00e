"""Read the episodes or the metrics of many runs at once. Parsing costs far less in large pieces."""

import io
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dmfp_core.numerics.arrays import Floats
from dmfp_core.storage.csv_text import from_text
from dmfp_core.storage.records import EPISODES, METRICS, check_records, has_metrics, read_history

PIECE_BYTES = 2**25


def read_many(folders: Sequence[Path], counts: Sequence[int]) -> Iterator[Floats]:
    """For each run, the steps, return and regret of its first episodes, [count, 3]."""
    first, size, bodies = 0, 0, []
    for end, (folder, count) in enumerate(zip(folders, counts, strict=True), 1):
        bodies.append(_first_rows(folder / EPISODES, count))
        size += len(bodies[-1])
        if size >= PIECE_BYTES or end == len(folders):
            yield from _parsed(b"".join(bodies), folders[first:end], counts[first:end])
            first, size, bodies = end, 0, []


def read_scalars(folders: Sequence[Path], seeds: list[int], steps: list[Floats]) -> pd.DataFrame:
    """The rows of each run's metrics, within the episodes whose running `steps` are given."""
    bodies = [(x / METRICS).read_bytes() if has_metrics(x) else b"" for x in folders]
    text = b"".join(b"0,,0\n" + x[x.find(b"\n") + 1 : x.rfind(b"\n") + 1] for x in bodies)
    kinds: Any = {"episode": int, "tag": "category", "value": float}
    missing: Any = {"keep_default_na": False, "na_values": {"value": ["nan"]}}
    try:
        rows = pd.read_csv(io.BytesIO(text), names=[*kinds], dtype=kinds, **missing)
    except ValueError:
        deque(map(check_records, folders, map(len, steps)), 0)  # names the file and the line
        raise
    episode, counts = rows["episode"].to_numpy(), np.array([len(x) for x in steps])
    run = np.cumsum(episode == 0) - 1  # each file has been given a first row of episode 0
    kept = (episode > 0) & (episode <= counts[run])
    rows, at = rows[kept], (counts.cumsum() - counts)[run[kept]] + episode[kept] - 1
    columns = {"seed": np.take(seeds, run[kept]), "episode": episode[kept]}
    columns |= {"steps": np.concatenate(steps)[at].astype(int)}
    tags = rows["tag"].cat.rename_categories(from_text).astype(str)
    return pd.DataFrame(columns | {"tag": tags.to_numpy(), "value": rows["value"].to_numpy()})


def _first_rows(path: Path, count: int) -> bytes:
    data = path.read_bytes() if path.is_file() else b""
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    return data[ends[0] + 1 : ends[count] + 1] if ends.size > count else b""


def _parsed(text: bytes, folders: Sequence[Path], counts: Sequence[int]) -> list[Floats]:
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):  # of empty input
        rows = io.BytesIO(text.replace(b",,", b",nan,"))
        table = np.loadtxt(rows, delimiter=",", usecols=range(4), ndmin=2, comments=None)
        numbers = np.concatenate([np.arange(1, count + 1) for count in counts])
        if np.array_equal(table[:, 0], numbers) and not np.isnan(table[:, :3]).any():
            return np.split(table[:, 1:].copy(), np.cumsum(counts)[:-1])
    return list(map(_row_by_row, folders, counts))


def _row_by_row(folder: Path, count: int) -> Floats:
    """This reader names the file and the line of any damage."""
    check_records(folder, count)
    history = read_history(folder, count)
    return np.column_stack([history.steps, history.returns, history.regret])
