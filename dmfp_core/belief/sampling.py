"""Draw an MDP from the posterior without drawing S gammas a pair.

Dirichlet(counts + c * base) is a Gamma(count) weight on each outcome seen plus a Gamma(c) weight
that is itself spread as Dirichlet(c * base). The spread is made by breaking Beta(1, c) sticks at
outcomes drawn from `base`, until what is left is under `tolerance` of the row; that goes to one
last outcome. The mean is exact, and no variance is off by more than the tolerance squared.
Where that would take more sticks than there are outcomes, each outcome gets its own gamma.
"""

import math

import numpy as np

from ..errors import require_memory
from ..numerics.arrays import Floats, Ints
from ..numerics.draws import fill_gamma, gamma_draw, normal, uniform
from ..numerics.jit import kernel
from .rows import Rows


def sample_rows(
    mean: Rows,
    counts: Floats,
    worth: Floats,
    mass: Floats,
    n_seen: int,
    each_seen: float,
    tolerance: float,
    stream: Ints,
) -> Rows:
    """The Dirichlet parameter of an entry of `mean` is its count times its row's `worth`. `mass` is
    what each row spreads over the base, which gives `each_seen` to the first `n_seen` states."""
    heaviest = mass.item(mass.argmax())
    sticks = 2 + heaviest * math.log(1 / tolerance)
    room = int(min(2 * sticks, mean.base.size) + 8) * mass.size + counts.size
    if room > 2**24:
        require_memory(12 * room, f"a sampled MDP with prior mass {heaviest:g}")
    terms = counts, worth, mass, n_seen, each_seen, tolerance, stream, room
    return Rows(*_sample(mean, *terms), np.zeros(mass.size), mean.base)


@kernel
def _sample(
    mean: Rows,
    counts: Floats,
    worth: Floats,
    mass: Floats,
    n_seen: int,
    each_seen: float,
    tolerance: float,
    stream: Ints,
    room: int,
) -> tuple[Ints, Ints, Floats]:
    first, seen, base = mean.start, mean.successor, mean.base
    n_rows, n = first.size - 1, base.size - 1
    weight, spare = np.empty(seen.size), np.empty(n_rows)
    for row in range(n_rows):
        for i in range(first[row], first[row + 1]):
            weight[i] = gamma_draw(stream, counts[i] * worth[row])
    fill_gamma(stream, mass, spare)
    start = np.zeros(n_rows + 1, np.uint32)
    successor, probability = np.empty(room + n + 1, np.uint32), np.empty(room + n + 1)
    unseen = base[n_seen] * (n - n_seen)
    goes_on = unseen + each_seen * n_seen
    allowance = (room - seen.size) // n_rows
    e = 0
    for row in range(n_rows):
        total = spare[row] = max(spare[row], 1e-300)
        for i in range(first[row], first[row + 1]):
            total += weight[i]
        for i in range(first[row], first[row + 1]):
            successor[e], probability[e] = seen[i], weight[i] / total
            e += 1
        left, c = spare[row] / total, mass[row]
        if allowance > n and left > tolerance and c * math.log(left / tolerance) > n + 1:
            every = 0.0
            for t in range(n + 1):
                successor[e + t], probability[e + t] = t, gamma_draw(stream, c * base[t])
                every += probability[e + t]
            for t in range(n + 1):
                probability[e + t] *= left / every
            e, left = e + n + 1, 0.0
        last = first[row + 1] + allowance * (row + 1) - 1
        while left > 0:
            kept = 0.0
            if left > tolerance and e < last:
                kept = left * math.exp(math.log(uniform(stream)) / c)
            u = uniform(stream)
            if u < unseen:
                successor[e] = n_seen + int(u / unseen * (n - n_seen))
            elif u < goes_on:
                successor[e] = int((u - unseen) / each_seen)
            else:
                successor[e] = n
            probability[e], left = left - kept, kept
            e += 1
        start[row + 1] = e
    return start, successor[:e], probability[:e]


@kernel
def sample_normals(mean: Floats, variance: Floats, stream: Ints) -> Floats:
    drawn = mean.copy()
    flat, spread = drawn.ravel(), variance.ravel()
    for i in range(flat.size):
        flat[i] += math.sqrt(spread[i]) * normal(stream)
    return drawn
