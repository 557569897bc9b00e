"""Add the pools' part to a drawn MDP, and draw the rewards that are tied to its outcomes.

A Dirichlet law is a mixture, with a Beta weight, of the laws of any two parts of its concentration.
The pool's part is spread by breaking sticks as in `sampling`, or by a gamma for each outcome.
"""

import math

import numpy as np

from ..errors import require_memory
from ..numerics.arrays import Floats, Ints
from ..numerics.draws import fill_gamma, uniform
from ..numerics.jit import kernel
from .pools import Pools, pools_of
from .rows import Rows

_NEGLIGIBLE = 1e-12


def with_pools(
    drawn: Rows, mean: Rows, payoff: Floats, total: Floats, tolerance: float, stream: Ints
) -> tuple[Rows, Floats, Floats]:
    """`drawn` is a draw of the `mean` rows' own entries and base, and `total` is their a0.

    `payoff` is as in `Model`. Also returns how far the draw moves each row's mean reward, and the
    variance of that move.
    """
    payoff = payoff if payoff.size else np.zeros(mean.successor.size + 2)
    pools, shape = pools_of(mean, payoff), mean.borrow[:, :1].shape
    sums = np.append(0.0, pools.weight.cumsum())
    mass = mean.borrow * np.diff(sums[pools.start]).reshape(shape) * total
    sticks = 2 * (2 + mass * math.log(1 / tolerance))
    most = np.minimum(np.diff(pools.start).reshape(shape), sticks).astype(int).ravel()
    if (room := int(most.sum()) + drawn.successor.size) > 2**24:
        require_memory(12 * room, f"a sampled MDP with prior mass {mass.max():g}")
    parts = np.empty((2, mass.size))
    fill_gamma(stream, np.append(mass, np.maximum(total - mass, 1e-300)), parts.ravel())
    lent = parts[0] / np.maximum(parts.sum(axis=0), 1e-300)
    lent = np.where(parts.any(axis=0), lent, (mass / total).ravel())
    terms = sums, payoff, mass.ravel(), lent, most
    rows, moved, spread = _mixed(drawn, mean, pools, *terms, tolerance, stream)
    return rows, moved.reshape(total.shape), spread.reshape(total.shape) / (total + 1)


@kernel
def _mixed(
    drawn: Rows,
    mean: Rows,
    pools: Pools,
    sums: Floats,
    payoff: Floats,
    mass: Floats,
    lent: Floats,
    most: Ints,
    tolerance: float,
    stream: Ints,
) -> tuple[Rows, Floats, Floats]:
    (_, n_actions, n), end, room = mean.borrow.shape, mean.base.size - 1, most.sum()
    successor = np.empty(room + drawn.successor.size, np.uint32)
    probability, start, e = np.empty(successor.size), np.zeros(mass.size + 1, np.uint32), 0
    moved, spread, borrow = np.zeros(mass.size), np.zeros(mass.size), mean.borrow.ravel()
    base_square = (1 - mean.base[end]) * payoff[-2] ** 2 + mean.base[end] * payoff[-1] ** 2
    for row in range(mass.size):
        centre, square, own = 0.0, mean.share[row] * base_square, np.int64(mean.start[row])
        for i in range(drawn.start[row], drawn.start[row + 1]):
            t, p = drawn.successor[i], (1 - lent[row]) * drawn.probability[i]
            paid = payoff[-1] if t == end else payoff[-2]
            if own < mean.start[row + 1]:  # they come first
                paid, weight, own = payoff[own], mean.probability[own], own + 1
                centre, square = centre + weight * paid, square + weight * paid**2
            if p > _NEGLIGIBLE:
                successor[e], probability[e], e = t, p, e + 1
            moved[row] += p * paid
        pool = row // (n_actions * n) * n + row % n
        first, last, left = pools.start[pool], pools.start[pool + 1], lent[row]
        for k in range(first, last):
            weight, paid = borrow[row] * pools.weight[k], pools.payoff[k]
            centre, square = centre + weight * paid, square + weight * paid**2
        if left > _NEGLIGIBLE and most[row] == last - first:
            each = probability[e : e + last - first]
            fill_gamma(
                stream, mass[row] / (sums[last] - sums[first]) * pools.weight[first:last], each
            )
            if each.sum() > 1e-200:  # else one outcome has it all, which a stick finds
                each *= left / each.sum()
                successor[e : e + each.size] = pools.successor[first:last]
                moved[row] += (each * pools.payoff[first:last]).sum()
                e, left = e + each.size, 0.0
        stop = e + most[row] - 1
        while left > _NEGLIGIBLE:
            kept = 0.0
            if left > tolerance and e < stop:
                kept = left * math.exp(math.log(uniform(stream)) / mass[row])
            spot = sums[first] + uniform(stream) * (sums[last] - sums[first])
            k = first + np.searchsorted(sums[first + 1 : last], spot)
            successor[e], probability[e] = pools.successor[k], left - kept
            moved[row] += (left - kept) * pools.payoff[k]
            e, left = e + 1, kept
        moved[row], spread[row], start[row + 1] = moved[row] - centre, square - centre**2, e
    rows = Rows(start, successor[:e], probability[:e], drawn.share, drawn.base, drawn.borrow)
    return rows, moved, spread
