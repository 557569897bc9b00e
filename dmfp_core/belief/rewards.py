"""The belief about a pair's mean reward.

It is normal, from the prior N(m0, s0^2) and a noise variance shrunk towards the pooled one. Over
the pairs with n > 1 visits,

    pooled = (s0^2 + sum of sample variances) / (1 + number of pairs)
    noise  = (2 pooled + the pair's squared deviations) / (2 + max(n - 1, 0))

A mean reward lies in the reward range, so an average that is d outside it is itself a sign of
noise: it adds n d^2 to the deviations and 1 to their count. Without that, one unlucky reward in
an otherwise quiet task would be believed for good. Likewise a posterior mean outside the range is
moved to its edge, or a run of bad luck would bar a path for good. It moves by at most three
deviations, so that the data can still overrule a range that is wrong.
"""

import math
from typing import NamedTuple

from ..numerics.jit import fast_kernel, inline_kernel
from .evidence import Evidence


class RewardPrior(NamedTuple):
    mean: float
    variance: float
    noise: float
    """The variance of a reward about its mean: every pair's if `fixed_noise`, else the pooled."""
    fixed_noise: bool
    low: float
    high: float
    clip: bool
    """Whether a posterior mean is moved towards the range."""


@fast_kernel
def pooled_noise(seen: Evidence, prior_variance: float) -> float:
    total, pairs = prior_variance, 1
    for pair in range(seen.visits.size):
        if seen.visits[pair] > 1:
            total += seen.reward_squares[pair] / (seen.visits[pair] - 1)
            pairs += 1
    return total / pairs


@inline_kernel
def reward_belief(
    prior: RewardPrior, n: float, average: float, squares: float
) -> tuple[float, float]:
    """The posterior mean and variance after n > 0 rewards."""
    noise = prior.noise
    if not prior.fixed_noise:
        outside = max(prior.low - average, average - prior.high, 0.0)
        noise = (2 * noise + squares + n * outside * outside) / (1 + n + (outside > 0))
    doubt = noise / (noise + n * prior.variance)
    mean, variance = doubt * prior.mean + (1 - doubt) * average, doubt * prior.variance
    if prior.clip and not prior.low <= mean <= prior.high:
        reach, nearest = 3 * math.sqrt(variance), min(max(mean, prior.low), prior.high)
        mean = min(max(nearest, mean - reach), mean + reach)
    return mean, variance
