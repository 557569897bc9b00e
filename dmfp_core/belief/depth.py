"""How many steps it takes to reach the states that have been seen."""

import numpy as np

from ..numerics.jit import kernel
from .evidence import Evidence


@kernel
def depth(seen: Evidence, n: int, width: int) -> int:
    """The longest of the shortest paths from the first state, or from later starts to the rest."""
    distance, queue = np.full(n + 1, -1), np.empty(n, np.int64)
    distance[n], head, tail = 0, 0, 0  # END is the last
    for start in range(n):
        if distance[start] < 0:
            distance[start], queue[tail], tail = 0, start, tail + 1
        while head < tail:
            state, head = queue[head], head + 1
            for pair in range(state * width, (state + 1) * width):
                edge = seen.newest_edge[pair]
                while edge:
                    successor, edge = seen.outcome[edge], seen.older_edge[edge]
                    if distance[successor] < 0:
                        distance[successor], queue[tail] = distance[state] + 1, successor
                        tail += 1
    return int(distance.max())
