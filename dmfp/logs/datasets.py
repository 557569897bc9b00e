"""Read the episodes of a Minari data set that is on this machine."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dmfp_core.errors import InputError, require
from dmfp_core.spaces import keyed_leaves

from .columns import Columns
from .files import reading
from .sheet import Column, Sheet, require_rows

MAX_PARTS = 256
"""The most numbers in one observation or action."""


def is_dataset(source: object) -> bool:
    """Whether this is a data set, its folder, or something that can only be its id."""
    if not isinstance(source, str | Path):
        return any(cls.__name__ == "MinariDataset" for cls in type(source).__mro__)
    if re.fullmatch(r"\w[\w/-]*-v\d+", str(source)) and not Path(source).exists():
        return True
    return _data_folder(Path(source).expanduser()) is not None


def _data_folder(folder: Path) -> Path | None:
    return next((x for x in (folder / "data", folder) if (x / "metadata.json").is_file()), None)


def read_dataset(source: Any) -> Sheet:
    local = isinstance(source, str | Path)
    what = f"the Minari data set {source if local else source.id}"
    with reading(what, "minari"):
        return _sheet(_load(source, what) if local else source, what)


def _load(source: str | Path, what: str) -> Any:
    from minari import MinariDataset
    from minari.dataset.minari_storage import MinariStorage
    from minari.storage.datasets_root_dir import get_dataset_path

    folder = _data_folder(Path(source).expanduser()) or _data_folder(get_dataset_path(str(source)))
    if folder is None:
        raise InputError(
            f"there is no file or local Minari data set {str(source)!r}; "
            f"to fetch a published one, run minari download {source}"
        )
    # Without its spaces, Minari would call whatever function the data set names as its environment.
    require(
        {"observation_space", "action_space"} <= set(MinariStorage.read_raw_metadata(folder)),
        f"{what} does not record its spaces, so opening it would run the code that it names; "
        "if you trust it, pass the result of minari.load_dataset",
    )
    return MinariDataset(folder)


def _leaves(space: Any, name: str) -> Iterator[tuple[Any, ...]]:
    """For each array in a space: the keys that lead to it, and the names of its columns."""
    for path, leaf in keyed_leaves(space):
        own, size = "_".join([name, *map(str, path)]), int(np.prod(leaf.shape or ()))
        require(leaf.dtype is not None, f"the {own} is a {type(leaf).__name__}, which is no array")
        require(
            size <= MAX_PARTS,
            f"the {own} has {size:,} numbers, and the limit is {MAX_PARTS}; "
            "choose a few features and pass a data frame",
        )
        yield path, [own] if size == 1 else [f"{own}_{i}" for i in range(size)]


def _sheet(dataset: Any, what: str) -> Sheet:
    require(dataset.total_steps, f"{what} has no rows")
    require_rows(dataset.total_steps, what)
    observed = list(_leaves(dataset.observation_space, "observation"))
    done = list(_leaves(dataset.action_space, "action"))
    found: dict[str, dict[str, list[np.ndarray]]] = {}

    def add(role: str, leaves: list[tuple[Any, ...]], values: Any, rows: slice = np.s_[:]) -> None:
        for path, names in leaves:
            array = values
            for key in path:
                array = array[key]
            for name, part in zip(names, np.reshape(array, (-1, len(names)))[rows].T, strict=True):
                found.setdefault(role, {}).setdefault(name, []).append(part)

    ids, lengths = [], []
    for episode in dataset.iterate_episodes():
        ids.append(episode.id)
        lengths.append(len(episode.rewards))
        add("state", observed, episode.observations, np.s_[:-1])
        add("next_state", observed, episode.observations, np.s_[1:])
        add("action", done, episode.actions)
        add("reward", [((), ["reward"])], episode.rewards)
        add("terminated", [((), ["terminations"])], episode.terminations)
    number = np.repeat(np.arange(len(ids), dtype=np.int32), lengths)
    cells = {"episode": [Column("episode", number, np.arange(len(ids)))]}
    for role in list(found):
        cells[role] = [
            Column.of(pd.Series(np.concatenate(x), name=k)) for k, x in found.pop(role).items()
        ]
        require(
            all(len(column.codes) == len(number) for column in cells[role]),
            f"{what} is damaged: its episodes have more or fewer values of {role} than rewards",
        )

    def place(row: Any) -> str:
        return f"step {row - sum(lengths[: number[row]])} of episode {ids[number[row]]} of {what}"

    return Sheet(cells, what, place, Columns(letter_case="keep", autoreset="disabled"))
