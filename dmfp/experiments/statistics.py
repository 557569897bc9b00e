"""Summaries over seeds. The bootstrap is seeded, so the same runs give the same intervals."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dmfp_core.arrays import Floats

RESAMPLES = 2000


class Interval(NamedTuple):
    """A statistic and its 95% percentile bootstrap interval."""

    value: Floats
    low: Floats
    high: Floats


def mean_over_seeds(values: Floats) -> Interval:
    """The mean along the first axis."""
    n = len(values)
    weights = np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), RESAMPLES) / n
    low, high = np.quantile(weights @ values, [0.025, 0.975], axis=0)
    return Interval(values.mean(axis=0), low, high)


def over_tasks(values: Floats, statistic: Callable[[Floats], float]) -> Interval:
    """A statistic of values [tasks, seeds, ...], resampling the seeds within each task."""
    rng, tasks = np.random.default_rng(0), np.arange(len(values))[:, None]
    picks = rng.integers(values.shape[1], size=(RESAMPLES, *values.shape[:2]))
    low, high = np.quantile([statistic(values[tasks, pick]) for pick in picks], [0.025, 0.975])
    return Interval(np.asarray(statistic(values)), low, high)


def relative_regret(pairs: Floats) -> float:
    """The geometric mean over tasks of mean regret [..., 0] over a reference's [..., 1]."""
    means = np.maximum(pairs.mean(axis=1), 1e-12)
    return float(np.exp(np.log(means[:, 0] / means[:, 1]).mean()))


def median_score(scores: Floats) -> float:
    """The median over games of the mean over seeds."""
    return float(np.median(scores.mean(axis=1)))


def interquartile_mean(scores: Floats) -> float:
    """The mean of the middle half of all runs."""
    ordered = np.sort(scores, axis=None)
    return float(ordered[ordered.size // 4 : ordered.size - ordered.size // 4].mean())
