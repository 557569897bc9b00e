"""The posterior of `hierarchy` as sparse linear algebra, for the values of policies."""

import numpy as np
from scipy.sparse import csr_array

from ..numerics.arrays import Floats
from .experience import Experience
from .hierarchy import Hierarchy, of_states
from .own_rows import OwnRows, by_state


class Pooled:
    """Arrays by pair are [N, width]."""

    def __init__(self, own: OwnRows, mass: Floats, effects: Floats) -> None:
        self.own, self.visits, self.effects = own, own.visits, effects
        self.mass = mass
        """The c of each state."""
        self.trust: Floats = self.visits / (self.visits + mass[:, None])
        """w."""
        u = self.trust * (mass[:, None] + 1)
        self.base_share: Floats = 1 / (u.sum(axis=1) + 1)
        self.say: Floats = u * self.base_share[:, None]
        """Each pair's share of its state's pool."""
        effect = effects[0] + own.base_end * (effects[1] - effects[0])
        self._moved: Floats = (1 - self.trust) * self.base_share[:, None] * effect

    @classmethod
    def of(cls, experience: Experience, hierarchy: Hierarchy) -> "Pooled":
        """For one layer. Each state gets one more action, which has never been tried."""
        n = len(experience.codes)
        own = OwnRows(experience.evidence(), n, experience.n_actions, spare=1)
        effects = np.pad(hierarchy.effects, ((0, 0), (0, 1)))
        return cls(own, of_states(hierarchy.mass, np.arange(n))[0], effects)

    @property
    def concentration(self) -> Floats:
        """The a0 of the Dirichlet law that has a row's variance, with the doubt about its pool."""
        alone = 1 / (self.visits + self.mass[:, None] + 1)
        doubt = (1 - self.trust) ** 2 * (self.base_share / (1 + self.base_share))[:, None]
        return np.asarray(1 / (alone + (1 - alone) * doubt) - 1)

    def targets(self, values: Floats) -> Floats:
        """The mean of the reward plus the next state's value."""
        return self.own.origin + self._moved + self._blend(*self.own.mean(np.append(values, 0.0)))

    def covariance(self, first: Floats, second: Floats) -> Floats:
        """Between reward + first(next state) and reward + second(next state), in one step.

        A sample of n shows all but 1 / n of its rewards' noise. What the pool does not make up for,
        the pair borrows from its state.
        """
        x, y = (np.append(values, 0.0) - values.mean() for values in (first, second))
        means = self._blend(*self.own.mean(x)) * self._blend(*self.own.mean(y))
        unseen = (1 / np.maximum(self.visits, 1) - (1 - self.trust)).clip(0)
        borrowed = unseen * self.own.reward_noise[:, None]
        return np.asarray(self._blend(*self.own.product(x, y)) - means + borrowed)

    def deviation(self, values: Floats) -> Floats:
        """The posterior deviation of `targets`."""
        variance: Floats = self.covariance(values, values).clip(0) / (self.concentration + 1)
        return np.sqrt(variance)

    def mixing(self, weights: Floats) -> tuple[csr_array, Floats]:
        """sum_a weights(s, a) row(s, a), as shares [N, pairs] of the own rows, and of the base."""
        lent = (weights * (1 - self.trust)).sum(axis=1)
        return by_state(weights * self.trust + lent[:, None] * self.say), lent * self.base_share

    def _blend(self, own: Floats, base: float) -> Floats:
        pool = np.einsum("sa,sa->s", self.say, own) + self.base_share * base
        return np.asarray(self.trust * own + (1 - self.trust) * pool[:, None])
