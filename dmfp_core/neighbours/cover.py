"""Choose a few points that leave no other far from one of them."""

import numpy as np
from numpy.typing import NDArray

from ..numerics.arrays import Floats, Ints
from ..numerics.jit import fast_kernel

_Singles = NDArray[np.float32]


def cover(points: Floats, most: int, least: float, pull: Floats | float = 1.0) -> Ints:
    """From the last point on, add the one whose squared distance times its `pull` is largest.

    It stops at `most` points, or when all others are within `least` of one.
    """
    columns, pulls = np.array(points.T, np.float32, order="C"), np.full(len(points), pull, "f")
    return _farthest_first(columns, pulls, most, np.float32(least**2))


@fast_kernel
def _farthest_first(columns: _Singles, pull: _Singles, most: int, least: np.float32) -> Ints:
    n, chosen = pull.size, np.empty(most, np.int64)
    far, score, new = np.empty(n, np.float32), np.empty(n, np.float32), n - 1
    bits = score.view(np.int32)  # in the same order, and their maximum vectorises
    for count in range(most):
        chosen[count] = new
        for i in range(n):
            score[i] = 0
        for c in range(len(columns)):
            x = columns[c, new]
            for i in range(n):
                score[i] += (columns[c, i] - x) * (columns[c, i] - x)
        for i in range(n):
            far[i] = score[i] if count == 0 or score[i] < far[i] else far[i]
            score[i] = far[i] * pull[i] if far[i] > least else np.float32(0)
        best, new = np.int32(0), 0
        for i in range(n):
            best = np.int32(max(best, bits[i]))
        if best == 0:
            return chosen[: count + 1]
        while bits[new] != best:
            new += 1
    return chosen
