"""The transitions that are kept, of which there are never more than `CAPACITY`."""

from typing import Any, NamedTuple

import numpy as np

from ..agent import State
from ..belief.evidence import grown
from ..numerics.arrays import Bools, Floats, Ints
from .coordinates import Frame
from .cover import cover
from .tree import Tree, all_nearest

CAPACITY = 2**16
_CELLS = 2**13
"""Of observations and actions together."""


class Steps(NamedTuple):
    """Transitions, oldest first."""

    before: Floats
    action: Ints
    digits: Floats
    """The action as numbers. A logged one may lie between two levels."""
    reward: Floats
    after: Floats
    ended: Bools
    first: Bools
    """Whether it began an episode."""
    allowed: Bools
    """The mask of the observation `before`."""

    def at(self, rows: Ints | Bools | slice) -> "Steps":
        return Steps._make(x[rows] for x in self)

    def within(self, frame: Frame) -> "Steps":
        return self._replace(before=frame.points(self.before), after=frame.points(self.after))


class Memory:
    def __init__(self, categories: Bools, n_digits: int, n_actions: int) -> None:
        self.categories, d = categories, categories.size
        shapes = (d,), (), (n_digits,), (), (d,), (), (), (n_actions,)
        kinds = float, int, float, float, float, bool, bool, bool
        self._arrays = Steps._make(np.zeros((0, *x), y) for x, y in zip(shapes, kinds, strict=True))
        self.size = self.added = 0

    @property
    def steps(self) -> Steps:
        return self._arrays.at(np.s_[: self.size])

    @property
    def forgotten(self) -> int:
        """While this stays the same, transitions are only appended."""
        return self.added - self.size

    def add(self, *transition: Any) -> None:
        if self.size == CAPACITY:
            self._thin()
        if self.size == len(self._arrays.action):
            self._arrays = Steps._make(grown(x, self.size + 64) for x in self._arrays)
        for array, value in zip(self._arrays, transition, strict=True):
            array[self.size] = value
        self.size, self.added = self.size + 1, self.added + 1

    def _thin(self) -> None:
        """Keep half: the newest from each cell and action, as many from each as it has.

        So rare places are not forgotten. What followed plays no part, so no outcome is favoured.
        """
        steps = self.steps
        points = Frame.of(steps.before, self.categories).points(steps.before)
        n_actions = steps.allowed.shape[1]
        centres = points[cover(points, min(_CELLS // n_actions, 1024), 0.0)]
        cell = all_nearest(Tree.of(centres), points)[0][:, 0] * n_actions + steps.action
        order = np.argsort(cell, kind="stable")
        newer = cell[order].searchsorted(cell[order], "right") - np.arange(self.size)
        kept = np.sort(order[np.argsort(newer, kind="stable")[: self.size // 2]])
        self._arrays, self.size = steps.at(kept), kept.size

    def state_dict(self) -> State:
        arrays = {f"memory_{name}": x for name, x in self.steps._asdict().items()}
        return arrays | {"memory_added": self.added}

    def load_state_dict(self, state: State) -> None:
        self._arrays = Steps._make(np.array(state[f"memory_{name}"]) for name in Steps._fields)
        self.size, self.added = len(self._arrays.action), state["memory_added"]
