"""The neutral posterior, in a form that costs only the transitions seen.

What follows a pair is a reward together with an outcome, so the two stay tied. Its law is a
Dirichlet process of mass c about the law of its state, which is one of mass 1 about the base:

    row(s, a) = w own(s, a) + (1 - w) pool(s),            w = n / (n + c)
    pool(s)   = (sum_a u own(s, a) + base) / (U + 1),     u = n (c + 1) / (n + c),  U = sum_a u

`own` is what the pair has shown in n visits, and u is what those say about the state. The base ends
and pays as all transitions have, and otherwise leads to any state alike.
"""

from copy import copy

import numpy as np
from scipy.sparse import csr_array

from ..arrays import Floats
from .evidence import END, Evidence, owners
from .sharing import Squares, sharing_mass


class Pooled:
    """Arrays by pair are [N, width]. Sparse ones are [N * width, N + 1], termination last."""

    def __init__(self, seen: Evidence, n_states: int, width: int, spare: int = 0) -> None:
        """Each state gets `spare` more actions, which have never been tried."""
        n, stored, pairs = n_states, n_states * width, n_states * (width + spare)
        visits, average, squares = (
            np.pad(x[:stored].reshape(n, width), ((0, 0), (0, spare)))
            for x in (seen.visits, seen.reward_average, seen.reward_squares)
        )
        edges = np.flatnonzero(seen.outcome_count).astype(np.int32)
        pair, outcome = owners(seen, stored)[edges], seen.outcome[edges]
        pair += pair // width * spare
        count, reward, ends = seen.outcome_count[edges], seen.outcome_reward[edges], outcome == END
        self.visits, steps = visits, max(count.sum(), 1)
        self.origin = float(count @ reward / steps)
        """It is taken from every reward below, so that squares keep their digits."""
        reward = reward - self.origin
        self.edge = csr_array((edges, (pair, outcome % (n + 1))), (pairs, n + 1))
        frequency = seen.outcome_count[self.edge.data] / visits.ravel().repeat(self._lengths)
        self.frequency = self.like_edge(frequency)
        self.paid = self.like_edge(frequency * (seen.outcome_reward[self.edge.data] - self.origin))
        """Each outcome's frequency times its average reward."""
        self.own_reward = np.where(visits > 0, average - self.origin, 0.0)
        self._own_square = squares / np.maximum(visits, 1) + self.own_reward**2
        self.base_end = float(count[ends].sum() / steps)
        self._base_end_paid = float(count[ends] @ reward[ends] / steps)
        self._base_square = float((visits * self._own_square).sum() / steps)
        repeats = np.where(visits > 1, visits, 0)
        by_reward = _squares(repeats, average, squares)
        self._share_by(sharing_mass(repeats, self._outcome_squares(repeats), by_reward))

    def capped(self, most: float) -> "Pooled":
        """The same evidence, with no state's mass above `most`."""
        other = copy(self)
        other._share_by(np.minimum(self.mass, most))
        return other

    @property
    def concentration(self) -> Floats:
        """The a0 of the Dirichlet law that has a row's variance, with the doubt about its pool."""
        alone = 1 / (self.visits + self.mass[:, None] + 1)
        doubt = (1 - self.trust) ** 2 * (self.base_share / (1 + self.base_share))[:, None]
        return np.asarray(1 / (alone + (1 - alone) * doubt) - 1)

    def targets(self, values: Floats) -> Floats:
        """The mean of the reward plus the next state's value."""
        base = (1 - self.base_end) * values.mean()
        return self.origin + self._blend(self.own_targets(values) - self.origin, base)

    def own_targets(self, values: Floats) -> Floats:
        """Their average over the pair's own visits."""
        return self.origin + self.own_reward + self._own(self.frequency, np.append(values, 0.0))

    def covariance(self, first: Floats, second: Floats) -> Floats:
        """Between reward + first(next state) and reward + second(next state), in one step."""
        x, y = (np.append(values, 0.0) - values.mean() for values in (first, second))
        both = x + y
        own = self._own_square + self._own(self.paid, both) + self._own(self.frequency, x * y)
        base = self._base_square + self._base_end_paid * both[-1] + self._base(x * y)
        mean_x, mean_y = (
            self._blend(self.own_reward + self._own(self.frequency, z), self._base(z))
            for z in (x, y)
        )
        return np.asarray(self._blend(own, base) - mean_x * mean_y)

    def deviation(self, values: Floats) -> Floats:
        """The posterior deviation of `targets`."""
        return np.sqrt(self.covariance(values, values).clip(0) / (self.concentration + 1))

    def mixing(self, weights: Floats) -> tuple[csr_array, Floats]:
        """sum_a weights(s, a) row(s, a), as shares [N, pairs] of the own rows, and of the base."""
        lent = (weights * (1 - self.trust)).sum(axis=1)
        return self.by_state(
            weights * self.trust + lent[:, None] * self.say
        ), lent * self.base_share

    @staticmethod
    def by_state(weights: Floats) -> csr_array:
        """The matrix that adds up each state's rows with these weights."""
        n, k = weights.shape
        return csr_array((weights.ravel(), np.arange(n * k), np.arange(n + 1) * k), (n, n * k))

    def _share_by(self, mass: Floats) -> None:
        self.mass = mass
        """The c of each state."""
        self.trust: Floats = self.visits / (self.visits + mass[:, None])
        """w."""
        u = self.trust * (mass[:, None] + 1)
        self.base_share: Floats = 1 / (u.sum(axis=1) + 1)
        self.say: Floats = u * self.base_share[:, None]
        """Each pair's share of its state's pool."""

    def _blend(self, own: Floats, base: float) -> Floats:
        pool = np.einsum("sa,sa->s", self.say, own) + self.base_share * base
        return np.asarray(self.trust * own + (1 - self.trust) * pool[:, None])

    def _own(self, rows: csr_array, by_outcome: Floats) -> Floats:
        return np.reshape(rows @ by_outcome, self.visits.shape)

    def _base(self, by_outcome: Floats) -> float:
        return float((1 - self.base_end) * by_outcome[:-1].mean() + self.base_end * by_outcome[-1])

    @property
    def _lengths(self) -> np.ndarray:
        return np.asarray(np.diff(self.edge.indptr))

    def like_edge(self, entries: Floats) -> csr_array:
        return csr_array((entries, self.edge.indices, self.edge.indptr), self.edge.shape)

    def _outcome_squares(self, visits: Floats) -> Squares:
        """Those of the indicators of all outcomes, added up."""
        by_pair = visits * self.frequency.power(2).sum(axis=1).reshape(visits.shape)
        by_state = (self.by_state(visits) @ self.frequency).power(2).sum(axis=1)
        between = by_pair.sum(axis=1) - by_state / np.maximum(visits.sum(axis=1), 1)
        return Squares(visits - by_pair, between.clip(0))


def _squares(visits: Floats, average: Floats, squares: Floats) -> Squares:
    # Measured from one action's average, so that equal rewards give exactly 0.
    gap = average - np.take_along_axis(average, visits.argmax(axis=1)[:, None], axis=1)
    gap -= ((visits * gap).sum(axis=1) / np.maximum(visits.sum(axis=1), 1))[:, None]
    return Squares(squares, (visits * gap**2).sum(axis=1))
