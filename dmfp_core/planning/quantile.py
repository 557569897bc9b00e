"""The Bayes-UCBVI backup, from B bootstrap weights for each outcome seen and for a pseudo-state:

    Q_k = r + gamma * quantile over b of ( sum_t w[t, b] V_{k-1}(t) + w[pseudo, b] top_{k-1} )

with the weights of a row normalised for each b. The pseudo-state pays `top_reward` at every
step. The quantile is the ceil(kappa B)-th smallest of the B values.
"""

import math

import numpy as np

from ..belief.model import Model
from ..belief.rows import Rows
from ..numerics.arrays import Floats, Ints
from ..numerics.draws import fill_gamma
from ..numerics.jit import fast_kernel, kernel
from .backward import Pass, Solved, Stage, Sweeps, induct, take_best

_Terms = tuple[Rows, Floats, Floats, int, Ints]


def plan_quantile(
    model: Model, weights: Floats, reward: Floats, top_reward: float, kappa: float, asked: Pass
) -> Solved:
    """`weights` is filled by `top_up`."""
    rank = max(math.ceil(kappa * weights.shape[2] - 1e-9), 1) - 1
    share = _normalised(model.rows.start, model.edge, weights)
    terms = model.rows, share, reward.ravel(), rank, np.full(reward.size, -1)
    least = asked.objective.horizon or 2  # the pseudo-state is worth nothing in the first sweep
    return asked.run(_loop, terms, model.rows, reward.shape, top_reward, least=least)


@kernel
def top_up(
    start: Ints,
    edges: Ints,
    counts: Floats,
    weights: Floats,
    drawn: Floats,
    pseudo_count: float,
    stream: Ints,
) -> None:
    """Add an Exp(1) weight for each visit beyond the `drawn[edge]` that have one already.

    The first three are a model's rows, as seen. weights[edge, 0] belongs to the outcome. The
    pseudo-state's weights are drawn once a row, and kept in weights[edge, 1] of the row's oldest
    edge, which is its last entry.
    """
    shape, fresh = np.empty(weights.shape[2]), np.empty(weights.shape[2])
    for row in range(start.size - 1):
        for e in range(start[row], start[row + 1]):
            edge = edges[e]
            if drawn[edge] == 0 and e + 1 == start[row + 1]:
                shape[:] = pseudo_count
                fill_gamma(stream, shape, weights[edge, 1])
            if counts[e] > drawn[edge]:
                shape[:] = counts[e] - drawn[edge]
                fill_gamma(stream, shape, fresh)
                for b in range(fresh.size):
                    weights[edge, 0, b] += fresh[b]
                drawn[edge] = counts[e]


@fast_kernel
def _normalised(start: Ints, edge: Ints, weights: Floats) -> Floats:
    """Each entry's share of its row, [entries, B]; the pseudo-state has the rest."""
    n_samples = weights.shape[2]
    share, total = np.empty((edge.size, n_samples)), np.empty(n_samples)
    for row in range(start.size - 1):
        if start[row] < start[row + 1]:
            for b in range(n_samples):
                total[b] = weights[edge[start[row + 1] - 1], 1, b] + 1e-300  # all may underflow
            for e in range(start[row], start[row + 1]):
                for b in range(n_samples):
                    total[b] += weights[edge[e], 0, b]
            for e in range(start[row], start[row + 1]):
                for b in range(n_samples):
                    share[e, b] = weights[edge[e], 0, b] / total[b]
    return share


@fast_kernel
def _ranked(x: Floats, rank: int, guess: int) -> int:
    """The index of the element of that rank (0: smallest). Quick when `guess` is right, which it
    mostly is: the order of the samples changes little from one stage to the next."""
    low, high, candidate = -np.inf, np.inf, 0
    while True:
        pivot, below, within = x[guess], 0, 0
        for b in range(x.size):
            below += x[b] < pivot
            within += x[b] <= pivot
        if below <= rank < within:
            return guess
        if rank < below:
            high = pivot
        else:
            low = pivot
        while candidate < x.size and not (low < x[candidate]) & (x[candidate] < high):
            candidate += 1
        if candidate == x.size:
            return guess
        guess = candidate


@fast_kernel
def _back_up(terms: _Terms, at: Stage) -> None:
    """`pick` is the sample that was each row's quantile at the last stage, or -1."""
    rows, share, reward, rank, pick = terms
    start, successor, previous, top = rows.start, rows.successor, at.later[0], at.ahead
    q, sample, first, gamma = at.q[0].ravel(), np.empty(share.shape[1]), at.first, at.gamma
    for row in range(first, first + q.size):
        begin, end = np.int64(start[row]), np.int64(start[row + 1])
        shortfall = 0.0
        if end - begin == 1 and pick[row] >= 0:  # two outcomes: the order never changes
            shortfall = share[begin, pick[row]] * (previous[successor[begin]] - top)
        elif end > begin:
            sample[:] = 0.0
            for e in range(begin, end):
                gap = previous[successor[e]] - top if end - begin > 1 else -1.0
                for b in range(sample.size):
                    sample[b] += share[e, b] * gap
            pick[row] = _ranked(sample, rank, max(pick[row], 0))
            shortfall = sample[pick[row]]
            if end - begin == 1:
                shortfall *= top - previous[successor[begin]]
        q[row - first] = reward[row] + gamma * (top + shortfall)
    take_best(at.q[0], at.now[0], at.chosen)


@fast_kernel
def _loop(terms: _Terms, sweeps: Sweeps) -> int:
    return induct(_back_up, terms, sweeps)
