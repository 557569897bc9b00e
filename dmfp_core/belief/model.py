"""The posterior over the MDP, laid out for the planners, and the priors that it learns.

A pair visited n times has the outcome law Dirichlet(counts + c * base), so its mean row is
(counts + c * base) / (n + c). The base is even over the states and termination, except that an
observation met only at the end of episodes counts as termination. The mean reward is normal, from
the prior N(m0, s0^2) and a noise variance shrunk towards the pooled one. Over the pairs with n > 1:

    c      <- (1 + sum(distinct - 1)) / (1 + sum ln((c + n - 1/2) / (c + 1/2)))
    pooled  = (s0^2 + sum of sample variances) / (1 + number of pairs)
    noise   = (2 pooled + the pair's squared deviations) / (2 + max(n - 1, 0))

A mean reward lies in the reward range, so an average that is d outside it is itself a sign of
noise: it adds n d^2 to the deviations and 1 to their count. Without that, one unlucky reward in
an otherwise quiet task would be believed for good. Likewise a posterior mean outside the range is
moved to its edge, or a run of bad luck would bar a path for good. It moves by at most three
deviations, so that the data can still overrule a range that is wrong.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..numerics.jit import fast_kernel
from ..rows import Rows
from .evidence import END, Evidence


class Model(NamedTuple):
    """A snapshot of a belief. Arrays by pair are [layers, actions, states].

    The states are those seen, in the order they appeared, and then stand-ins for all the rest.
    """

    rows: Rows
    """The posterior mean transitions."""
    counts: Floats
    """For each entry of `rows`, how often it was seen."""
    edge: Ints
    """For each entry of `rows`, a number that stays the same for as long as the belief lives."""
    visits: Floats
    reward_mean: Floats
    """-inf where an action mask rules the action out."""
    reward_variance: Floats
    """Of the belief about the mean reward."""
    prior_mass: float
    n_seen: int
    uniform: float
    """The prior probability of any one state. Termination's is the last of `rows.base`."""

    @property
    def concentration(self) -> Floats:
        """a0 = n + c, the total weight of each pair's Dirichlet law."""
        return self.visits + self.prior_mass

    def transition_variance(self) -> Floats:
        """The sum over outcomes of Var P, which is (1 - sum of Pbar^2) / (a0 + 1)."""
        return _transition_variance(self).reshape(self.visits.shape)


@fast_kernel
def _transition_variance(model: Model) -> Floats:
    rows, visits = model.rows, model.visits.ravel()
    out, end = np.empty(visits.size), rows.base.size - 1
    base_squares = (1 - rows.base[end]) * model.uniform + rows.base[end] ** 2
    for row in range(visits.size):
        squares = rows.share[row] ** 2 * base_squares
        for e in range(rows.start[row], rows.start[row + 1]):
            lift = rows.share[row] * rows.base[rows.successor[e]]
            squares += rows.probability[e] * (rows.probability[e] + 2 * lift)
        out[row] = max(1 - squares, 0.0) / (visits[row] + model.prior_mass + 1)
    return out


@fast_kernel
def next_prior_mass(seen: Evidence, c: float) -> float:
    """One step towards the Dirichlet process mass that best explains the distinct outcomes."""
    found = expected = product = 1.0
    scale = 1 / (c + 0.5)
    for pair in range(seen.visits.size):
        if seen.visits[pair] > 1:
            found += seen.distinct[pair] - 1
            product *= (c + seen.visits[pair] - 0.5) * scale
            if product > 1e200:  # one logarithm serves many pairs
                expected, product = expected + np.log(product), 1.0
    return float(found / (expected + np.log(product)))


@fast_kernel
def _pooled_noise(seen: Evidence, prior_variance: float) -> float:
    total, pairs = prior_variance, 1
    for pair in range(seen.visits.size):
        if seen.visits[pair] > 1:
            total += seen.reward_squares[pair] / (seen.visits[pair] - 1)
            pairs += 1
    return total / pairs


@fast_kernel
def lay_out(
    seen: Evidence,
    n_edges: int,
    n_seen: int,
    c: float,
    prior_mean: float,
    prior_variance: float,
    fixed_noise: float,
    low: float,
    high: float,
    clip: bool,
    by_pair: Floats,
) -> tuple[Ints, Ints, Floats, Floats, Ints]:
    """Fill `by_pair` [4, L, A, N] with visits, prior share, reward mean and reward variance.

    Returns the sparse entries. A negative `fixed_noise` means that the noise is learned.
    """
    _, layers, n_actions, n = by_pair.shape
    start = np.zeros(layers * n_actions * n + 1, np.uint32)
    successor, edge_of = np.empty(n_edges - 1, np.uint32), np.empty(n_edges - 1, np.uint32)
    probability, count = np.empty(n_edges - 1), np.empty(n_edges - 1)
    visits, share, mean, variance = by_pair.reshape(4, -1)
    pooled = _pooled_noise(seen, prior_variance)
    row = entry = 0
    for offset in range(layers * n_actions):
        for s in range(n):
            pair = s * layers * n_actions + offset
            tries = seen.visits[pair] if s < n_seen else 0.0
            visits[row], share[row], mean[row], variance[row] = tries, 1, prior_mean, prior_variance
            if tries > 0:
                noise = fixed_noise
                if noise < 0:
                    average = seen.reward_average[pair]
                    outside = max(low - average, average - high, 0.0)
                    squares = seen.reward_squares[pair] + tries * outside * outside
                    noise = (2 * pooled + squares) / (1 + tries + (outside > 0))
                doubt = noise / (noise + tries * prior_variance)
                mean[row] = doubt * prior_mean + (1 - doubt) * seen.reward_average[pair]
                variance[row] = doubt * prior_variance
                if clip and not low <= mean[row] <= high:
                    reach, nearest = 3 * np.sqrt(variance[row]), min(max(mean[row], low), high)
                    mean[row] = min(max(nearest, mean[row] - reach), mean[row] + reach)
                scale = 1 / (tries + c)
                share[row] = c * scale
                edge = seen.newest_edge[pair]
                while edge:
                    outcome = seen.outcome[edge]
                    successor[entry], edge_of[entry] = n if outcome == END else outcome, edge
                    count[entry] = seen.outcome_count[edge]
                    probability[entry] = count[entry] * scale
                    edge, entry = seen.older_edge[edge], entry + 1
            row += 1
            start[row] = entry
    return start, successor, probability, count, edge_of
