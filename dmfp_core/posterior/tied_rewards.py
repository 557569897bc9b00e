"""Draw the mean reward of each outcome of each pair, where rewards are tied to outcomes.

An outcome of concentration a whose rewards have the variance v has a mean reward of variance
v / (a + 1). It is drawn from the beta law with those moments on the range of the rewards. That is
exact for rewards of two values, and stays within what has been paid. The noise that a pair borrows
from its state is added as a normal.
"""

import numpy as np
from scipy.sparse import csr_array

from ..belief.tables import Payoffs
from ..numerics.arrays import Floats
from .layer import Layer

_NEGLIGIBLE = 1e-12


class TiedRewards:
    def __init__(self, layer: Layer, payoffs: Payoffs, alpha: csr_array) -> None:
        """`alpha` is the whole concentration, of the entries and the prior together."""
        row, outcome = alpha.nonzero()
        ranges = np.array([payoffs.going_on, payoffs.ending])
        low, high = ranges[(outcome == alpha.shape[1] - 1).astype(int)].T
        from_prior = layer.weight[row] * layer.prior[outcome]

        def merged(entries: Floats, base: float) -> Floats:
            own = layer.like_counts(layer.counts.data * entries).toarray()[row, outcome]
            return np.asarray((own + from_prior * base) / alpha.data)

        gap = payoffs.mean - payoffs.base_mean
        mean = merged(gap, 0.0)
        variance = merged(payoffs.variance + gap**2, payoffs.base_variance) - mean**2
        self._mean = (mean + payoffs.base_mean).clip(low, high)
        room = (self._mean - low) * (high - self._mean)
        self._noisy = np.flatnonzero(np.minimum(variance, room) > _NEGLIGIBLE * (high - low) ** 2)
        room, variance, weight, low, high, mean = (
            x[self._noisy] for x in (room, variance, alpha.data, low, high, self._mean)
        )
        size = np.maximum(room / variance * (weight + 1) - 1, weight) / (high - low)
        self._law, self._low, self._span = (
            (size * (mean - low), size * (high - mean)),
            low,
            high - low,
        )

        spread = layer.expect(payoffs.variance, layer.prior.sum() * payoffs.base_variance)
        borrowed = layer.reward_noise - spread / (layer.total + 1)
        self._borrowed = np.sqrt(np.where(borrowed > 1e-6 * layer.reward_variance, borrowed, 0))
        self._starts = alpha.indptr[:-1]
        self._offset = payoffs.offset

    def draw(self, rng: np.random.Generator, probability: Floats) -> Floats:
        """The mean reward of each pair, given the drawn `probability` of each entry of `alpha`."""
        rewards = self._mean.copy()
        rewards[self._noisy] = self._low + self._span * rng.beta(*self._law)
        mean = np.add.reduceat(probability * rewards, self._starts) + self._offset
        return np.asarray(rng.normal(mean.reshape(self._borrowed.shape), self._borrowed))
