"""Tilt weights exponentially until their mean is where it should be."""

import math

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.jit import fast_kernel

_RIDGE = 0.01
"""It bounds the tilt where no weights have that mean."""
_NEWTON_STEPS, _LONGEST_STEP = 12, 1.5
"""No step raises a weight's logarithm by more, since a small weight would overshoot."""


@fast_kernel
def tilt(weights: Floats, gaps: Floats) -> None:
    """Multiply weight j by exp(t . gaps[j]), with the t that brings the mean gap to 0."""
    (k, d), change = gaps.shape, np.empty(len(gaps))
    root, step, tilts, size = np.empty((d, d)), np.empty(d), np.zeros(d), 1e-12
    for j in range(k):
        for c in range(d):
            size += weights[j] * gaps[j, c] ** 2 / d
    for _ in range(_NEWTON_STEPS):
        miss = 0.0
        for c in range(d):
            x = _RIDGE * size * tilts[c]
            for j in range(k):
                x += weights[j] * gaps[j, c]
            step[c], miss = x, miss + x * x
        if miss < 1e-4 * size:
            return
        for c in range(d):  # Cholesky's root of the second moments, and the first substitution
            for e in range(c + 1):
                x = _RIDGE * size * (c == e)
                for j in range(k):
                    x += weights[j] * gaps[j, c] * gaps[j, e]
                for f in range(e):
                    x -= root[c, f] * root[e, f]
                root[c, e] = math.sqrt(x) if c == e else x / root[e, e]
                step[c] = step[c] / root[c, c] if c == e else step[c] - root[c, e] * step[e]
        for c in range(d - 1, -1, -1):
            for e in range(c + 1, d):
                step[c] -= root[e, c] * step[e]
            step[c] /= root[c, c]
        total, most = 0.0, _LONGEST_STEP
        for j in range(k):
            x = 0.0
            for c in range(d):
                x -= step[c] * gaps[j, c]
            change[j], most = x, max(most, x if weights[j] else 0.0)
        for c in range(d):
            tilts[c] -= step[c] * _LONGEST_STEP / most
        for j in range(k):
            weights[j] *= math.exp(min(change[j] * _LONGEST_STEP / most, _LONGEST_STEP))
            total += weights[j]
        for j in range(k):
            weights[j] /= total
