"""Where an action leads from a point, as probabilities over the anchors and termination.

The mean path is followed for a hold. About its end lie as many outcomes as there are neighbours,
each with one residual from every step. Each goes to its nearest anchor, except that those which
the anchors cannot tell from the mean are shared among the anchors round it. The whole row is then
tilted to have the right mean.
"""

from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Bools, Floats, Ints
from ..numerics.jit import fast_kernel
from .anchors import Anchors
from .carrying import Carrier, carry, mean_reward
from .tilting import tilt
from .tree import nearest

_MOST_AROUND = 32
_NEGLIGIBLE = 2e-3


class Landings(NamedTuple):
    """A row for each action and point, in that order. Rewards are by the step."""

    start: Ints
    successor: Ints
    probability: Floats
    going_on: Floats
    """The reward if the hold does not terminate."""
    ending: Floats
    ends: Floats
    """The chance that it does."""
    noise: Floats
    """The variance of the rewards about their means."""
    far: Floats
    """The largest squared distance of a step from the evidence."""

    @classmethod
    def of(
        cls, carrier: Carrier, anchors: Anchors, gamma: float, points: Floats, wanted: Bools
    ) -> "Landings":
        """`gamma` is a step's discount. Rows that are not `wanted`, [A, points], are empty."""
        start, successor, probability, terms = _rows(carrier, anchors, gamma, points, wanted)
        return cls(start, successor, probability, *terms.T)

    @property
    def reward(self) -> Floats:
        return mean_reward(self.going_on, self.ending, self.ends)


@fast_kernel
def _rows(
    carrier: Carrier, anchors: Anchors, gamma: float, points: Floats, wanted: Bools
) -> tuple[Ints, Ints, Floats, Floats]:
    (n, d), k, e = points.shape, carrier.neighbours, 0
    width = _MOST_AROUND + k + 1
    start, terms = np.zeros(wanted.size + 1, np.uint32), np.zeros((wanted.size, 5))
    successor, probability = np.empty(wanted.size * width, np.int64), np.empty(wanted.size * width)
    for row in range(wanted.size):
        if wanted[row // n, row % n]:
            at, scatter = np.empty(d), np.zeros((k, d))
            for c in range(d):
                at[c] = points[row % n, c]
            _follow(carrier, anchors.hold, gamma, row // n, at, scatter, terms[row])
            ends = terms[row, 2]
            if ends < 1:
                e += _land(anchors, at, scatter, 1 - ends, successor[e:], probability[e:])
            if ends > 0:
                successor[e], probability[e] = len(anchors.points), ends
                e += 1
        start[row + 1] = e
    return start, successor[:e], probability[:e], terms


@fast_kernel
def _follow(
    x: Carrier, hold: int, gamma: float, action: int, at: Floats, scatter: Floats, terms: Floats
) -> None:
    """Move `at` along the mean path, and add the neighbours' gaps from it to the `scatter`."""
    k, d = scatter.shape
    found, weights, out = np.empty(k, np.int64), np.empty(k), np.empty((2, d + 3))
    mean, trend = out[0], out[1]
    alive, discount, length, paid, final, noise, farthest = 1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0
    skipped = -hold  # any negative number but a literal, for which Numba would compile again
    for step in range(hold):
        n, far = carry(x, at, action, skipped, found, weights, out)
        live = one = two = 0.0
        for j in range(n):
            luck = x.residuals[found[j], d] + x.residuals[found[j], d + 1]  # one of them is 0
            one, two = one + weights[j] * luck, two + weights[j] * luck * luck
            weights[j] *= not x.ended[found[j]]
            live += weights[j]
        noise += alive * max(two - one * one, 0.0)
        farthest = max(farthest, far) if alive > 0.5 else farthest
        final += alive * mean[d + 2] * (paid + discount * mean[d + 1])
        alive, paid = alive * (1 - float(mean[d + 2])), paid + discount * float(mean[d])
        length, discount = length + discount, discount * gamma
        for c in range(d):
            at[c] += mean[c]
        j, reached = 0, weights[0]
        for i in range(k if live > 0 else 0):  # k equal draws, paired anew in each step
            while reached < (i + 0.5) / k * live:
                j += 1
                reached += weights[j]
            for c in range(d):
                gap = trend[c] + x.residuals[found[j], c] - mean[c]
                scatter[(i * (2 * step + 1) + 3 * step) % k, c] += gap
    ends = 1 - alive if alive < 1 - 1e-9 else 0.0
    terms[0], terms[1], terms[2] = paid / length, final / length / ends if ends else 0.0, ends
    terms[3], terms[4] = noise / length**2, farthest


@fast_kernel
def _land(
    anchors: Anchors, at: Floats, scatter: Floats, mass: float, to: Ints, weights: Floats
) -> int:
    """Fill a row's entries, which sum to `mass`. Returns how many there are."""
    k, d = scatter.shape
    n = around = nearest(anchors.tree, at, np.inf, to[: min(3 * d + 1, _MOST_AROUND)], weights)
    point, total, pooled = np.empty(d), 0.0, 0.0
    apart, found, square = np.zeros(around + k), np.empty(1, np.int64), np.empty(1)
    for i in range(k):
        gap = 0.0
        for c in range(d):
            point[c], gap = at[c] + scatter[i, c], gap + scatter[i, c] ** 2
        if 4 * gap <= anchors.spacing[to[0]]:
            pooled += 1 / k
            continue
        nearest(anchors.tree, point, np.inf, found, square)
        j = 0
        while j < n and to[j] != found[0]:
            j += 1
        to[j], n = found[0], max(n, j + 1)
        apart[j] += 1 / k
    for j in range(around):
        total += 1 / (weights[j] + 1e-12)
    gaps = np.empty((n, d))
    for j in range(n):
        weights[j] = apart[j] + (pooled / (weights[j] + 1e-12) / total if j < around else 0.0)
        for c in range(d):
            gaps[j, c] = anchors.points[to[j], c] - at[c]
    tilt(weights[:n], gaps)
    kept, total = 0, 0.0
    for j in range(n):
        if weights[j] > _NEGLIGIBLE:
            to[kept], weights[kept] = to[j], weights[j]
            kept, total = kept + 1, total + weights[j]
    for j in range(kept):
        weights[j] *= mass / total
    return kept
