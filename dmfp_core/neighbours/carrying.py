"""Carry the nearest transitions under an action over to a point.

Neighbour j keeps its residual, which is what it showed less the trend at its own start. With
weights w that fall with distance, the mean of each output is

    trend(point) + trust * sum_j w_j residual_j

So where the trend explains all but noise, the neighbours give only the shape of that noise.
"""

import math
from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Bools, Floats, Ints
from ..numerics.jit import fast_kernel
from .tree import Tree, nearest
from .trend import Trend, trend_at

ACTIONS_APART = 1e6
"""The action is the tree's last coordinate, in this unit."""
CLOSE_IN_TIME = 3
"""A held-out step is predicted without this many on either side of it."""
_COUNTED = 4
"""A pair's distance from the evidence is the mean over this many neighbours."""
_OWN_WINS = 6.0
"""A pair's own mean takes over where its squared gap is over this many times its variance."""


class Carrier(NamedTuple):
    """Arrays by output are in the order of the `Trend`'s, with the chance of terminating last."""

    trend: Trend
    digits: Floats
    """Of each action."""
    tree: Tree
    residuals: Floats
    rewards: Floats
    ended: Bools
    ends: Floats
    """[2, outputs]: the least and the most that each may be."""
    neighbours: int
    sharpness: float
    """How fast their weights fall."""
    trust: Floats
    own: Floats
    """[transitions, 2, outputs]: the mean of those with the very same start and action, and its
    variance. It is empty if no start has recurred."""


def mean_reward(going_on: Floats, ending: Floats, ends: Floats) -> Floats:
    """From the last three outputs."""
    return going_on + ends * (ending - going_on)


@fast_kernel
def carry(
    x: Carrier, point: Floats, action: int, skipped: int, found: Ints, weights: Floats, out: Floats
) -> tuple[int, float]:
    """Fill the neighbours and their weights; and `out` with the outputs' means, then their trend.

    Returns how many neighbours there are, and the squared distance from the evidence. The
    transition `skipped` is held out, unless it is negative; `found` then needs room for more.
    """
    d, digits, mean, trend = point.size, x.digits, out[0], out[1]
    inputs = np.empty(d + digits.shape[1] + 1)
    for c in range(d):
        inputs[c] = point[c]
    inputs[d], n = action * ACTIONS_APART, 0
    for j in range(nearest(x.tree, inputs[: d + 1], ACTIONS_APART**2 / 4, found, weights)):
        if n < x.neighbours and (skipped < 0 or abs(found[j] - skipped) > CLOSE_IN_TIME):
            found[n], weights[n], n = found[j], weights[j], n + 1
    for c in range(digits.shape[1]):
        inputs[d + c] = digits[action, c]
    trend_at(x.trend, inputs[:-1], action, np.empty(x.trend.sharpness.size), trend)
    trend[-1] = 1 / (1 + math.exp(-trend[-1]))
    has_own = n > 0 and x.own.size > 0 and weights[0] == 0
    far, total = 0.0 if n else np.inf, 0.0
    for j in range(n):
        far += weights[j] / min(n, _COUNTED) if j < _COUNTED else 0.0
        weights[j] = 1 / (1 + x.sharpness * weights[j] / (weights[n - 1] + 1e-12)) ** 2
        total += weights[j]
    for j in range(n):
        weights[j] /= total
    for o in range(d + 3):
        total, shift, low, high = 0.0, 0.0, np.inf, -np.inf
        for j in range(n):
            i = found[j]
            if o == d + 2 or x.ended[i] == (o == d + 1):
                total, shift = total + weights[j], shift + weights[j] * x.residuals[i, o]
                shown = 1.0 * x.ended[i] if o == d + 2 else x.rewards[i]
                low, high = min(low, shown), max(high, shown)
        mean[o] = trend[o]
        if total > 0:
            local = mean[o] + shift / total
            if o >= d:  # so that the trend's ripples beside a goal pay nothing, and end nothing
                local = min(max(local, low), high)
            mean[o] = (1 - x.trust[o]) * mean[o] + x.trust[o] * local
        if has_own:
            gap, doubt = x.own[found[0], 0, o] - mean[o], _OWN_WINS * x.own[found[0], 1, o]
            mean[o] += gap - doubt / gap if gap * gap > doubt else 0.0
        mean[o] = min(max(mean[o], x.ends[0, o]), x.ends[1, o])
    return n, far


@fast_kernel
def all_carried(x: Carrier, points: Floats, actions: Ints, skipped: Ints) -> Floats:
    """The means, [points, outputs]."""
    room = x.neighbours + 2 * CLOSE_IN_TIME + 1
    found = np.empty(room, np.int64)
    weights = np.empty(room)
    means = np.empty((len(points), 2, x.trust.size))
    for i in range(len(points)):
        carry(x, points[i], actions[i], skipped[i], found, weights, means[i])
    return means[:, 0]
