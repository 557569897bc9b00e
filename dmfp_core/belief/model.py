"""A snapshot of the posterior over the MDP, laid out for the planners."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..numerics.jit import fast_kernel
from ..rows import Rows
from .evidence import Evidence
from .rewards import RewardPrior, reward_belief
from .transitions import mean_rows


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

    def first_layers(self, count: int | None) -> "Model":
        """Without the layers of the stages after `count`."""
        if count is None or count >= len(self.visits):
            return self
        rows, n_rows = self.rows, self.visits[:count].size
        entries = slice(rows.start[n_rows])
        sparse = rows.start[: n_rows + 1], rows.successor[entries], rows.probability[entries]
        return self._replace(
            rows=Rows(*sparse, rows.share[:n_rows], rows.base),
            counts=self.counts[entries],
            edge=self.edge[entries],
            visits=self.visits[:count],
            reward_mean=self.reward_mean[:count],
            reward_variance=self.reward_variance[:count],
        )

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
def lay_out(
    seen: Evidence, states: Ints, n_seen: int, c: float, prior: RewardPrior, by_pair: Floats
) -> tuple[Ints, Ints, Floats, Floats, Ints]:
    """Fill `by_pair` [4, L, A, states] with visits, prior share, reward mean and reward variance.

    Returns the `mean_rows`. A state from `n_seen` on is a stand-in, and termination comes after
    all states.
    """
    _, layers, n_actions, n = by_pair.shape
    width, pairs = layers * n_actions, np.full(layers * n_actions * n, -1)
    visits, share, mean, variance = by_pair.reshape(4, -1)
    row = 0
    for offset in range(width):
        for state in states:
            pair = state * width + offset
            tries = seen.visits[pair] if state < n_seen else 0.0
            visits[row], share[row], mean[row], variance[row] = tries, 1, prior.mean, prior.variance
            if tries > 0:
                pairs[row], share[row] = pair, c / (tries + c)
                average, squares = seen.reward_average[pair], seen.reward_squares[pair]
                mean[row], variance[row] = reward_belief(prior, tries, average, squares)
            row += 1
    return mean_rows(seen, pairs, c, max(n_seen, n))
