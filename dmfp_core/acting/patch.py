"""Update a plan's values around the agent, where planning again would cost too much.

The rows of a few states are backed up over all stages, with every other state's values held. That
is a small MDP for the agent's own planner, so the cost does not grow with the number of states.
"""

import numpy as np

from ..belief.model import Model
from ..numerics.arrays import Floats, Ints

SPARE_STATES = 256
"""How many states that the plan does not know can be patched in."""
MOST_VALUES = 2**26


class PlanValues:
    """The values of every stage, [stages + 1, moments, columns].

    The columns are the plan's outcomes; then two that together have the mean and the spread of an
    outcome drawn from the prior; then the states found since.
    """

    def __init__(self, model: Model, moments: int, stages: int) -> None:
        self._base, self._known = model.rows.base, model.n_seen
        shape = (stages + 1, moments, self._base.size + 2 + SPARE_STATES)
        self.array, self._extended = np.zeros(shape), False

    @classmethod
    def of(cls, model: Model, moments: int, stages: int) -> "PlanValues | None":
        """None if they would take over 512 MiB. Such a plan is followed as it is."""
        fits = moments * stages * (model.rows.base.size + SPARE_STATES) <= MOST_VALUES
        return cls(model, moments, stages) if fits else None

    def has_room(self, n_seen: int) -> bool:
        return n_seen <= self._known + SPARE_STATES

    def around(self, excerpt: Model, states: Ints, stages: int) -> tuple[Model, Floats]:
        """`excerpt` as an MDP of its own, and the values [stages + 1, moments, its outcomes].

        Its outcomes are `states`, their other successors, the prior's two, and termination.
        """
        if not self._extended:
            self._extend()
        rows, end = excerpt.rows, self._base.size - 1
        successor = rows.successor.astype(int)
        others = np.setdiff1d(successor, np.append(states, excerpt.n_seen))
        known = np.concatenate([states, others, [-1, -1, excerpt.n_seen]])
        order = known.argsort()
        local = order[known.searchsorted(successor, sorter=order)]
        columns = np.append(self._columns(known[:-3]), [end + 1, end + 2, end])
        base = np.zeros(columns.size)
        base[-3:] = (1 - self._base[end]) / 2, (1 - self._base[end]) / 2, self._base[end]
        rows = rows._replace(successor=local.astype(np.uint32), base=base)
        return excerpt._replace(rows=rows), self.array[: stages + 1].take(columns, axis=2)

    def store(self, states: Ints, values: Floats) -> None:
        self.array[: len(values), :, self._columns(states)] = values[..., : states.size]

    def _columns(self, states: Ints) -> Ints:
        return np.where(states < self._known, states, states - self._known + self._base.size + 2)

    def _extend(self) -> None:
        end, array = self._base.size - 1, self.array.swapaxes(0, 1)
        weights = self._base[:end] / (self._base[:end].sum() or 1.0)
        held = array[..., :end]
        mean, square = held @ weights, np.einsum("mkn,mkn,n->mk", held, held, weights)
        spread = np.sqrt(np.maximum(square - mean**2, 0))
        array[..., end + 1], array[..., end + 2] = mean + spread, mean - spread
        array[..., end + 3 :] = array[..., end - 1, None]  # the stand-in for unseen states
        self._extended = True
