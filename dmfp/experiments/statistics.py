"""Summaries over seeds. The bootstrap is seeded, so the same runs give the same intervals."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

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

    def means(picks: Any, axis: int) -> Any:  # as a matrix product, since a curve has many points
        counts = np.array([np.bincount(row, minlength=n) for row in picks.astype(int)])
        return np.tensordot(values, counts / n, (0, 1))

    return _bootstrapped(values.mean(axis=0), 1, n, means, vectorized=True)


def over_tasks(values: Floats, statistic: Callable[[Floats], float]) -> Interval:
    """A statistic of values [tasks, seeds, ...], resampling the seeds within each task."""
    tasks = np.arange(len(values))[:, None]

    def resampled(*picks: Any) -> float:
        return statistic(values[tasks, np.array(picks, int)])

    return _bootstrapped(
        statistic(values), len(values), values.shape[1], resampled, vectorized=False
    )


def _bootstrapped(value: Any, tasks: int, seeds: int, statistic: Any, vectorized: bool) -> Interval:
    """`statistic` gets, for each task, the numbers of the seeds that were drawn."""
    if seeds == 1:
        return Interval(*[np.asarray(value)] * 3)
    with warnings.catch_warnings(action="ignore"):  # a NaN among the values gives a NaN
        found = stats.bootstrap(
            [np.arange(seeds)] * tasks,
            statistic,
            n_resamples=RESAMPLES,
            batch=max(10**7 // seeds, 1),
            vectorized=vectorized,
            method="percentile",
            rng=0,
        )
    return Interval(np.asarray(value), *found.confidence_interval)


def relative_regret(pairs: Floats) -> float:
    """The geometric mean over tasks of mean regret [..., 0] over a reference's [..., 1]."""
    means = np.maximum(pairs.mean(axis=1), 1e-12)
    return float(np.exp(np.log(means[:, 0] / means[:, 1]).mean()))


def median_score(scores: Floats) -> float:
    """The median over games of the mean over seeds."""
    return float(np.median(scores.mean(axis=1)))


def interquartile_mean(scores: Floats) -> float:
    """The mean of the middle half of all runs."""
    return float(stats.trim_mean(scores.ravel(), 0.25))
