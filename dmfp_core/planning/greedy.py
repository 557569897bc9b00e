"""Value iteration with a bonus, shared by every agent that only changes rewards or rows.

    Q_k = min( r_k + gamma P V_{k-1} + spread * sqrt(Var_P V_{k-1}),  top_k )
    V_k = max_a Q_k,        top_k = top_reward + gamma max(top_{k-1}, 0)

for k steps to go. A reward of -inf rules an action out.
"""

import numpy as np

from ..arrays import Bools, Floats
from ..numerics.jit import fast_kernel
from ..rows import Rows
from .rows import TOLERANCE, Objective, choose, dot, expect, first_row, settled

_NO_SPREAD = np.empty(0)


def plan_greedy(
    rows: Rows,
    reward: Floats,
    objective: Objective,
    spread: Floats = _NO_SPREAD,
    top_reward: float = np.inf,
) -> tuple[Bools, Floats]:
    """The greedy policy [T, A, N] and the first stage's values.

    `reward` is [1 or H, A, N], by stage; `spread`, if given, has one entry a row.
    """
    policy = objective.table(reward.shape[1], reward.shape[2], bool)
    gamma, sweeps = objective.gamma, objective.sweeps
    stages, value = _induct(
        rows, reward, spread.ravel(), top_reward, gamma, sweeps, TOLERANCE, policy
    )
    return policy[:stages], value[:-1]


def solve_values(rows: Rows, reward: Floats, objective: Objective) -> Floats:
    """The first stage's values to rounding error, in memory that does not grow with the horizon."""
    scratch = np.empty((1, *reward.shape[1:]), bool)
    gamma, sweeps = objective.gamma, objective.sweeps
    return _induct(rows, reward, _NO_SPREAD, np.inf, gamma, sweeps, 0.0, scratch)[1][:-1]


@fast_kernel
def _induct(
    rows: Rows,
    reward: Floats,
    spread: Floats,
    top_reward: float,
    gamma: float,
    sweeps: int,
    tolerance: float,
    policy: Bools,
) -> tuple[int, Floats]:
    stages, n_actions, n = reward.shape
    width = n_actions * n
    stationary = stages == 1 and rows.share.size == width
    value, previous = np.zeros(n + 1), np.zeros(n + 1)
    q, second = np.empty(width), np.empty(width)
    top = 0.0
    for k in range(sweeps):
        value, previous = previous, value
        first = first_row(rows.share.size, width, k)
        r = reward[max(stages - 1 - k, 0)].reshape(width)
        top = top_reward + gamma * max(top, 0.0) if top_reward < np.inf else np.inf
        if spread.size:
            _two_moments(rows, first, previous, q, second)
            scale = spread[first:]
            for i in range(width):
                q[i] += scale[i] * np.sqrt(max(second[i] - q[i] * q[i], 0.0))
        else:
            expect(rows, first, previous, q)
        for i in range(width):
            total = r[i] + gamma * q[i]
            q[i] = total if total < top else top
        choose(q.reshape(n_actions, n), value, policy[min(k, len(policy) - 1)])
        if stationary and settled(value, previous, tolerance):
            return k + 1, value
    return sweeps, value


@fast_kernel
def _two_moments(rows: Rows, first: int, value: Floats, mean: Floats, second: Floats) -> None:
    """`expect` of the value and of its square, in one walk over the rows."""
    start, share = rows.start[first:], rows.share[first:]
    base_mean, base_second = dot(rows.base, value), dot(rows.base, value * value)
    e = np.uint64(start[0])
    for i in range(mean.size):
        one, two, end = share[i] * base_mean, share[i] * base_second, np.uint64(start[i + 1])
        while e < end:
            v = value[rows.successor[e]]
            one += rows.probability[e] * v
            two += rows.probability[e] * v * v
            e += np.uint64(1)
        mean[i], second[i] = one, two
