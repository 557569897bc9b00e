"""The belief about where a pair leads.

A pair visited n times has the outcome law Dirichlet(counts + c * base), so its mean row is
(counts + c * base) / (n + c). The base is even over the states and termination, except that an
observation met only at the end of episodes counts as termination. Over the pairs with n > 1,

    c <- (1 + sum(distinct - 1)) / (1 + sum ln((c + n - 1/2) / (c + 1/2)))
"""

import numpy as np

from ..arrays import Floats, Ints
from ..numerics.jit import fast_kernel
from .evidence import END, Evidence


@fast_kernel
def next_prior_mass(seen: Evidence, c: float) -> float:
    """One step towards the Dirichlet process mass that best explains the distinct outcomes."""
    found = expected = product = 1.0
    scale = 1 / (c + 0.5)
    for pair in range(seen.visits.size):
        if seen.visits[pair] > 1:
            found += seen.distinct[pair] - 1
            product *= (c + seen.visits[pair] - 0.5) * scale
            if product > 1e200:  # one logarithm serves many pairs
                expected, product = expected + np.log(product), 1.0
    return float(found / (expected + np.log(product)))


@fast_kernel
def mean_rows(
    seen: Evidence, pairs: Ints, c: float, end: int
) -> tuple[Ints, Ints, Floats, Floats, Ints]:
    """The sparse part of the rows of these pairs, of which -1 is an untried one.

    Returns where each row starts, and for each entry its successor (`end` for termination), its
    probability, its count and its edge.
    """
    start = np.zeros(pairs.size + 1, np.uint32)
    for row in range(pairs.size):
        start[row + 1] = start[row] + (seen.distinct[pairs[row]] if pairs[row] >= 0 else 0)
    successor, edge_of = np.empty(start[-1], np.uint32), np.empty(start[-1], np.uint32)
    probability, count = np.empty(start[-1]), np.empty(start[-1])
    entry = 0
    for pair in pairs:
        edge = seen.newest_edge[pair] if pair >= 0 else 0
        scale = 1 / (seen.visits[pair] + c)
        while edge:
            outcome = seen.outcome[edge]
            successor[entry], edge_of[entry] = end if outcome == END else outcome, edge
            count[entry] = seen.outcome_count[edge]
            probability[entry] = count[entry] * scale
            edge, entry = seen.older_edge[edge], entry + 1
    return start, successor, probability, count, edge_of
