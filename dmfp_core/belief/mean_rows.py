"""The sparse part of the posterior's rows: the outcomes that each pair has shown."""

import numpy as np

from ..numerics.arrays import Floats, Ints
from ..numerics.jit import fast_kernel
from .evidence import END, Evidence


@fast_kernel
def mean_rows(
    seen: Evidence, pairs: Ints, mass: Floats, end: int
) -> tuple[Ints, Ints, Floats, Floats, Ints]:
    """The rows of `pairs` [width, states], in which -1 is an untried pair.

    `mass` is [layers, states]. Returns the first four fields of `Rows`, with all the prior mass on
    the base, and the edge of each entry. Termination is the successor `end`. A pair's newest
    outcome comes first.
    """
    (width, n), flat = pairs.shape, pairs.ravel()
    start, share = np.zeros(flat.size + 1, np.uint32), np.ones(flat.size)
    for row in range(flat.size):
        start[row + 1] = start[row] + (seen.distinct[flat[row]] if flat[row] >= 0 else 0)
    successor, edge_of = np.empty(start[-1], np.uint32), np.empty(start[-1], np.uint32)
    probability, e = np.empty(start[-1]), 0
    for i in range(width):
        c = mass[i * len(mass) // width]
        for s in range(n):
            if pairs[i, s] >= 0:
                scale, edge = 1 / (seen.visits[pairs[i, s]] + c[s]), seen.newest_edge[pairs[i, s]]
                share[i * n + s] = c[s] * scale
                while edge:
                    successor[e] = end if seen.outcome[edge] == END else seen.outcome[edge]
                    probability[e], edge_of[e] = seen.outcome_count[edge] * scale, edge
                    edge, e = seen.older_edge[edge], e + 1
    return start, successor, probability, share, edge_of
