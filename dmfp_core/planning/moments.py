"""The moments of Q when all values are independent, as the `propagated` posterior takes them.

With m and w the mean and variance of max_a Q(s', a) at the next stage,

    mu = reward mean + gamma P m
    nu = reward variance + gamma^2 [ Var_P m + P w + a0 P^2 w ] / (a0 + 1)

where P is the posterior mean row and a0 its concentration.
"""

from typing import NamedTuple

import numpy as np

from ..belief.rows import Rows, dot
from ..numerics.arrays import Floats
from ..numerics.jit import fast_kernel


class Pairs(NamedTuple):
    """What the backup reads of a belief, with one entry for each row. None borrows."""

    rows: Rows
    reward_mean: Floats
    reward_variance: Floats
    concentration: Floats


@fast_kernel
def independent_moments(
    pairs: Pairs, gamma: float, m: Floats, w: Floats, mu: Floats, nu: Floats
) -> None:
    """Fill mu and nu. m and w have an entry for each outcome."""
    start, successor, probability, share, base, _ = pairs.rows
    reward, variance, total = pairs.reward_mean, pairs.reward_variance, pairs.concentration
    base_m, base_w, base_spread, base_shared = dot(base, m), dot(base, w), 0.0, 0.0
    for t in range(base.size):
        base_spread += base[t] * (m[t] - base_m) * (m[t] - base_m)
        base_shared += base[t] * base[t] * w[t]
    e = np.uint64(start[0])
    for i in range(mu.size):
        end = np.uint64(start[i + 1])
        centre = m[successor[e]] if e < end else base_m  # deviations from it keep their digits
        gap = base_m - centre
        mean, square = share[i] * gap, share[i] * (gap * gap + base_spread + base_w)
        shared = share[i] * share[i] * base_shared
        while e < end:
            t, p = successor[e], probability[e]
            gap = m[t] - centre
            mean += p * gap
            square += p * (gap * gap + w[t])
            shared += p * (p + 2 * share[i] * base[t]) * w[t]
            e += np.uint64(1)
        spread = square - mean * mean + total[i] * shared
        mu[i] = reward[i] + gamma * (centre + mean)
        nu[i] = variance[i] + gamma * gamma * max(spread, 0.0) / (total[i] + 1)
