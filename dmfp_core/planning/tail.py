"""The part of `acting.hope` that is computed for each pair."""

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.jit import kernel


@kernel
def by_pair(
    visits: Floats, weight: Floats, mass: Floats, prize: float, decoy: float, untried: float
) -> Floats:
    """`visits` is [layers, A, N], and `weight` and `mass` are [layers, 1, N]."""
    hope, (layers, n_actions, n) = np.empty(visits.shape), visits.shape
    for layer in range(layers):
        for a in range(n_actions):
            for s in range(n):
                tries = 1 / (visits[layer, a, s] + 1)
                tried = min(weight[layer, 0, s] * tries, 1.0) * (prize + decoy * tries)
                is_tried = visits[layer, a, s] > 0
                hope[layer, a, s] = tried if is_tried else untried / (mass[layer, 0, s] + 1)
    return hope
