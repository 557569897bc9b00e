"""Add the pools' part to a drawn MDP, and draw the rewards that are tied to its outcomes.

A Dirichlet law is a mixture, with a Beta weight, of the laws of any two parts of its concentration.
The pool's part is spread by breaking sticks as in `sampling`, or by a gamma for each outcome.
"""

import math

import numpy as np

from ..errors import require_memory
from ..numerics.arrays import Floats, Ints
from ..numerics.draws import fill_gamma, gamma_draw, uniform
from ..numerics.jit import kernel
from .pools import pools_of
from .rows import Rows

_NEGLIGIBLE = 1e-12
_Pools = tuple[Ints, Ints, Floats, Floats]
"""As `Pools`, but the first has each row's first and last entry."""


def with_pools(
    drawn: Rows, mean: Rows, payoff: Floats, total: Floats, tolerance: float, stream: Ints
) -> tuple[Rows, Floats, Floats]:
    """`drawn` is a draw of the `mean` rows' own entries and base, and `total` is their a0.

    `payoff` is as in `Model`. Also returns how far the draw moves each row's mean reward, and the
    variance of that move.
    """
    payoff = payoff if payoff.size else np.zeros(mean.successor.size + 2)
    pools, sums, mass, most, room = _shares(mean, payoff, total.ravel(), math.log(1 / tolerance))
    if (room := room + drawn.successor.size) > 2**24:
        require_memory(12 * room, f"a sampled MDP with prior mass {mass.max():g}")
    terms = sums, payoff, mass, total.ravel(), most, room, tolerance, stream
    start, successor, probability, moved, spread = _mixed(drawn, mean, pools, *terms)
    rows = Rows(start, successor, probability, *drawn[3:])
    return rows, moved.reshape(total.shape), spread.reshape(total.shape)


@kernel
def _shares(
    mean: Rows, payoff: Floats, total: Floats, depth: float
) -> tuple[_Pools, Floats, Floats, Ints, int]:
    """The pools and their running weight; each row's mass on its pool and its most outcomes; and
    the sum of those."""
    pools, (layers, n_actions, n) = pools_of(mean, payoff), mean.borrow.shape
    sums, mass = np.zeros(pools.weight.size + 1), np.empty(total.size)
    for k in range(pools.weight.size):
        sums[k + 1] = sums[k] + pools.weight[k]
    most, spans, row = np.empty(total.size, np.int64), np.empty((total.size, 2), np.int64), 0
    for layer in range(layers):
        for a in range(n_actions):
            for s in range(n):
                first, last = pools.start[layer * n + s], pools.start[layer * n + s + 1]
                mass[row] = mean.borrow[layer, a, s] * (sums[last] - sums[first]) * total[row]
                most[row] = int(min(last - first, 2 * (2 + mass[row] * depth)))
                spans[row, 0], spans[row, 1], row = first, last, row + 1
    return (spans, pools.successor, pools.weight, pools.payoff), sums, mass, most, most.sum()


@kernel
def _mixed(
    drawn: Rows,
    mean: Rows,
    pools: _Pools,
    sums: Floats,
    payoff: Floats,
    mass: Floats,
    total: Floats,
    most: Ints,
    room: int,
    tolerance: float,
    stream: Ints,
) -> tuple[Ints, Ints, Floats, Floats, Floats]:
    (spans, pooled, weights, pays), end = pools, mean.base.size - 1
    successor, probability = np.empty(room, np.uint32), np.empty(room)
    start, e, borrow = np.zeros(mass.size + 1, np.uint32), 0, mean.borrow.ravel()
    moved, spread, lent = np.empty(mass.size), np.empty(mass.size), np.empty(mass.size)
    fill_gamma(stream, mass, lent)
    for row in range(mass.size):
        both = lent[row] + gamma_draw(stream, max(total[row] - mass[row], 1e-300))
        lent[row] = lent[row] / max(both, 1e-300) if both else mass[row] / total[row]
    base_square = (1 - mean.base[end]) * payoff[-2] ** 2 + mean.base[end] * payoff[-1] ** 2
    for row in range(mass.size):
        centre, square, own = 0.0, mean.share[row] * base_square, np.int64(mean.start[row])
        shift = 0.0
        for i in range(drawn.start[row], drawn.start[row + 1]):
            t, p = drawn.successor[i], (1 - lent[row]) * drawn.probability[i]
            paid = payoff[-1] if t == end else payoff[-2]
            if own < mean.start[row + 1]:  # they come first
                paid, weight, own = payoff[own], mean.probability[own], own + 1
                centre, square = centre + weight * paid, square + weight * paid**2
            if p > _NEGLIGIBLE:
                successor[e], probability[e], e = t, p, e + 1
            shift += p * paid
        first, last, left = spans[row, 0], spans[row, 1], lent[row]
        for k in range(first, last):
            weight, paid = borrow[row] * weights[k], pays[k]
            centre, square = centre + weight * paid, square + weight * paid**2
        if left > tolerance and most[row] == last - first:
            unit, every, gain = mass[row] / (sums[last] - sums[first]), 0.0, 0.0
            for k in range(first, last):
                probability[e + k - first] = gamma_draw(stream, unit * weights[k])
                every += probability[e + k - first]
            if every > 1e-200:  # else one outcome has it all, which a stick finds
                for k in range(first, last):
                    successor[e], probability[e] = pooled[k], probability[e] * (left / every)
                    gain, e = gain + probability[e] * pays[k], e + 1
                shift, left = shift + gain, 0.0
        stop = e + most[row] - 1
        while left > _NEGLIGIBLE:
            kept = 0.0
            if left > tolerance and e < stop:
                kept = left * math.exp(math.log(uniform(stream)) / mass[row])
            spot = sums[first] + uniform(stream) * (sums[last] - sums[first])
            k, size = first, last - first
            while size > 1:  # a search without branches, which no processor could predict
                half = size >> 1
                k, size = k + half * (sums[k + half] < spot), size - half
            successor[e], probability[e] = pooled[k], left - kept
            shift += (left - kept) * pays[k]
            e, left = e + 1, kept
        moved[row], start[row + 1] = shift - centre, e
        spread[row] = (square - centre**2) / (total[row] + 1)
    return start, successor[:e], probability[:e], moved, spread
