"""A snapshot of the posterior over the MDP, laid out for the planners."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..checks import finite, number
from ..errors import require, require_memory
from ..numerics.arrays import Floats, Ints
from ..numerics.draws import new_stream
from .evidence import Census
from .pool_sampling import with_pools
from .pools import squared_probabilities
from .rows import Rows, expect, two_moments
from .sampling import sample_normals, sample_rows
from .scale import RewardScale

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_BY_LAYER = "visits", "reward_mean", "reward_variance", "concentration", "mass", "novelty", "focus"


class Model(NamedTuple):
    """The snapshot of a belief that an agent's `bonus` or `plan` is given.

    Arrays by pair are [layers, actions, states]. There is one layer, unless each step of an episode
    has its own. The states are those seen, in the order they appeared, and then stand-ins for all
    the rest.
    """

    rows: Rows
    """The posterior mean transitions."""
    counts: Floats
    """For each entry of `rows`, how often it was seen."""
    edge: Ints
    """For each entry, a number that stays the same while the belief lives."""
    payoff: Floats
    """For each entry, its reward less the average of all. Two more are for the base, when it goes
    on and when it ends. It is empty if rewards are independent of outcomes."""
    visits: Floats
    """How often each action has been taken in each state."""
    reward_mean: Floats
    """The posterior mean of each pair's mean reward, plus the agent's `hope`. It is -inf where a
    mask rules the action out."""
    reward_variance: Floats
    """The posterior variance of each pair's mean reward."""
    concentration: Floats
    """The total weight of each pair's Dirichlet law, which is about its visits plus its `mass`."""
    mass: Floats
    """The prior mass c of each state, [layers, 1, states]."""
    prior_mass: float
    """A fixed prior's c, or else the mass that explains the forks seen."""
    n_seen: int
    """How many states have been seen. The stand-ins come after them."""
    uniform: float
    """The prior probability of any one seen state. Termination's is the last of `rows.base`."""
    base_squares: float
    """The sum of the squared prior probabilities of all outcomes, unseen states one by one."""
    census: Census
    novelty: Floats
    """How readily each state's pairs show something new, in the shape of `mass`."""
    focus: Floats
    """How much more readily than usual."""
    scale: RewardScale
    origin: float
    """A planner may take this from every reward. It is 0 unless the task seems never to end."""
    starts: dict[int, int]
    """How many episodes have begun in each state."""
    hope: Floats | float = 0.0
    """The part of `reward_mean` that the agent has added for outcomes not seen yet."""

    @property
    def start(self) -> Floats:
        """The share of the agent's episodes that began in each state; uniform before the first."""
        times = np.full(self._n_states(), 0.0 if self.starts else 1.0)
        times[list(self.starts)] = list(self.starts.values())
        return np.asarray(times / times.sum())

    def expect(self, values: ArrayLike) -> Floats:
        """For each pair, the posterior mean of the next state's value. Termination is worth 0.

        Args:
            values: one number for each state.
        """
        mean, x = np.empty(self.visits.shape), self._with_end(values)
        for i, layer in enumerate(mean):
            expect(self.rows, i * layer.size, x, layer.ravel())
        return mean

    def variance(self, values: ArrayLike) -> Floats:
        """For each pair, the posterior variance of the mean that `expect` estimates.

        It is the variance of the next value under the mean row, over `concentration` + 1.
        """
        (mean, second), x = np.empty((2, *self.visits.shape)), self._with_end(values)
        for i, (one, two) in enumerate(zip(mean, second, strict=True)):
            two_moments(self.rows, i * one.size, x - x[:-1].mean(), one.ravel(), two.ravel())
        return np.asarray(np.maximum(second - mean**2, 0) / (self.concentration + 1))

    def transitions(self) -> "csr_array":
        """The posterior mean probabilities, as a SciPy sparse array [pairs, states].

        Its rows are in the order of `visits.ravel()`. What a row lacks of 1 is the probability of
        termination. The prior gives every state a share of every row, so only a drawn model's rows
        are short. `expect` costs just the transitions seen.
        """
        from scipy.sparse import csr_array  # training does not need it

        from .written import written_out

        rows, n = self.rows, self._n_states()
        entries = int(np.count_nonzero(rows.share)) * int(np.count_nonzero(rows.base[:n]))
        require_memory(36.0 * entries, f"transitions() of {n:,} states, unlike expect(),")
        seen = written_out(rows, rows.probability)[:, :n]
        return seen + csr_array(rows.share[:, None]) @ csr_array(rows.base[None, :n])

    def transition_variance(self) -> Floats:
        """For each pair, the sum of the posterior variances of its transition probabilities.

        With P the posterior mean row, that is (1 - sum of P^2) / (concentration + 1).
        """
        squares = squared_probabilities(self.rows, self.base_squares).reshape(self.visits.shape)
        return np.asarray(np.maximum(1 - squares, 0) / (self.concentration + 1))

    def sample(self, rng: np.random.Generator, tolerance: float = 0.02) -> "Model":
        """One MDP drawn from the posterior, as a model that has no uncertainty left.

        Args:
            rng: the agent's `rng`.
            tolerance: a row's mass for the outcomes that it has not shown is split among them until
                less than this is left. The means are exact, and the variances within its square.
        """
        self._n_states()
        require(isinstance(rng, np.random.Generator), "sample takes a generator, such as self.rng")
        number("tolerance", tolerance, 1e-12, 1)
        if self.prior_mass == math.inf:
            return self
        self._require_counts()
        rows, total, tolerance = self.rows, self.concentration, float(tolerance)
        stream, mean, variance = new_stream(rng), self.reward_mean, self.reward_variance
        worth = (total / (self.visits + self.mass)).ravel()
        weights = self.counts, worth, rows.share * total.ravel()
        drawn = sample_rows(rows, *weights, self.n_seen, self.uniform, tolerance, stream)
        if rows.borrow.size:
            drawn, moved, spread = with_pools(drawn, rows, self.payoff, total, tolerance, stream)
            mean, variance = mean + moved, np.maximum(variance - spread, 0)
        return self._replace(
            rows=drawn,
            payoff=np.empty(0),
            reward_mean=sample_normals(mean, variance, stream),
            reward_variance=np.zeros(total.shape),
            prior_mass=math.inf,
            concentration=total + math.inf,
        )

    def first_layers(self, count: int | None) -> "Model":
        """Without the layers of the stages after `count`."""
        if count is None or count >= len(self.visits):
            return self
        rows, n_rows = self.rows, self.visits[:count].size
        entries = slice(rows.start[n_rows])
        sparse = rows.start[: n_rows + 1], rows.successor[entries], rows.probability[entries]
        return self._replace(
            rows=Rows(*sparse, rows.share[:n_rows], rows.base, rows.borrow[:count]),
            counts=self.counts[entries],
            edge=self.edge[entries],
            payoff=np.append(self.payoff[:-2][entries], self.payoff[-2:]),
            **{name: getattr(self, name)[:count] for name in _BY_LAYER},
        )

    def without_counts(self) -> "Model":
        return self._replace(counts=np.empty(0), edge=np.empty(0, np.uint32))

    def as_seen(self) -> "Model":
        """With the observed frequencies for rows. An untried pair's row is empty."""
        self._require_counts()
        rows, share = self.rows, np.zeros(self.rows.share.size)
        owner = np.arange(share.size).repeat(np.diff(rows.start))
        frequency = self.counts / np.bincount(owner, self.counts, share.size)[owner]
        return self._replace(rows=Rows(rows.start, rows.successor, frequency, share, rows.base))

    def _require_counts(self) -> None:
        has_them = self.counts.size == self.rows.successor.size
        require(has_them, "this model has no counts; set reads_counts = True on the agent's class")

    def _n_states(self) -> int:
        n: int = self.visits.shape[2]
        require(
            self.rows.base.size == n + 1,
            "a pointwise bonus may be given only a few states, so it cannot use their successors "
            "or the start; leave pointwise False",
        )
        return n

    def _with_end(self, values: ArrayLike) -> Floats:
        array, n = finite("values", values), self._n_states()
        require(
            array.shape == (n,), f"values must have the shape [states], ({n},); got {array.shape}"
        )
        return np.append(array, 0.0)
