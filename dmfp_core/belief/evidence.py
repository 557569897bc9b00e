"""Sufficient statistics of the transitions seen, in arrays that only ever grow.

A pair is a (state, layer, action), numbered in that order. Its distinct outcomes form a linked
list of edges, so recording a transition moves nothing and memory follows what was seen.
"""

from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Floats, Ints
from ..numerics.jit import fast_kernel, inline_kernel, kernel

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
    outcome_reward: Floats
    """The average reward that came with the outcome."""
    outcome_squares: Floats

    @classmethod
    def empty(cls) -> "Evidence":
        f, i = np.zeros(1), np.zeros(1, np.int32)
        return cls._make(x.copy() for x in (f, f, f, i, i, i, f, i, f, f))

    def with_room(self, pairs: int, edges: int) -> "Evidence":
        if pairs <= self.visits.size and edges <= self.outcome.size:
            return self
        return Evidence(*map(grown, self, [pairs] * 5 + [edges] * 5))

    def trimmed(self, pairs: int, edges: int) -> "Evidence":
        return Evidence._make(x[:n] for x, n in zip(self, [pairs] * 5 + [edges] * 5, strict=True))


class Census(NamedTuple):
    """Counts over a whole belief."""

    stored: int
    """States."""
    waiting: int
    """Declared states that are neither stored nor endings."""
    endings: int
    """Observations met only at the end of episodes."""
    terminated: bool
    transitions: int
    """Distinct ones."""


class Totals(NamedTuple):
    """Of all transitions seen."""

    steps: float
    total: float
    """The sum of their rewards."""
    average: float
    variance: float
    noise: float
    """The variance of a reward, given its pair and its outcome."""
    ends: float
    """The share that terminated."""
    payoffs: tuple[float, float]
    """The mean reward of those that went on and of those that terminated, less the average."""


def grown(array: np.ndarray, size: int, fill: object = 0) -> np.ndarray:
    """`array` with at least `size` entries on its first axis, at amortised constant cost."""
    if size <= len(array):
        return array
    larger = np.zeros((size + size // 2, *array.shape[1:]), array.dtype)  # untouched, so free
    larger[: len(array)] = array
    if fill:
        larger[len(array) :] = fill
    return larger


@kernel
def record(seen: Evidence, n_edges: int, transitions: Floats) -> tuple[int, float, float, bool]:
    """Add flat (pair, outcome, reward) triples.

    Returns the new number of edges, the lowest and highest reward, and whether any terminated.
    """
    low, high, ends = np.inf, -np.inf, False
    for i in range(0, transitions.size, 3):
        pair, outcome, reward = int(transitions[i]), int(transitions[i + 1]), transitions[i + 2]
        edge = seen.newest_edge[pair]
        while edge and seen.outcome[edge] != outcome:
            edge = seen.older_edge[edge]
        if not edge:
            edge, n_edges = _link(seen, pair, outcome, n_edges), n_edges + 1
        _count(seen, pair, edge, reward)
        low, high, ends = min(low, reward), max(high, reward), ends or outcome == END
    return n_edges, low, high, ends


@kernel
def record_sorted(
    seen: Evidence, n_edges: int, pairs: Ints, outcomes: Ints, rewards: Floats, n_states: int
) -> int:
    """`record`, for many transitions sorted by pair. It searches no list."""
    edge_of, owner = np.zeros(n_states + 1, np.int64), np.full(n_states + 1, -1)  # END is the last
    for i in range(pairs.size):
        pair, outcome = pairs[i], outcomes[i]
        edge = seen.newest_edge[pair] if i == 0 or pair != pairs[i - 1] else 0
        while edge:
            edge_of[seen.outcome[edge]], owner[seen.outcome[edge]] = edge, pair
            edge = seen.older_edge[edge]
        if owner[outcome] != pair:
            edge_of[outcome], owner[outcome] = _link(seen, pair, outcome, n_edges), pair
            n_edges += 1
        _count(seen, pair, edge_of[outcome], rewards[i])
    return n_edges


@inline_kernel
def _link(seen: Evidence, pair: int, outcome: int, edge: int) -> int:
    seen.outcome[edge], seen.older_edge[edge] = outcome, seen.newest_edge[pair]
    seen.newest_edge[pair] = edge
    seen.distinct[pair] += 1
    return edge


@inline_kernel
def _count(seen: Evidence, pair: int, edge: int, reward: float) -> None:
    seen.visits[pair] += 1
    n, gap = seen.visits[pair], reward - seen.reward_average[pair]
    seen.reward_average[pair] += gap / n
    seen.reward_squares[pair] += gap * (reward - seen.reward_average[pair])
    seen.outcome_count[edge] += 1
    gap = reward - seen.outcome_reward[edge]
    seen.outcome_reward[edge] += gap / seen.outcome_count[edge]
    seen.outcome_squares[edge] += gap * (reward - seen.outcome_reward[edge])


@kernel
def owners(seen: Evidence, n_pairs: int) -> Ints:
    """The pair of each edge."""
    owner = np.zeros(seen.outcome.size, np.int32)
    for pair in range(n_pairs):
        edge = seen.newest_edge[pair]
        while edge:
            owner[edge], edge = pair, seen.older_edge[edge]
    return owner


@fast_kernel
def totals_of(seen: Evidence, n_edges: int) -> Totals:
    count, reward = seen.outcome_count[1:n_edges], seen.outcome_reward[1:n_edges]
    steps, first = count.sum(), reward[0] if n_edges > 1 else 0.0
    excess = 0.0  # over the first, so that rewards which are all equal have it as their average
    for e in range(count.size):
        excess += count[e] * (reward[e] - first)
    average, scatter = first + excess / max(steps, 1), seen.outcome_squares[1:n_edges].sum()
    squares, ends, paid = scatter, 0.0, 0.0
    for e in range(count.size):
        gap, ending = reward[e] - average, count[e] * (seen.outcome[e + 1] == END)
        squares, ends, paid = squares + count[e] * gap**2, ends + ending, paid + ending * gap
    payoffs = -paid / max(steps - ends, 1), paid / max(ends, 1)
    variances = squares / max(steps, 1), scatter / max(steps - count.size, 1)
    return Totals(steps, steps * average, average, *variances, ends / max(steps, 1), payoffs)


@fast_kernel
def pairs_of(seen: Evidence, states: Ints, stored: int, width: int) -> tuple[Ints, Floats]:
    """The pairs [width, states], with -1 for an untried one, and their visits."""
    pairs, visits = np.full((width, states.size), -1), np.zeros((width, states.size))
    for s in range(states.size):
        for i in range(width if states[s] < stored else 0):
            pair = states[s] * width + i
            if seen.visits[pair] > 0:
                pairs[i, s], visits[i, s] = pair, seen.visits[pair]
    return pairs, visits
