"""The fixed priors and plain estimates of the literature. No pair learns from another here.

The papers have rewards in [0, 1]. These priors are stated in the task's range instead.
"""

import copy
from dataclasses import dataclass

import numpy as np

from ..errors import require
from ..numerics.arrays import Floats, Ints
from .belief import Belief
from .evidence import Census, Evidence
from .model import Model
from .rewards import NormalRewards, RewardModel
from .scale import RewardScale
from .transitions import Base, TransitionPrior


@dataclass(frozen=True)
class FixedPriors:
    """Those of an authors' setting. A prior that the options give takes the place of theirs."""

    rewards: RewardModel | None = None
    """None: `NormalRewards`."""

    def install(self, belief: Belief) -> None:
        require(belief.n_states < 1e100, "the paper's constants overflow above 1e100 states")
        if belief.options.prior_mass is None:
            belief.transition_prior = FlatPrior()
        given = belief.options.reward_prior, belief.options.reward_noise
        own = copy.copy(self.rewards) if given == (None, None) else None
        belief.reward_model = own or NormalRewards(*given)


class FlatPrior(TransitionPrior):
    """Dirichlet(1 / S) on the declared states. Termination has the share of those that ended."""

    def base(self, census: Census) -> Base:
        ends = max(census.endings, census.terminated)
        outcomes = census.stored + census.waiting + ends
        return Base(1.0, 1 / outcomes, census.waiting / outcomes, ends / outcomes)


class _InRange(RewardModel):
    def fit(self, seen: Evidence, scale: RewardScale) -> None:
        self.low, self.span = scale.low, scale.span

    def _statistics(self, seen: Evidence, pairs: Ints) -> tuple[Floats, Floats, Floats]:
        """Each pair's visits, and its rewards' average and squared deviations as if in [0, 1]."""
        n, average, squares = (
            np.where(pairs < 0, 0.0, x[pairs])
            for x in (seen.visits, seen.reward_average - self.low, seen.reward_squares)
        )
        return n, average / self.span, squares / self.span**2


class AverageRewards(_InRange):
    """The average, held without doubt, of the rewards seen and `made_up` ones.

    Those and an untried pair have the reward `guess`: 0 for the lowest, 1 for the highest.
    """

    def __init__(self, guess: float, made_up: float = 0.0) -> None:
        self._guess, self._made_up = guess, made_up

    def moments(self, seen: Evidence, states: Ints, pairs: Ints) -> tuple[Floats, Floats]:
        n, average, _ = self._statistics(seen, pairs)
        mean = self._guess + n / np.maximum(n + self._made_up, 1) * (average - self._guess)
        return self.low + self.span * mean, np.zeros(pairs.shape)


class BetaRewards(_InRange):
    """From Beta(1, 1). A reward r counts as r of a success and 1 - r of a failure."""

    def moments(self, seen: Evidence, states: Ints, pairs: Ints) -> tuple[Floats, Floats]:
        n, average, _ = self._statistics(seen, pairs)
        mean = (1 + n * average.clip(0, 1)) / (2 + n)
        return self.low + self.span * mean, self.span**2 * mean * (1 - mean) / (3 + n)

    def sample(self, model: Model, rng: np.random.Generator) -> Floats:
        allowed, total = model.reward_mean > -np.inf, 2 + model.visits
        wins = np.clip((model.reward_mean - self.low) / self.span * total, 1, total - 1)
        return np.where(allowed, self.low + self.span * rng.beta(wins, total - wins), -np.inf)


class NormalGammaRewards(_InRange):
    """From the prior with mean 1, weight 1, and shape and rate 1/2.

    The mean reward then has Student's law with n + 1 degrees of freedom. `moments` gives its centre
    and the square of its scale, since at first it has no variance.
    """

    def moments(self, seen: Evidence, states: Ints, pairs: Ints) -> tuple[Floats, Floats]:
        n, average, squares = self._statistics(seen, pairs)
        twice_rate = 1 + squares + n / (1 + n) * (average - 1) ** 2
        centre = self.low + self.span * (1 + n * average) / (1 + n)
        return centre, self.span**2 * twice_rate / (1 + n) ** 2

    def with_drawn_noise(self, model: Model, rng: np.random.Generator) -> Model:
        """Given a draw of each pair's noise, the belief about its mean is normal."""
        freedom = 1 + model.visits
        return model._replace(
            reward_variance=model.reward_variance * freedom / rng.chisquare(freedom)
        )
