"""A policy of a few readable rules."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from dmfp_core.errors import InputError, require
from dmfp_core.numerics.arrays import Floats, Ints

from ..headers import plain
from .features import region_of
from .inputs import Question, StateInputs


class DecisionRules:
    """The advice for continuous states. Just one of its rules holds for any state.

    Call it with a state to get an action, or with a data frame to get one for each row. A state is
    a tuple in the order of the log's columns, or a mapping from their names.
    """

    def __init__(
        self,
        inputs: StateInputs,
        regions: list[list[Question]],
        chosen: Ints,
        names: list[Hashable],
    ) -> None:
        self.inputs, self.regions, self.chosen = inputs, regions, chosen
        self._labels = [
            {x.label for x in inputs.listed if x.column == i} for i in range(len(inputs.names))
        ]
        self.conditions = [inputs.words(x) for x in regions]
        """When each rule holds, as `DataFrame.query` reads it; a lone rule has "always"."""
        self.actions = [names[a] for a in chosen]
        """The action of each rule."""

    def __call__(self, state: Any) -> Any:
        if isinstance(state, pd.DataFrame):
            rule = region_of(self.inputs.of(self._parts(state)), self.regions)
            actions = pd.Series(self.actions, name="action").take(rule)
            return actions.set_axis(state.index)
        parts = self._parts(state)
        if all(map(_is_plain, parts, self._labels)):  # a simulation calls this at every step
            inputs = [parts[i] if x is None else parts[i] == x for i, _, x in self.inputs.listed]
        else:
            inputs = self.inputs.of([[x] for x in parts])[0].tolist()
        for questions, action in zip(self.regions, self.actions, strict=True):
            if all((inputs[x.number] > x.threshold) == x.above for x in questions):
                return action
        raise AssertionError("the rules cover every state")

    def table(self, inputs: Floats, n_actions: int) -> Floats:
        return np.eye(n_actions + 1, dtype=np.float32)[self.chosen[region_of(inputs, self.regions)]]  # type: ignore[return-value]

    def _parts(self, state: Any) -> list[Any]:
        return parts_of(state, self.inputs.names)

    def __repr__(self) -> str:
        return "\n".join(f"{x}: {a!r}" for x, a in zip(self.conditions, self.actions, strict=True))


def _is_plain(part: Any, labels: set[Hashable]) -> bool:
    if None in labels:
        return isinstance(part, int | float | np.number) and math.isfinite(part)
    return isinstance(part, Hashable) and part in labels


def parts_of(state: Any, names: tuple[str, ...]) -> list[Any]:
    """The columns of a frame, or the parts of one state, in the order of `names`."""
    if hasattr(state, "keys"):
        keys = {plain(key): key for key in state.keys()}  # noqa: SIM118
        if missing := [x for x in names if plain(x) not in keys]:
            raise InputError(f"the state has no {missing[0]!r}")
        return [state[x if x in state else keys[plain(x)]] for x in names]
    parts = list(state) if isinstance(state, tuple | list | np.ndarray) else [state]
    require(len(parts) == len(names), f"a state has the parts {names}; got {state!r:.60}")
    return parts
