"""Show one agent's mean over seeds in TensorBoard: as a band, and as a row of the HParams tab."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dmfp_core.arrays import Floats
from dmfp_core.storage.events import EventWriter


def write_mean(
    folder: Path,
    x: Floats,
    band: Sequence[Floats],
    title: str,
    hparams: Mapping[str, Any],
) -> None:
    """`band` is the mean, and the lower and upper end of its interval."""
    folder.mkdir(exist_ok=True)
    name = title.lower().replace(" ", "_")
    tags = tuple(f"over_seeds/{name}_{part}" for part in ("mean", "low", "high"))
    simple = {
        k: v if isinstance(v, str | int | float) else json.dumps(v) for k, v in hparams.items()
    }
    writer = EventWriter(folder)
    with writer.file:
        writer.margin_chart(title, tags)
        writer.hparams(simple)
        for step, *values in zip(x, *band, strict=True):
            writer.scalars(int(step), tags, values)
