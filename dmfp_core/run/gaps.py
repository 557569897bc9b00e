"""Regret as the sum of gaps, sum_t gamma^t [V*_t(s_t) - Q*_t(s_t, a_t)], over the steps taken.

The sum telescopes, so its mean is V* minus the mean return however the actions were chosen. On a
deterministic task it is V* minus the return itself.
"""

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import require
from ..mdp import Mdp, Table
from ..numerics.jit import kernel
from ..planning.rows import Objective

KEPT_VALUES = 2**25
"""More values of V* than this are not held at once; blocks of stages are then solved on demand."""


class Gaps:
    def __init__(self, mdp: Mdp, objective: Objective, allowed: Bools) -> None:
        self._mdp, self._objective, self._allowed = mdp, objective, allowed
        horizon, width = objective.horizon, mdp.n_states + 1
        if horizon is None:
            self._values = np.append(mdp.optimal_values(*objective, allowed), 0.0)[None]
        else:
            self._block = horizon if mdp.layers > 1 else max(KEPT_VALUES // width, 1)
            self._firsts = list(range(0, horizon, self._block))
            self._ends = {self._firsts[-1]: np.zeros(width)}
            """For each block's first step, V* after its last."""
            for first in reversed(self._firsts):
                self._solve(first)
                self._ends[first - self._block] = self._values[-1].copy()
            self._opening = self._values
        self.optimal_values: Floats = self._values[-1, :-1].copy()
        """V* of each state at the first step."""
        require(np.isfinite(self.optimal_values).all(), "its optimal values are not finite")

    def total(self, states: Ints, actions: Ints) -> float:
        table, (horizon, gamma) = self._mdp.table, self._objective
        if horizon is None:
            return _sum(table, self._values, states, actions, 0, gamma)
        total = 0.0
        for first in range(0, actions.size, self._block):
            values, steps = self._solve(first) if first else self._opening, slice(first, None)
            taken = actions[first : first + self._block]
            total += _sum(table, values, states[steps], taken, first, gamma)
        return total

    def _solve(self, first: int) -> Floats:
        """V* from after the last step of a block back to its first."""
        stages = min(self._block, self._objective.sweeps - first)
        self._values = self._mdp.values_by_stage(
            Objective(stages, self._objective.gamma), self._allowed, self._ends[first]
        )
        return self._values


@kernel
def _sum(
    table: Table, values: Floats, states: Ints, actions: Ints, first_step: int, gamma: float
) -> float:
    first, probability, successor, _, terminates, _, reward = table
    layers, n_states, n_actions = reward.shape
    total, last = 0.0, len(values) - 1
    for i in range(actions.size):
        now, later = values[max(last - i, 0)], values[max(last - i - 1, 0)]
        layer, s, a = (first_step + i) % layers, states[i], actions[i]
        pair, future = (layer * n_states + s) * n_actions + a, 0.0
        for e in range(first[pair], first[pair + 1]):
            future += 0.0 if terminates[e] else probability[e] * later[successor[e]]
        gap = now[s] - reward[layer, s, a] - gamma * future
        if not abs(gap) <= 1e-12 * (abs(now[s]) + abs(future)):  # rounding is dropped, NaN is not
            total += gamma ** (first_step + i) * gap
    return total
