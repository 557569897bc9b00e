"""95% intervals over seeds. One seed gives none: both ends are NaN.

Student's interval is too short on the side of a long tail, and a few seeds seldom show that tail.
So each side of it is stretched by

    1 + 3 max(0, g + 5 / n) / sqrt(n),

for n seeds whose skewness toward that side is g. The order g / sqrt(n) is that of the Edgeworth
expansion of Student's statistic, and 5 / n stands for skewness that has not been seen. The 3 and
the 5 come from simulation: they just hold the level for gamma(1/2) and lognormal(0, 1) values.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from dmfp_core.numerics.arrays import Bools, Floats


class Interval(NamedTuple):
    """A statistic and its 95% interval."""

    value: Floats
    low: Floats
    high: Floats


def mean_over_seeds(values: Floats, *, nonnegative: bool = False, among: int = 2) -> Interval:
    """The mean along the first axis.

    Args:
        values: [seeds, ...].
        nonnegative: the true mean cannot be negative, so the interval stops at 0.
        among: for differences to the best of several, how many it was picked from. Any of
            them could have come first by luck, so no side is shorter than Bonferroni's.
    """
    n, mean = len(values), values.mean(axis=0)
    if n == 1:
        return Interval(mean, mean * np.nan, mean * np.nan)
    with np.errstate(invalid="ignore"):
        spread = values.std(axis=0)
        scaled = (values - mean) / np.where(spread > 0, spread, 1)
    skew = (scaled * scaled * scaled).mean(axis=0)
    usual, picked = special.stdtrit(n - 1, [0.975, 1 - 0.05 / max(among, 2)])
    stretch = 1 + 3 * np.maximum(np.array([-skew, skew]) + 5 / n, 0) / np.sqrt(n)
    below, above = np.maximum(usual * stretch, picked) * spread / np.sqrt(n - 1)
    if nonnegative:
        below = np.minimum(below, np.maximum(mean, 0))
    return Interval(mean, mean - below, mean + above)


def relative_regret(pairs: Floats) -> Interval:
    """The geometric mean over tasks of mean regret over a reference's, from [tasks, seeds, 2].

    The interval is that of the jackknife's pseudo-values of its logarithm.
    """

    def log_ratio(means: Floats) -> Floats:
        return np.asarray((np.log(np.maximum(means, 1e-12)) @ [1, -1]).mean(axis=0))

    with np.errstate(over="ignore"):
        return Interval(*np.exp(_jackknife(log_ratio, pairs)))


def relative_return(pairs: Floats) -> Interval:
    """The mean over tasks of the mean return less a reference's, over the larger in size."""

    def gain(means: Floats) -> Floats:
        larger = np.maximum(abs(means).max(axis=-1), 1e-300)
        return np.asarray((means @ [1, -1] / larger).mean(axis=0))

    return Interval(*np.clip(_jackknife(gain, pairs), -2, 2))


def improvement(pairs: Floats, paired: Bools) -> Interval:
    """The chance that a run scores higher than a reference's, from [tasks, seeds, 2].

    It is the mean over tasks of Mann and Whitney's statistic, in which a tie counts half. On a task
    that is `paired`, only runs of one seed meet. The statistic varies at most as a share of one
    trial a seed does, so the interval is Clopper and Pearson's. Further tasks add trials as far as
    the scatter of the seeds bears that out.
    """
    tasks, n, _ = pairs.shape
    by_seed = np.zeros(n)
    for (own, theirs), is_paired in zip(pairs.swapaxes(1, 2), paired, strict=True):
        together = stats.rankdata(np.append(own, theirs)).reshape(2, n)
        wins = (together - stats.rankdata([own, theirs], axis=1)) / n
        pulls = wins[0] + 1 - wins[1] - wins[0].mean()
        by_seed += ((1 + np.sign(own - theirs)) / 2 if is_paired else pulls) / tasks
    p = np.clip(by_seed.mean(), 0, 1)
    if n == 1:
        return Interval(p, p * np.nan, p * np.nan)
    doubt = by_seed.var(ddof=1) / n * (special.stdtrit(n - 1, 0.975) / 1.96) ** 2
    trials = np.clip(p * (1 - p) / doubt if doubt > 1e-20 else n, n, n * tasks)
    won, lost = p * trials, (1 - p) * trials
    low = special.betaincinv(won, lost + 1, 0.025) if won else 0.0
    return Interval(p, *np.array([low, special.betaincinv(won + 1, lost, 0.975) if lost else 1.0]))


def _jackknife(of_means: Callable[[Floats], Floats], pairs: Floats) -> Interval:
    n, total = pairs.shape[1], pairs.sum(axis=1, keepdims=True)
    value, left_out = of_means(pairs.mean(axis=1)), of_means((total - pairs) / max(n - 1, 1))
    return _beside(value, n * value - (n - 1) * left_out)


def median_score(scores: Floats) -> Interval:
    """The median over games of the mean over seeds, from [games, seeds].

    It rises with each game's mean, so its ends are the medians of theirs.
    """
    return Interval(*np.median(mean_over_seeds(scores.T), axis=1))


def interquartile_mean(scores: Floats) -> Interval:
    """The mean of the middle half of all runs, from [games, seeds].

    A run moves it by twice its score clipped to the quartiles (Tukey and McLaughlin, 1963).
    """
    pull = 2 * np.clip(scores, *np.quantile(scores, [0.25, 0.75])).mean(axis=0)
    exact = stats.trim_mean(np.repeat(scores, 4), 0.25)  # the value cuts off whole runs only
    return _beside(stats.trim_mean(scores.ravel(), 0.25), exact + pull - pull.mean())


def _beside(value: Floats, by_seed: Floats) -> Interval:
    """The interval of the mean of `by_seed`, widened if need be to hold a biased `value`."""
    _, low, high = mean_over_seeds(by_seed)
    return Interval(value, np.minimum(low, value), np.maximum(high, value))
