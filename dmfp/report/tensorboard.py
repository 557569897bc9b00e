"""Show means over seeds in TensorBoard: as curves, as bands, and as rows of the HParams tab."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dmfp_core.numerics.arrays import Floats
from dmfp_core.storage.events import EventWriter, retire_events, tags_in

OVERVIEW = "_means"
"""No agent's folder starts so. Coming first, its runs get different colours."""
_TITLES = {"regret": "Cumulative regret", "return": "Return"}
_TAGS = {
    metric: tuple(f"over_seeds/{name}_{part}" for part in ("mean", "low", "high"))
    for metric, name in (("regret", "cumulative_regret"), ("return", "return"))
}


def write_curves(folder: Path, runs: Mapping[str, Mapping[str, tuple[Floats, Floats]]]) -> None:
    """By run and tag, in the place of all that the folder showed."""
    for earlier in folder.glob("*/"):
        retire_events(earlier)
    for name, curves in runs.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        with (writer := EventWriter(folder / name)).file:
            for tag, (steps, values) in curves.items():
                for step, value in zip(steps.tolist(), values.tolist(), strict=True):
                    writer.scalars(int(step), (tag,), [value])


def write_mean(
    folder: Path,
    x: Floats,
    band: Sequence[Floats],
    metric: str,
    hparams: Mapping[str, Any],
) -> None:
    """`band` is the mean, and the lower and upper end of its interval, if it has one."""
    folder.mkdir(exist_ok=True)
    tags = _TAGS[metric][: 3 if np.isfinite(band[1]).any() else 1]
    gone = tags_in(folder, {*_TAGS["regret"], *_TAGS["return"]} - {*tags})
    simple = {
        k: v if isinstance(v, str | int | float) else json.dumps(v) for k, v in hparams.items()
    }
    writer = EventWriter(folder)
    with writer.file:
        writer.withdraw(gone)
        if len(tags) == 3:
            writer.margin_chart(_TITLES[metric], tags)
        writer.hparams(simple)
        for step, *values in zip(x, *band[: len(tags)], strict=True):
            writer.scalars(int(step), tags, values)
