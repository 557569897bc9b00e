"""What each pair has shown, as sparse matrices, and the base that all transitions make up."""

import numpy as np
from scipy.sparse import csr_array

from ..numerics.arrays import Floats
from .evidence import END, Evidence, owners
from .hierarchy import BORROWED


class OwnRows:
    """Arrays by pair are [N, width]. Sparse ones are [N * width, N + 1], termination last."""

    def __init__(self, seen: Evidence, n_states: int, width: int, spare: int = 0) -> None:
        """Each state gets `spare` more actions, which have never been tried."""
        n, stored = n_states, n_states * width
        visits, average, squares = (
            np.pad(x[:stored].reshape(n, width), ((0, 0), (0, spare)))
            for x in (seen.visits, seen.reward_average, seen.reward_squares)
        )
        edges = np.flatnonzero(seen.outcome_count).astype(np.int32)
        pair = owners(seen, stored)[edges]
        places = pair + pair // width * spare, seen.outcome[edges] % (n + 1)
        self.edge = csr_array((edges, places), (visits.size, n + 1))
        edges, lengths = self.edge.data, np.diff(self.edge.indptr)
        count, ends = seen.outcome_count[edges], seen.outcome[edges] == END
        self.visits, steps = visits, max(count.sum(), 1)
        self.origin = float(count @ seen.outcome_reward[edges] / steps)
        """It is taken from every reward below, so that squares keep their digits."""
        reward = seen.outcome_reward[edges] - self.origin
        self.frequency = self.like_edge(count / visits.ravel().repeat(lengths))
        self._paid = self.like_edge(self.frequency.data * reward)
        self._reward = np.where(visits > 0, average - self.origin, 0.0)
        self._square = squares / np.maximum(visits, 1) + self._reward**2
        self.base_end = float(count[ends].sum() / steps)
        """The share of transitions that terminated."""
        self._base_end_paid = float(count[ends] @ reward[ends] / steps)
        self._base_square = float((visits * self._square).sum() / steps)
        scatter = self.like_edge(seen.outcome_squares[edges]).sum(axis=1).reshape(n, -1).sum(axis=1)
        repeats = visits.sum(axis=1) - lengths.reshape(n, -1).sum(axis=1)
        overall = scatter.sum() / max(repeats.sum(), 1)
        self.reward_noise: Floats = (scatter + BORROWED * overall) / (repeats + BORROWED)
        """Each state's variance of a reward, given its pair and its outcome."""

    def targets(self, values: Floats) -> Floats:
        """The average of the reward plus the next state's value."""
        return self.origin + self.mean(np.append(values, 0.0))[0]

    def mean(self, x: Floats) -> tuple[Floats, float]:
        """Of reward + x(outcome): for each pair, and for the base."""
        return self._reward + self._sum(self.frequency, x), self._base(x)

    def product(self, x: Floats, y: Floats) -> tuple[Floats, float]:
        """The same for (reward + x(outcome)) (reward + y(outcome))."""
        own = self._square + self._sum(self._paid, x + y) + self._sum(self.frequency, x * y)
        ending = (x + y)[-1] - (x + y)[:-1].mean()
        return own, self._base_square + self._base_end_paid * ending + self._base(x * y)

    def like_edge(self, entries: Floats) -> csr_array:
        return csr_array((entries, self.edge.indices, self.edge.indptr), self.edge.shape)

    def _sum(self, rows: csr_array, x: Floats) -> Floats:
        return np.reshape(rows @ x, self.visits.shape)

    def _base(self, x: Floats) -> float:
        return float((1 - self.base_end) * x[:-1].mean() + self.base_end * x[-1])


def by_state(weights: Floats) -> csr_array:
    """The matrix that adds up each state's rows with these weights."""
    n, k = weights.shape
    return csr_array((weights.ravel(), np.arange(n * k), np.arange(n + 1) * k), (n, n * k))
