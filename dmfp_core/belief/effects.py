"""What an action adds to a reward, whatever the state.

Rewards that end an episode are kept apart from the others. Otherwise an action that ends episodes
more often would be credited with their final score, and not charged with the steps it cuts off.
"""

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.jit import fast_kernel
from .evidence import END, Evidence, Totals


def action_effects(seen: Evidence, totals: Totals, mass: Floats, n_actions: int) -> Floats:
    """[2, A], for going on and for ending. `mass` is the c of each state and layer.

    A pair's residual is its average reward less what the rest of its state's pool pays. An effect
    is the mean of its residuals, shrunk by an analysis of variance between the actions.
    """
    weight, total, squares = sums = np.zeros((3, 2, n_actions))
    _add_residuals(seen, totals, mass, sums)
    effects = np.zeros((2, n_actions))
    for kind in range(2):
        n, between = weight[kind].sum(), (total[kind] ** 2 / np.maximum(weight[kind], 1e-300)).sum()
        noise = max(squares[kind].sum() - between, 0.0) / max(n - n_actions, 1)
        spread = (between - n_actions * noise) / max(n, 1)
        if n > n_actions + 1 and spread > 0:
            effects[kind] = total[kind] * spread / np.maximum(weight[kind] * spread + noise, 1e-300)
    return effects


@fast_kernel
def _add_residuals(seen: Evidence, totals: Totals, mass: Floats, sums: Floats) -> None:
    """To `sums` [3, 2, A]: their weight, their total and their squares."""
    weight, total, squares, n_actions = sums[0], sums[1], sums[2], sums.shape[2]
    often, paid = np.empty((2, 2, n_actions))
    for s in range(mass.size):
        often[:], paid[:] = 0.0, 0.0
        for a in range(n_actions):
            pair = s * n_actions + a
            edge = seen.newest_edge[pair]
            while edge:
                kind = int(seen.outcome[edge] == END)
                u = seen.outcome_count[edge] * (mass[s] + 1) / (seen.visits[pair] + mass[s])
                often[kind, a] += u
                paid[kind, a] += u * (seen.outcome_reward[edge] - totals.average)
                edge = seen.older_edge[edge]
        for kind in range(2):
            base = totals.ends if kind else 1 - totals.ends
            pool, pool_paid = often[kind].sum(), paid[kind].sum() + base * totals.payoffs[kind]
            for a in range(n_actions):
                if often[kind, a] > 0:
                    rest = (pool_paid - paid[kind, a]) / (pool - often[kind, a] + base)
                    residual, w = paid[kind, a] / often[kind, a] - rest, often[kind, a]
                    w /= mass[s] + 1
                    weight[kind, a] += w
                    total[kind, a] += w * residual
                    squares[kind, a] += w * residual**2
