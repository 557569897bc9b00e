"""A state's columns as numbers for regressions and trees, and a tree's questions in words."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dmfp_core.errors import require
from dmfp_core.numerics.arrays import Bools, Floats

from ..labels import positions
from ..points import Points

MAX_INPUTS = 300
"""A column of numbers is one, and a column of labels one for each label."""
MAX_CELLS = 200_000_000


class Input(NamedTuple):
    column: int
    name: str
    label: Hashable
    """The input is 1 where the column has it. None for a column of numbers."""


class Question(NamedTuple):
    """Whether an input is above a threshold, with the answer that a rule wants."""

    number: int
    threshold: float
    above: bool

    def holds(self, inputs: Floats) -> Bools:
        return np.asarray((inputs[:, self.number] > self.threshold) == self.above)


class StateInputs:
    def __init__(self, points: Points) -> None:
        self.names, self.listed = points.names, list[Input]()
        for i, (name, values) in enumerate(zip(points.names, points.columns, strict=True)):
            labels = pd.unique(values).tolist() if values.dtype == object else [None]
            self.listed += [Input(i, name, x) for x in labels[: MAX_INPUTS + 1]]
            require(
                len(self.listed) <= MAX_INPUTS,
                f"with {name!r}, a continuous state has more than {MAX_INPUTS} numbers and labels, "
                "which is the limit; merge rare labels, or name fewer columns with `state`",
            )
        require(
            len(points) * len(self.listed) <= MAX_CELLS,
            f"{len(points):,} states of {len(self.listed)} numbers and labels make more than "
            f"{MAX_CELLS:,}, which is the limit; sample the log's episodes",
        )

    def of(self, columns: list[Any]) -> Floats:
        """[states, inputs]. A label that the log never had is none of its labels."""
        found = np.empty((len(columns[0]), len(self.listed)), order="F")
        for column, values in enumerate(columns):
            own = [i for i, x in enumerate(self.listed) if x.column == column]
            if self.listed[own[0]].label is None:
                found[:, own[0]] = pd.to_numeric(pd.Series(values), errors="coerce")
                require(
                    np.isfinite(found[:, own[0]]).all(),
                    f"a state's {self.names[column]} must be a finite number",
                )
            else:
                codes, distinct = pd.factorize(pd.Series(values), use_na_sentinel=False)
                at = np.array(positions([self.listed[i].label for i in own], distinct), int)
                found[:, own] = at[codes][:, None] == np.arange(len(own))
        return found

    def words(self, questions: list[Question]) -> str:
        """As `DataFrame.query` reads them. A later question about a number narrows an earlier."""
        latest = {(x.number, x.above): x for x in questions}
        chosen = {self.listed[x.number].column for x in latest.values() if x.above}
        parts = []
        for number, threshold, above in sorted(latest.values()):
            column, name, label = self.listed[number]
            name = name if name.isidentifier() else f"`{name}`"
            if label is None:
                parts.append(f"{name} {'>' if above else '<='} {threshold:.15g}")
            elif above or column not in chosen:
                parts.append(f"{name} {'==' if above else '!='} {label!r}")
        return " and ".join(parts) or "always"


def short_threshold(threshold: float, values: Floats) -> float:
    """The number of fewest digits that parts `values` nearly as `threshold` does."""
    below = np.count_nonzero(values <= threshold)
    for digits in range(1, 16):
        short = float(f"{threshold:.{digits}g}")
        for x in (np.floor(threshold), short):
            if abs(np.count_nonzero(values <= x) - below) <= min(below, len(values) - below) / 50:
                return float(x)
    return threshold
