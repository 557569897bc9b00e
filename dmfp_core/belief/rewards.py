"""Fixed priors over a pair's mean reward, under which it is independent of where the pair leads."""

from abc import ABC, abstractmethod

import numpy as np

from ..numerics.arrays import Floats, Ints
from ..numerics.jit import fast_kernel
from .evidence import Evidence
from .scale import RewardScale


class RewardModel(ABC):
    def fit(self, seen: Evidence, scale: RewardScale) -> None:  # noqa: B027
        """Learn what all pairs share. Called for each whole model, before `moments`."""

    @abstractmethod
    def moments(self, seen: Evidence, states: Ints, pairs: Ints) -> tuple[Floats, Floats]:
        """The mean and variance of the belief about the mean reward of `pairs` [width, states].

        An untried pair is -1.
        """


class KnownRewards(RewardModel):
    def __init__(self, table: Floats) -> None:
        self.table = table
        """The means and variances, [2, layers, A, S]."""

    def moments(self, seen: Evidence, states: Ints, pairs: Ints) -> tuple[Floats, Floats]:
        mean, variance = self.table.take(states, axis=-1).reshape(2, *pairs.shape)
        return mean, variance


class NormalRewards(RewardModel):
    """A normal prior, and one noise for all pairs."""

    def __init__(
        self, prior: tuple[float, float] | None, noise: float | None, learns_noise: bool = False
    ) -> None:
        """The prior's mean and deviation, and the noise's deviation. A deviation that is not given
        is half the range, which for a noise that is learned counts as one observation."""
        self._prior, self._noise, self._learns = prior, noise, learns_noise and noise is None

    def fit(self, seen: Evidence, scale: RewardScale) -> None:
        half = scale.span / 2
        mean, deviation = map(float, self._prior or (scale.low + half, half))
        noise = float(half if self._noise is None else self._noise) ** 2
        if self._learns:
            repeats = scale.steps - np.count_nonzero(seen.visits)
            noise = (noise + float(seen.reward_squares.sum())) / (1 + repeats)
        self._terms = mean, deviation**2, noise

    def moments(self, seen: Evidence, states: Ints, pairs: Ints) -> tuple[Floats, Floats]:
        return _posterior(seen, pairs, *self._terms)


@fast_kernel
def _posterior(
    seen: Evidence, pairs: Ints, prior_mean: float, prior_variance: float, noise: float
) -> tuple[Floats, Floats]:
    mean, variance = np.full(pairs.shape, prior_mean), np.full(pairs.shape, prior_variance)
    for i in range(len(pairs)):
        for s in range(pairs.shape[1]):
            if pairs[i, s] >= 0:
                n, average = seen.visits[pairs[i, s]], seen.reward_average[pairs[i, s]]
                doubt = noise / (noise + n * prior_variance)
                mean[i, s] = average + doubt * (prior_mean - average)
                variance[i, s] = doubt * prior_variance
    return mean, variance
