"""The value of a policy on a known MDP, from the flow of its state distribution."""

import numpy as np

from ..numerics.arrays import Bools, Floats, Ints
from ..numerics.jit import fast_kernel


@fast_kernel
def follow(
    first: Ints,
    outcome: Ints,
    probability: Floats,
    reward: Floats,
    start: Floats,
    table: Floats,
    column: Ints,
    allowed: Bools,
    horizon: int,
    gamma: float,
) -> float:
    """Push the state distribution forward, touching only the states that the policy reaches.

    The first four arguments are `Mdp.rows`, and the others are as in `Mdp.value_of`.
    """
    layers, n, n_actions = reward.shape
    mass, next_mass = np.zeros(n + 1), np.zeros(n + 1)
    live, next_live = np.empty(n + 2, np.uint32), np.empty(n + 2, np.uint32)
    weight = np.empty(n_actions)
    n_live = 0
    for s in range(n):
        mass[s], live[n_live] = start[s], s
        n_live += int(start[s] > 0)
    value, discount = 0.0, 1.0
    for stage in range(horizon):
        layer, k = stage % layers, min(horizon - 1 - stage, len(table) - 1)
        next_mass[n] = 1.0  # so that termination is never listed as a live state
        n_next = 0
        for i in range(n_live):
            s = live[i]
            here, mass[s] = mass[s], 0.0
            total, place = 0.0, np.uint64(column[s])
            if column[s] >= 0:
                for a in range(n_actions):
                    weight[a] = table[k, a, place] * allowed[s, a]
                    total += weight[a]
            if total == 0:
                for a in range(n_actions):
                    weight[a] = allowed[s, a]
                    total += weight[a]
            for a in range(n_actions):
                if weight[a] * here > 1e-30:
                    flow = here if weight[a] == total else here * weight[a] / total
                    value += discount * flow * reward[layer, s, a]
                    pair = (layer * n + s) * n_actions + a
                    e, end = np.uint64(first[pair]), np.uint64(first[pair + 1])
                    while e < end:
                        t = outcome[e]
                        next_live[n_next] = t
                        n_next += int(next_mass[t] == 0)
                        next_mass[t] += flow * probability[e] + 1e-300
                        e += np.uint64(1)
        mass, next_mass, live, next_live, n_live = next_mass, mass, next_live, live, n_next
        discount *= gamma
    return value
