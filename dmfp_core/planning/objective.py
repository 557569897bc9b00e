"""What a plan maximises."""

import math
from typing import NamedTuple

import numpy as np

from ..errors import require_memory
from ..numerics.arrays import Floats

TOLERANCE = 1e-8
"""A pass stops once a sweep moves no value by more than this share of the largest."""


class Objective(NamedTuple):
    """What to maximise: `horizon` steps (None: no end) discounted by `gamma`."""

    horizon: int | None
    gamma: float

    @property
    def sweeps(self) -> int:
        return self.horizon or math.ceil(math.log(TOLERANCE) / math.log(max(self.gamma, 1e-9)))

    @property
    def length(self) -> float:
        """The discounted number of steps."""
        if self.gamma == 1:
            return float(self.sweeps)
        return (1 - (self.gamma**self.horizon if self.horizon else 0)) / (1 - self.gamma)

    @property
    def lengths(self) -> Floats:
        """The `length` that is left at each entry of a policy `table`."""
        if not self.horizon:
            return np.array([self.length])
        return np.cumsum(self.gamma ** np.arange(self.horizon, dtype=float))

    def step_length(self, hold: int) -> float:
        """The discounted number of a task's steps in one of its own, which holds for so many."""
        return Objective(hold, self.gamma ** (1 / hold)).length

    def sooner(self) -> "Objective":
        """With just enough discount that, of equal actions, the one that pays sooner wins."""
        return Objective(self.horizon, min(self.gamma, 1 - 1e-9))

    def within(self, steps: int) -> "Objective":
        """As one sees it who looks this many steps ahead."""
        return Objective(steps, min(self.gamma, 1 - 1 / steps))

    def table(self, n_actions: int, n_states: int, dtype: type) -> np.ndarray:
        """Room for a policy: weights [T, A, N], where entry k is for k + 1 steps to go.

        A shorter table serves all earlier stages with its last entry. That covers a stationary
        policy and a pass that stopped because it had converged.
        """
        shape = (self.horizon or 1, n_actions, n_states)
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size > 2**24:
            require_memory(size, f"a policy for {n_states:,} states and horizon {shape[0]:,}")
        return np.empty(shape, dtype)
