"""Sufficient statistics of the transitions seen, in arrays that only ever grow.

A pair is a (state, layer, action), numbered in that order. Its distinct outcomes form a linked
list of edges, so recording a transition moves nothing and memory follows what was seen.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..numerics.jit import kernel

END = -1
"""The outcome of a transition that terminated."""


class Evidence(NamedTuple):
    visits: Floats
    reward_average: Floats
    reward_squares: Floats
    """The sum of squared deviations from the average."""
    distinct: Ints
    newest_edge: Ints
    """Edge 0 is never used, so 0 ends a list."""
    outcome: Ints
    outcome_count: Floats
    older_edge: Ints

    @classmethod
    def empty(cls) -> "Evidence":
        f, i = np.zeros(1), np.zeros(1, np.int32)
        return cls(f, f.copy(), f.copy(), i, i.copy(), i.copy(), f.copy(), i.copy())

    def with_room(self, pairs: int, edges: int) -> "Evidence":
        if pairs <= self.visits.size and edges <= self.outcome.size:
            return self
        return Evidence(*map(grown, self, [pairs] * 5 + [edges] * 3))

    def trimmed(self, pairs: int, edges: int) -> "Evidence":
        return Evidence._make(x[:n] for x, n in zip(self, [pairs] * 5 + [edges] * 3, strict=True))


def grown(array: np.ndarray, size: int, fill: object = 0) -> np.ndarray:
    """`array` with at least `size` entries on its first axis, at amortised constant cost."""
    if size <= len(array):
        return array
    larger = np.full((size + size // 2, *array.shape[1:]), fill, array.dtype)
    larger[: len(array)] = array
    return larger


@kernel
def record(seen: Evidence, n_edges: int, transitions: Floats) -> int:
    """Add flat (pair, outcome, reward) triples; return the new number of edges."""
    for i in range(0, transitions.size, 3):
        pair, outcome, reward = int(transitions[i]), int(transitions[i + 1]), transitions[i + 2]
        seen.visits[pair] += 1
        gap = reward - seen.reward_average[pair]
        seen.reward_average[pair] += gap / seen.visits[pair]
        seen.reward_squares[pair] += gap * (reward - seen.reward_average[pair])
        edge = seen.newest_edge[pair]
        while edge and seen.outcome[edge] != outcome:
            edge = seen.older_edge[edge]
        if not edge:
            edge, n_edges = n_edges, n_edges + 1
            seen.outcome[edge], seen.older_edge[edge] = outcome, seen.newest_edge[pair]
            seen.newest_edge[pair] = edge
            seen.distinct[pair] += 1
        seen.outcome_count[edge] += 1
    return n_edges
