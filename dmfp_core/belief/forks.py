"""How readily pairs show something new.

A fork is an outcome of a pair after its first, or a first change in the reward that comes with the
same outcome. Under a Dirichlet process of mass f, n visits are expected to show about f l forks:

    l = ln((f + n - 1/2) / (f + 1/2))
"""

import math
from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.jit import fast_kernel
from .evidence import END, Evidence

_MOST_STEPS = 30
_BORROWED = 2.0
"""How much l all states lend to one."""


class Forks(NamedTuple):
    """The arrays are by state, and end in an entry for a state without evidence."""

    mass: float
    """The f that explains the forks of all states."""
    exist: bool
    focus: Floats
    """A state's own f over the usual one, or 1 if that is more. Only outcomes count."""
    novelty: Floats
    """f times the focus. While no pair has forked, it fades faster, as the task may be sure.
    A final score that varies speaks only for its own state, as it may well depend on the clock."""


def forks_of(seen: Evidence, n: int, n_actions: int) -> Forks:
    (forks, expected, transitions, scores) = by_state = np.zeros((4, n + 1))
    f, varied, repeated = _count(seen, n, n_actions, by_state)
    moves = (1 + forks.sum()) / (1 + expected.sum())
    own, focus = (_BORROWED * moves + forks) / (_BORROWED + expected), np.ones(n + 1)
    if transitions.any():
        focus[:n] = np.maximum(own * transitions.sum() / (own * transitions).sum(), 1.0)[:n]
    trust = np.where(shown := scores + forks.sum() + varied > 0, 1, 1 + repeated)
    return Forks(f, bool(shown.any()), focus, f * focus / trust)


@fast_kernel
def _count(seen: Evidence, n: int, n_actions: int, by_state: Floats) -> tuple[float, int, int]:
    """Fill `by_state`. Returns f, the pairs whose reward varied, and those tried more than once."""
    forks, expected, transitions, scores = by_state[0], by_state[1], by_state[2], by_state[3]
    varied = repeated = 0
    for pair in range(n * n_actions):
        s, edge, step, score = pair // n_actions, seen.newest_edge[pair], False, False
        while edge:
            if seen.outcome_squares[edge] > 0:
                step, score = step or seen.outcome[edge] != END, score or seen.outcome[edge] == END
            edge = seen.older_edge[edge]
        forks[s] += max(seen.distinct[pair] - 1, 0)
        transitions[s] += seen.distinct[pair]
        scores[s] += score and not step
        varied, repeated = varied + step, repeated + (seen.visits[pair] > 1)
    f, found = 1.0, forks.sum() + varied + scores.sum()
    for _ in range(_MOST_STEPS):
        expected[:] = 0
        for pair in range(n * n_actions):
            if seen.visits[pair] > 1:
                expected[pair // n_actions] += math.log((f + seen.visits[pair] - 0.5) / (f + 0.5))
        f, before = (1 + found) / (1 + expected.sum()), f
        if abs(f - before) < 0.01 * f:
            break
    return f, varied, repeated
