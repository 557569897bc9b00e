"""The transition format that every planner reads.

There are N states and one more outcome, N, which is termination and worth 0. Row
(l * A + a) * N + s holds action a in state s and layer l (one layer, or one per stage):

    own(t) = sum of probability[e] over the row's entries e with successor[e] = t
    P(t)   = own(t) + borrow[row] * (sum of own(t) over the state's actions) + share[row] * base[t]

So a state's pool costs one sum in each backup, and no entries. States vary fastest so that maxima
over actions vectorise. Indices are unsigned because Numba then leaves out its check for negative
ones.
"""

from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Floats, Ints
from ..numerics.jit import fast_kernel


class Rows(NamedTuple):
    start: Ints
    successor: Ints
    probability: Floats
    share: Floats
    base: Floats
    borrow: Floats = np.empty((0, 0, 0))
    """[layers, A, N], or empty if no row borrows."""


@fast_kernel
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@fast_kernel
def complete(rows: Rows, first: int, anywhere: float, sums: Floats) -> None:
    """Turn the `sums` over one layer's own entries into means. That of the base is `anywhere`."""
    if rows.borrow.size:
        borrow = rows.borrow[first // sums.size]
        own, pool = sums.reshape(borrow.shape), np.zeros(borrow.shape[1])
        for a in range(len(own)):
            for s in range(pool.size):
                pool[s] += own[a, s]
        for a in range(len(own)):
            for s in range(pool.size):
                own[a, s] += borrow[a, s] * pool[s]
    share = rows.share[first:]
    for i in range(sums.size):
        sums[i] += share[i] * anywhere


@fast_kernel
def expect(rows: Rows, first: int, value: Floats, out: Floats) -> None:
    """out[i] = the mean of `value` under row `first` + i. It covers one layer."""
    start, successor, probability = rows.start[first:], rows.successor, rows.probability
    e = np.uint64(start[0])
    for i in range(out.size):
        total, end = 0.0, np.uint64(start[i + 1])
        while e < end:
            total += probability[e] * value[successor[e]]
            e += np.uint64(1)
        out[i] = total
    complete(rows, first, dot(rows.base, value), out)


@fast_kernel
def two_moments(rows: Rows, first: int, value: Floats, mean: Floats, second: Floats) -> None:
    """`expect` of the value and of its square, in one walk over the rows."""
    start = rows.start[first:]
    e = np.uint64(start[0])
    for i in range(mean.size):
        one, two, end = 0.0, 0.0, np.uint64(start[i + 1])
        while e < end:
            v = value[rows.successor[e]]
            one += rows.probability[e] * v
            two += rows.probability[e] * v * v
            e += np.uint64(1)
        mean[i], second[i] = one, two
    complete(rows, first, dot(rows.base, value), mean)
    square = 0.0
    for t in range(rows.base.size):
        square += rows.base[t] * (value[t] * value[t])
    complete(rows, first, square, second)


@fast_kernel
def entry_means(rows: Rows, by_entry: Floats, anywhere: float) -> Floats:
    """Each row's mean of something that belongs to the entries, and not to their successors."""
    out = np.zeros(rows.share.size)
    for row in range(out.size):
        for e in range(rows.start[row], rows.start[row + 1]):
            out[row] += rows.probability[e] * by_entry[e]
    width = rows.borrow[0].size if rows.borrow.size else out.size
    for first in range(0, out.size, width):
        complete(rows, first, anywhere, out[first : first + width])
    return out
