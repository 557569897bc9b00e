"""Backward induction, the one loop of every planner. A planner supplies the backup of one stage.

Numba cannot cache a function that is handed another. So a planner binds its backup to the loop in
a kernel of its own, into which `induct` is inlined:

    @fast_kernel
    def _loop(terms, sweeps):
        return induct(_back_up, terms, sweeps)
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..belief.rows import Rows
from ..numerics.arrays import Bools, Floats
from ..numerics.jit import compiled, fast_kernel
from .objective import TOLERANCE, Objective

T = TypeVar("T")


class Stage(NamedTuple):
    """What a backup is given. It reads `later`, and fills `now` and `chosen`."""

    k: int
    """How many steps follow this one."""
    first: int
    """The row at which this stage's layer begins."""
    gamma: float
    steps: float
    """k, discounted."""
    ahead: float
    """The most that those steps can pay, each at the ceiling."""
    later: Floats
    """The next stage's values, [moments, outcomes]."""
    now: Floats
    """This stage's. Only the states that have rows are written."""
    chosen: Bools
    """The weights of the actions, [A, N]."""
    q: Floats
    """Room to work in, [2, A, N]."""


class Sweeps(NamedTuple):
    most: int
    least: int
    """How many must be made before the values may count as settled."""
    tolerance: float
    gamma: float
    layers: int
    ceiling: float
    policy: Bools
    values: Floats


class Solved(NamedTuple):
    policy: Any
    """A `table` of the objective."""
    value: Floats
    """Of the states, at the first stage."""


class Pass(NamedTuple):
    """The backward pass that a planner is asked for."""

    objective: Objective
    values: Floats | None = None
    """[T, moments, outcomes]. Sweep k reads entry k and writes entry k + 1, both modulo T. By
    default T is 2. A caller gives its own to keep every stage, or to give other outcomes values."""
    first_only: bool = False
    """Keep only the first stage's policy, so that memory does not grow with the horizon."""
    tolerance: float = TOLERANCE
    solved: list[Floats] | None = None
    """Gets the states' values at the first stage, [moments, N], whose sum the policy maximises."""

    def run(
        self,
        loop: Callable[[T, Sweeps], int],
        terms: T,
        rows: Rows,
        shape: tuple[int, ...],
        ceiling: float = 0.0,
        moments: int = 1,
        least: float = 1,
        weights: type = bool,
    ) -> Solved:
        """`shape` ends in [A, N], and `ceiling` is the most that a step is hoped to pay.

        The pass stops once the values have settled, after `least` sweeps. It never does where the
        sweeps differ: with several layers, or with outcomes whose values are given.
        """
        objective, (n_actions, n), most = self.objective, shape[-2:], self.objective.sweeps
        kept = Objective(1, objective.gamma) if self.first_only else objective
        policy, layers = kept.table(n_actions, n, weights), rows.share.size // (n_actions * n)
        values = np.zeros((2, moments, rows.base.size)) if self.values is None else self.values
        least = min(least, most) if layers == 1 and rows.base.size == n + 1 else most
        numbers = most, int(least), self.tolerance, objective.gamma, layers, float(ceiling)
        done = loop(terms, Sweeps(*numbers, policy, values))
        first = values[done % len(values), :, :n]
        if self.solved is not None:
            self.solved.append(first)
        return Solved(policy[:done], first[0])


@compiled(inline="always")
def induct(back_up: Callable[[T, Stage], None], terms: T, sweeps: Sweeps) -> int:
    """Fill the policy and the values, from the last stage back. Returns the sweeps made."""
    policy, values, gamma = sweeps.policy, sweeps.values, sweeps.gamma
    _, n_actions, n = policy.shape
    q, steps, ahead = np.empty((2, n_actions, n)), 0.0, 0.0
    for k in range(sweeps.most):
        later, now = values[k % len(values)], values[(k + 1) % len(values)]
        first, chosen = (
            max(sweeps.layers - 1 - k, 0) * n_actions * n,
            policy[min(k, len(policy) - 1)],
        )
        back_up(terms, Stage(k, first, gamma, steps, ahead, later, now, chosen, q))
        steps, ahead = 1 + gamma * steps, max(sweeps.ceiling + gamma * ahead, 0.0)
        if sweeps.least <= k + 1 < sweeps.most and _all_settled(now, later, sweeps.tolerance):
            return k + 1
    return sweeps.most


@fast_kernel
def take_best(q: Floats, best: Floats, chosen: Bools) -> None:
    """The maximum of q[A, N] over actions, and every action that attains it up to rounding."""
    n_actions, n = q.shape
    for s in range(n):
        best[s] = q[0, s]
    for a in range(1, n_actions):
        for s in range(n):
            best[s] = q[a, s] if q[a, s] > best[s] else best[s]
    for a in range(n_actions):
        for s in range(n):
            chosen[a, s] = q[a, s] >= best[s] - 1e-13 * abs(best[s])


@fast_kernel
def settled(new: Floats, old: Floats, tolerance: float) -> bool:
    """Whether a sweep changed nothing that matters."""
    if abs(new[0] - old[0]) > 1e-3 * abs(new[0]):
        return False
    change = size = 0.0
    for s in range(new.size):
        change = max(change, abs(new[s] - old[s]))
        size = max(size, abs(new[s]))
    return change <= tolerance * size


@fast_kernel
def _all_settled(new: Floats, old: Floats, tolerance: float) -> bool:
    return settled(new[0], old[0], tolerance) and settled(new[-1], old[-1], tolerance)
