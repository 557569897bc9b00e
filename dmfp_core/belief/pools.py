"""Each state's pool as a list of its outcomes, for what a sum in the backup cannot give."""

from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Floats, Ints
from ..numerics.jit import fast_kernel
from .rows import Rows


class Pools(NamedTuple):
    """Pool l * N + s belongs to state s in layer l. `Rows.borrow` is a row's multiple of it."""

    start: Ints
    successor: Ints
    weight: Floats
    payoff: Floats


@fast_kernel
def pools_of(rows: Rows, payoff: Floats) -> Pools:
    """`payoff` is by entry, or empty for none."""
    layers, n_actions, n = rows.borrow.shape
    start, place = np.zeros(layers * n + 1, np.int64), np.full(rows.base.size, -1)
    successor = np.empty(rows.successor.size, np.uint32)
    weight, paid, k = np.zeros(successor.size), np.zeros(successor.size), 0
    for pool in range(layers * n):
        first = pool // n * n_actions * n + pool % n
        for row in range(first, first + n_actions * n, n):
            for e in range(rows.start[row], rows.start[row + 1]):
                t = rows.successor[e]
                if place[t] < start[pool]:
                    place[t], successor[k], k = k, t, k + 1
                weight[place[t]] += rows.probability[e]
                paid[place[t]] += rows.probability[e] * payoff[e] if payoff.size else 0.0
        start[pool + 1] = k
    return Pools(start, successor[:k], weight[:k], paid[:k] / weight[:k])


@fast_kernel
def squared_probabilities(rows: Rows, base_squares: float) -> Floats:
    """Each row's sum of them. `base_squares` is that of the base."""
    out = rows.share**2 * base_squares
    for row in range(out.size):
        for e in range(rows.start[row], rows.start[row + 1]):
            lift = rows.share[row] * rows.base[rows.successor[e]]
            out[row] += rows.probability[e] * (rows.probability[e] + 2 * lift)
    layers, n_actions, n = rows.borrow.shape
    pools, weight = pools_of(rows, np.empty(0)), np.zeros(rows.base.size)
    for pool in range(layers * n):
        squares = with_base = 0.0
        for k in range(pools.start[pool], pools.start[pool + 1]):
            weight[pools.successor[k]] = pools.weight[k]
            squares += pools.weight[k] ** 2
            with_base += pools.weight[k] * rows.base[pools.successor[k]]
        for a in range(n_actions):
            row, lent = (
                (pool // n * n_actions + a) * n + pool % n,
                rows.borrow[pool // n, a, pool % n],
            )
            shared = rows.share[row] * with_base
            for e in range(rows.start[row], rows.start[row + 1]):
                shared += rows.probability[e] * weight[rows.successor[e]]
            out[row] += lent * (lent * squares + 2 * shared)
    return out
