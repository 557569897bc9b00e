"""How many steps it takes to reach the states that have been seen."""

import numpy as np

from ..numerics.jit import kernel
from ..rows import Rows


@kernel
def depth(rows: Rows, n_actions: int) -> int:
    """The longest of the shortest paths from the first state, or from later starts to the rest."""
    n = rows.base.size - 1
    distance, queue = np.full(n + 1, -1), np.empty(n, np.int64)
    distance[n], head, tail = 0, 0, 0
    for start in range(n):
        if distance[start] < 0:
            distance[start], queue[tail], tail = 0, start, tail + 1
        while head < tail:
            state, head = queue[head], head + 1
            for row in range(state, n_actions * n, n):
                for successor in rows.successor[rows.start[row] : rows.start[row + 1]]:
                    if distance[successor] < 0:
                        distance[successor], queue[tail] = distance[state] + 1, successor
                        tail += 1
    return int(distance.max())
