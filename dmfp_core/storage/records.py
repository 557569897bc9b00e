"""A run's record: `episodes.csv`, `metrics.csv`, and the events made from them."""

import csv
import os
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..errors import InputError, require
from ..numerics.arrays import Floats
from ..run.history import Episode, History
from .csv_text import as_text, from_text
from .events import EventWriter, pictures_in, tags_in
from .replacing import replacing
from .watching import OPTIMAL, is_mapped, is_passed_over

EPISODES, METRICS = "episodes.csv", "metrics.csv"
COLUMNS = ("episode", "steps", "return", "regret", "cumulative_regret")
_METRIC_COLUMNS = ("episode", "tag", "value")
GAPS = "regret/gaps"
"""The tag under which a run measured by policy evaluation also keeps its gaps."""
_TAGS = ("length/episode", "return/episode", "regret/episode", "regret/cumulative")
REGRET_TAGS = (*_TAGS[2:], GAPS, OPTIMAL)
_BATCH = 256
"""Episodes are written this many at a time, which takes half as long as one by one."""


class Records:
    """Appends episodes after the first `keep` that the folder holds; later rows are dropped.

    `revised` replaces the regrets of the first episodes. The CSV files are the record. The
    events are rebuilt from them on every opening, and keep their maps.
    """

    def __init__(
        self,
        folder: Path,
        keep: int = 0,
        keep_regret: bool = True,
        revised: Sequence[float | None] = (),
        goes_on: bool = True,
    ) -> None:
        self.folder, self.episodes = folder, 0
        self.cumulative: float | None = 0.0
        """None once an episode's regret is unknown."""
        self._files: list[IO[Any]] = []
        self._metrics: Any = None
        self._unwritten: list[tuple[Any, ...]] = []
        """Each episode's time and metrics, and then its row."""
        withdrawn = () if keep_regret else tags_in(folder, REGRET_TAGS)
        maps = [x for x in pictures_in(folder) if x.step <= keep and is_mapped(x.step)]
        self._events = EventWriter(folder)
        for event in maps:
            self._events.write(event, event.wall_time)
        self._events.withdraw(withdrawn)
        self._files.append(self._events.file)
        with replacing(folder / EPISODES, "w", newline="") as draft:
            self._rows = csv.writer(draft, lineterminator="\n")
            self._rows.writerow(COLUMNS)
            for episode in islice(read_episodes(folder), keep):
                if self.episodes < len(revised):
                    episode = episode._replace(regret=revised[self.episodes])
                self.add(episode if keep_regret else episode._replace(regret=None), {})
            self._write_episodes()
        self._rows = self._appending(EPISODES)
        if has_metrics(folder):
            self._restore_metrics(keep_regret, goes_on)

    def add(self, episode: Episode, metrics: dict[str, float]) -> None:
        steps, total, regret = episode
        number = self.episodes = self.episodes + 1
        unknown = regret is None or self.cumulative is None
        self.cumulative = None if unknown else self.cumulative + regret  # type: ignore[operator]
        if metrics and self._metrics is None:
            path = self.folder / METRICS
            require(not path.exists(), f"{path} was not written by dmfp; move it away")
            self._metrics = self._appending(METRICS)
            self._metrics.writerow(_METRIC_COLUMNS)
        own = {tag: float(x) for tag, x in metrics.items()} if metrics else metrics
        self._unwritten.append((time.time(), own, number, steps, total, regret, self.cumulative))
        if len(self._unwritten) == _BATCH:
            self._write_episodes()

    def show(self, maps: dict[str, bytes]) -> None:
        """As of the latest episode."""
        if maps:
            self._events.pictures(self.episodes, maps)

    def flush(self, to_disk: bool = False) -> None:
        self._write_episodes()
        for file in self._files:
            file.flush()
            if to_disk:
                os.fsync(file.fileno())

    def close(self) -> None:
        with ExitStack() as stack:
            for file in self._files:
                stack.callback(file.close)
            self._write_episodes()

    def _write_episodes(self) -> None:
        episodes, self._unwritten = self._unwritten, []
        self._rows.writerows(episode[2:] for episode in episodes)
        rows = [(x[2], as_text(tag), value) for x in episodes for tag, value in x[1].items()]
        if rows:
            self._metrics.writerows(rows)
        for ended, own, number, *values in episodes:
            known = [value for value in values if value is not None]
            tags = *_TAGS[: len(known)], *own
            self._events.scalars(number, tags, [*known, *own.values()], ended)

    def _appending(self, name: str) -> Any:
        self._files.append((self.folder / name).open("a", newline="", encoding="utf-8"))
        return csv.writer(self._files[-1], lineterminator="\n")

    def _restore_metrics(self, keep_regret: bool, goes_on: bool) -> None:
        with replacing(self.folder / METRICS, "w", newline="", encoding="utf-8") as draft:
            writer = csv.writer(draft, lineterminator="\n")
            writer.writerow(_METRIC_COLUMNS)
            for number, tag, value in _read_metrics(self.folder, self.episodes):
                is_withdrawn = not keep_regret and tag in (GAPS, OPTIMAL)
                if not (is_withdrawn or (goes_on and is_passed_over(number, tag))):
                    writer.writerow((number, as_text(tag), value))
                    self._events.scalars(number, (tag,), [value])
        self._metrics = self._appending(METRICS)


def has_metrics(folder: Path) -> bool:
    """A run need not have that file, so the user may have given its name to another."""
    if not (folder / METRICS).exists():
        return False
    with (folder / METRICS).open(encoding="utf-8-sig", errors="replace") as file:
        return ",".join(_METRIC_COLUMNS).startswith(file.readline(99).strip())


def check_records(folder: Path, episodes: int) -> None:
    """Refuse files that do not hold these first episodes whole."""
    found = sum(1 for _ in islice(read_episodes(folder), episodes)) if episodes else 0
    require(
        found == episodes,
        f"{folder / EPISODES} has {found} episodes; the checkpoint has {episodes}",
    )
    deque(_read_metrics(folder, episodes), 0)


def read_episodes(folder: Path) -> Iterator[Episode]:
    path = folder / EPISODES
    require(path.is_file(), f"{path} is missing")
    for number, row in enumerate(_rows(path), 1):
        try:
            require(int(row[0]) == number and len(row) == len(COLUMNS), "")
            episode = Episode(int(row[1]), float(row[2]), float(row[3]) if row[3] else None)
        except ValueError:
            raise InputError(f"{path} is damaged at line {number + 1}") from None
        yield episode


def read_history(folder: Path, episodes: int | None = None) -> History:
    return History.of(islice(read_episodes(folder), episodes))


def read_metric(folder: Path, episodes: int, wanted: str) -> Floats:
    """By episode; NaN where that tag was not recorded."""
    values = np.full(episodes, np.nan)
    for number, tag, value in _read_metrics(folder, episodes):
        if tag == wanted:
            values[number - 1] = value
    return values


def _read_metrics(folder: Path, episodes: int) -> Iterator[tuple[int, str, float]]:
    path = folder / METRICS
    for line, row in enumerate(_rows(path) if has_metrics(folder) else (), 2):
        try:
            if int(row[0]) > episodes:
                return
            metric = int(row[0]), from_text(row[1]), float(row[2])
        except (IndexError, ValueError):
            raise InputError(f"{path} is damaged at line {line}") from None
        yield metric


def _rows(path: Path) -> Iterator[list[str]]:
    """The rows under the header, less a last line that a crash left unfinished."""
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        yield from filter(None, islice(csv.reader(x for x in file if x[-1] in "\r\n"), 1, None))
