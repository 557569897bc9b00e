"""Bounds on E max of k >= 2 variables. Each takes rows [n, k] and returns the bound and its
gradient in the means.

Ross's and Bertsimas's both start from max_i X_i <= c + sum_i (X_i - c)+, true for any c. Ross takes
the expectation under normal laws; Bertsimas takes its worst case over all laws with the same two
moments. Either way the best c is where the slopes of the k terms sum to 1.
"""

from collections.abc import Callable

import numpy as np
import scipy  # Loads `special` on first use, which training never makes.

from ..arrays import Floats

Excess = Callable[[Floats, Floats], tuple[Floats, Floats]]
"""From m - c and s: E(X - c)+ or a bound on it, and its slope in m."""


def jensen(mean: Floats, std: Floats) -> tuple[Floats, Floats]:
    """Eq 16, a lower bound."""
    top = mean.max(axis=1)
    tied = mean == top[:, None]
    return top, tied / tied.sum(axis=1, keepdims=True)


def aven(mean: Floats, std: Floats) -> tuple[Floats, Floats]:
    """Eq 19."""
    top, gradient = jensen(mean, std)
    return top + np.sqrt(1 - 1 / mean.shape[1]) * np.hypot.reduce(std, axis=1), gradient


def ross(mean: Floats, std: Floats) -> tuple[Floats, Floats]:
    """Eq 18 at the best c."""
    return _at_best(_normal_excess, mean, std)


def ross_at(c: float, mean: Floats, std: Floats) -> tuple[Floats, Floats]:
    """Eq 18 at a fixed c."""
    excess, slope = _normal_excess(mean - c, std)
    return c + excess.sum(axis=1), slope


def bertsimas_tight(mean: Floats, std: Floats) -> tuple[Floats, Floats]:
    return _at_best(_worst_excess, mean, std)


def bertsimas_max(mean: Floats, std: Floats) -> tuple[Floats, Floats]:
    """Eq 20."""
    return _at_extreme_alpha(1, mean, std)


def bertsimas_min(mean: Floats, std: Floats) -> tuple[Floats, Floats]:
    """Eq 21."""
    return _at_extreme_alpha(-1, mean, std)


def _normal_excess(gap: Floats, std: Floats) -> tuple[Floats, Floats]:
    score = np.divide(gap, std, out=40 * np.sign(gap), where=np.abs(gap) / 40 < std)
    slope = scipy.special.ndtr(score)
    return std * np.exp(-(score**2) / 2) / np.sqrt(2 * np.pi) + gap * slope, slope


def _worst_excess(gap: Floats, std: Floats) -> tuple[Floats, Floats]:
    radius = np.hypot(gap, std)
    cosine = np.divide(gap, radius, out=np.zeros(gap.shape), where=radius > 0)
    return (gap + radius) / 2, (1 + cosine) / 2


def _at_extreme_alpha(sign: int, mean: Floats, std: Floats) -> tuple[Floats, Floats]:
    k = mean.shape[1]
    extreme, chosen = jensen(sign * (mean + std * (k - 2) / (2 * np.sqrt(k - 1))), std)
    excess, slope = _worst_excess(mean - sign * extreme[:, None], std)
    through_c = chosen * (1 - slope.sum(axis=1, keepdims=True))
    return sign * extreme + excess.sum(axis=1), slope + through_c


def _at_best(excess: Excess, mean: Floats, std: Floats) -> tuple[Floats, Floats]:
    """Bisect for c between the second largest mean and Cantelli's bound."""
    top = mean.max(axis=1, keepdims=True)
    gap = mean - top
    low = np.partition(gap, -2, axis=1)[:, -2:-1]
    high = np.sqrt(mean.shape[1]) * std.max(axis=1, keepdims=True)
    for _ in range(64):
        middle = (low + high) / 2
        too_low = excess(gap - middle, std)[1].sum(axis=1, keepdims=True) > 1
        low, high = np.where(too_low, middle, low), np.where(too_low, high, middle)
    # A point mass puts a kink at the root, so mix the slopes on its two sides to sum to 1.
    below, (terms, above) = excess(gap - low, std)[1], excess(gap - high, std)
    more, less = below.sum(axis=1, keepdims=True), above.sum(axis=1, keepdims=True)
    mix = np.divide(1 - less, more - less, out=np.zeros(less.shape), where=more > less)
    slope = above + np.clip(mix, 0, 1) * (below - above)
    return (top + high)[:, 0] + terms.sum(axis=1), slope / slope.sum(axis=1, keepdims=True)
