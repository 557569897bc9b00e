"""One layer of a belief: the moments of its Dirichlet rows and of its mean rewards.

A row P has mean Pbar = (counts + weight * prior) / a0 and covariance
(diag Pbar - Pbar Pbar') / (a0 + 1). So for fixed values m, and independent ones with variances w,

    Var(P . m)           = Var_Pbar(m) / (a0 + 1)
    sum_t E[P_t^2] w_t   = sum_t (Pbar_t + a0 Pbar_t^2) w_t / (a0 + 1).

Where rewards are tied to outcomes, a value that is `paid` includes the payoff that comes with it.
Termination is an outcome with value 0. Every operation costs the transitions seen.
"""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ..belief.tables import BeliefTables
from ..numerics.arrays import Floats
from .pair_matrix import PairMatrix


class Layer:
    def __init__(self, tables: BeliefTables, index: int) -> None:
        self.reward_mean: Floats = tables.reward_mean[index]
        self.reward_variance: Floats = tables.reward_variance[index]
        self.counts, self.prior = tables.sparse_part(index), tables.prior
        self.payoffs = tables.payoffs[index] if tables.payoffs else None
        weight = self.weight = tables.row_weights(index)
        total: Floats = self.counts @ np.ones(len(self.prior)) + weight * self.prior.sum()
        self.total = total.reshape(self.reward_mean.shape)
        self._length = np.diff(self.counts.indptr)
        self._seen: Floats = self.counts.data / np.repeat(total, self._length)
        self.mean = self._rows(self._seen, (weight / total)[:, None], self.prior[None])

    @property
    def may_end(self) -> bool:
        """Whether every pair that has outcomes of its own gives termination some probability."""
        ends = self.counts[:, [-1]].toarray()[:, 0] + self.weight * self.prior[-1] > 0
        return bool(ends.any() and ends[self._length > 0].all())

    @cached_property
    def reward_noise(self) -> Floats:
        """The variance of the mean reward that its row does not explain."""
        if self.payoffs is None:
            return self.reward_variance
        zeros = np.zeros(len(self.total))
        explained = self.covariance(zeros, zeros, paid=True)
        return np.asarray(self.reward_variance - explained).clip(0)

    @cached_property
    def square(self) -> PairMatrix:
        """E[P^2], entry by entry."""
        total, counts, prior = self.total.ravel(), self.counts.data, self.prior
        added = np.repeat(self.weight, self._length) * prior[self.counts.indices]
        entries = self._seen * (1 + counts + 2 * added)
        entries /= np.repeat(total + 1, self._length)
        left = np.stack([self.weight, self.weight**2]) / total / (total + 1)
        return self._rows(entries, left.T, np.stack([prior, prior**2]))

    def covariance(self, first: Floats, second: Floats, paid: bool = False) -> Floats:
        """Cov(P . first, P . second), [N, A]. It sums deviations, to keep its digits."""
        (x, shift_x, prior_x), (y, shift_y, prior_y) = (
            self._deviations(values, paid) for values in (first, second)
        )
        unseen = self.prior @ (prior_x * prior_y) + self.prior.sum() * shift_x * shift_y
        return self.expect(x * y, unseen) / (self.total + 1)

    def third_moment(self, values: Floats, paid: bool = False) -> Floats:
        """E(values - Pbar . values)^3 of one outcome drawn from Pbar, [N, A]."""
        x, shift, prior_x = self._deviations(values, paid)
        unseen = self.prior @ prior_x**3 + 3 * shift * (self.prior @ prior_x**2)
        return self.expect(x * x * x, unseen + self.prior.sum() * shift**3)

    def _deviations(self, values: Floats, paid: bool) -> tuple[Floats, Floats, Floats]:
        """Each seen outcome less its row's mean; the prior's mean less each row's; and each
        outcome less the prior's mean."""
        outcomes, mean = np.append(values, 0.0), (self.mean @ values).ravel()
        base = self.prior @ outcomes / (self.prior.sum() or 1.0)
        seen, shift = outcomes[self.counts.indices], base - mean
        if paid and self.payoffs is not None:
            mean = mean + self.reward_mean.ravel() - self.payoffs.offset
            seen = seen + self.payoffs.mean
            shift = base + self.payoffs.base_mean - mean
        return seen - np.repeat(mean, self._length), shift, outcomes - base

    def expect(self, seen: Floats, unseen: Floats | float) -> Floats:
        """The mean under Pbar, from a term per seen outcome and each row's sum by the prior."""
        total = self.like_counts(self._seen * seen) @ np.ones(len(self.prior))
        return np.reshape(total + self.weight * unseen / self.total.ravel(), self.total.shape)

    def like_counts(self, entries: Floats) -> csr_array:
        return csr_array((entries, self.counts.indices, self.counts.indptr), self.counts.shape)

    def _rows(self, entries: Floats, left: Floats, right: Floats) -> PairMatrix:
        """entries + left @ right, without the column of termination."""
        return PairMatrix(self.like_counts(entries)[:, :-1], left, right[:, :-1])
