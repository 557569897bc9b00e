"""What rewards can be, and so what a return can be."""

import math
from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Bools, Floats

Range = tuple[float, float]


class RewardRanges(NamedTuple):
    """Of the steps that go on, and of those that end an episode. None where there are none."""

    going_on: Range | None
    ending: Range | None

    @classmethod
    def of(cls, rewards: Floats, ends: Bools) -> "RewardRanges":
        kinds = rewards[~ends], rewards[ends]
        return cls._make((float(x.min()), float(x.max())) if x.size else None for x in kinds)

    @property
    def are_one(self) -> bool:
        """Whether every policy earns the same, so that the rewards have no scale."""
        return len({*(self.going_on or ()), *(self.ending or ()), *[0.0] * bool(self.ending)}) < 2

    def widened(self, declared: Range | None) -> "RewardRanges":
        """A declared end that no reward has reached goes to the kinds that have come nearest."""
        if declared is None or self == (None, None):
            return self._replace(going_on=self.going_on or declared)
        low, top = min(x[0] for x in self if x), max(x[1] for x in self if x)
        lowest, highest = min(low, declared[0]), max(top, declared[1])
        return RewardRanges._make(
            x and (lowest if x[0] == low else x[0], highest if x[1] == top else x[1]) for x in self
        )

    def returns(self, gamma: float, steps: float = math.inf) -> Range:
        """The least and most that `steps` can earn. Costs may end at a goal that is yet unseen."""
        forever = steps if gamma == 1 else (1 - gamma**steps) / (1 - gamma)

        def extremes(side: int, ending: Range | None) -> list[float]:
            found = [ending[side]] if ending else []
            if self.going_on:
                step = self.going_on[side]
                whole = step and step * forever
                found += [whole, *(whole + gamma ** (steps - 1) * (x - step) for x in found)]
            return found or [0.0]

        return min(extremes(0, self.ending)), max(extremes(1, self.ending or self.going_on))


def within(values: Floats, limits: Range | tuple[Floats, Floats]) -> Floats:
    """The -inf of a masked action stays."""
    return np.where(np.isneginf(values), values, np.clip(values, *limits))
