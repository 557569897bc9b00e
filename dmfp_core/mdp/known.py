"""A known MDP and the choice of an exact solver for each objective.

The solvers that need SciPy are imported on first use, since most runs need none of them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..checks import sum_to_one, unmasked
from ..errors import require
from ..numerics.arrays import Bools, Floats, Ints
from ..planning.objective import Objective
from .forward import follow
from .induction import backward_values
from .packing import BLOCK, Outcomes, Shape, blocks_of, pack, sorted_blocks

_TOTAL = Objective(None, 1.0)


@dataclass(frozen=True, eq=False)
class Mdp:
    """A known MDP with S states and A actions, and its exact solvers.

    `from_arrays(...).mdp` is one, and each built-in task has one as `env.unwrapped.mdp`. The
    solvers take their own `horizon` and discount `gamma`. With no horizon and a discount of 1, they
    give the expected total reward, and the first maximum in each row of `optimal_q` is an optimal
    action, even where waiting for free ties with it. A loop that can go on for ever then counts so:

    - If its rewards are all 0, staying in it is worth 0, so an absorbing state need not terminate.
    - If it costs something, a state that cannot avoid it is worth -inf, and such a start is
      refused.
    - If it gains something, the value is unbounded, and the MDP is refused.
    - If its rewards cancel, the MDP is refused unless leaving is worth at least 0 all round it.

    `optimal_value` and `evaluate` consider only the states that the start can reach. Episodes that
    last over 1e12 steps on average are refused as too long for floating point.

    Its arrays have an entry for each outcome, sorted by `pair = (layer * S + state) * A + action`.
    Outcome i has `probability[i]` and leads to `successor[i]`. It pays `reward[i]` plus normal
    noise of deviation `noise[i]`, and ends the episode if `terminates[i]`. There is one layer, or
    one for each stage when the dynamics depend on the stage.

    If some actions exist only in some states, `allowed` [S, A] says which. The one outcome of a
    missing pair merely holds its place: no solver uses it.
    """

    n_actions: int
    """The number of actions, A."""
    start: Floats
    """The probability that an episode starts in each state, [S]."""
    first_outcome: Ints
    """Pair p owns the outcomes from entry p up to entry p + 1 of this array."""
    probability: Floats
    successor: Ints
    reward: Floats
    terminates: Bools
    noise: Floats
    layers: int = 1
    allowed: Bools | None = None

    @classmethod
    def from_outcomes(
        cls,
        n_actions: int,
        start: Any,
        pair: Any,
        probability: Any,
        successor: Any,
        reward: Any,
        terminates: Any = False,
        noise: Any = 0.0,
        layers: int = 1,
    ) -> "Mdp":
        """Check and sort outcomes given in any order; a scalar applies to all of them."""
        shape = layers, np.size(start), n_actions
        given = Outcomes(pair, probability, successor, reward, terminates, noise)
        return cls.from_blocks(shape, start, *sorted_blocks(shape, given))

    @classmethod
    def from_blocks(
        cls,
        shape: Shape,
        start: Any,
        blocks: Iterable[Outcomes],
        most: int,
        allowed: Bools | None = None,
    ) -> "Mdp":
        """Each block has the next pairs, whole and in order. At most `most` outcomes can happen."""
        start = np.asarray(start, float)
        require(
            start.ndim == 1 and sum_to_one(start),
            "start must be a probability distribution over the states",
        )
        start = start.clip(0)
        return cls(shape[2], start / start.sum(), *pack(shape, blocks, most), shape[0], allowed)

    @property
    def n_states(self) -> int:
        """The number of states, S."""
        return self.start.size

    @property
    def pair(self) -> Ints:
        """The pair of each outcome."""
        return _owners(self.first_outcome)

    @cached_property
    def mean_reward(self) -> Floats:
        """The expected reward of each state and action, [layers, S, A]."""
        return self._expected(self.reward)

    @cached_property
    def rows(self) -> tuple[Ints, Ints, Floats, Floats]:
        """What the kernels read: `first_outcome`, the outcome, `probability` and `mean_reward`.

        The outcome is the successor, or S if the episode ends.
        """
        ends = self.terminates
        outcome = np.where(ends, self.n_states, self.successor) if ends.any() else self.successor
        return self.first_outcome, outcome.view(np.uint32), self.probability, self.mean_reward

    @property
    def table(self) -> Iterator[Any]:
        """The arrays in pieces. Saved runs hold their digest, which fixes the order and types."""
        outcomes = self.probability, self.successor, self.reward, self.terminates, self.noise
        for array in self.first_outcome, *outcomes, self.mean_reward.ravel():
            kind = np.int64 if array.dtype.kind in "iu" else array.dtype
            yield from (array[i : i + BLOCK].astype(kind) for i in range(0, array.size, BLOCK))

    def optimal_value(
        self, horizon: int | None = None, gamma: float = 1.0, allowed: Bools | None = None
    ) -> float:
        """V* of the start distribution, over the actions `allowed` [S, A] (default: all)."""
        if self._objective(horizon, gamma) == _TOTAL:  # states out of reach may be unbounded
            pairs = self.usable(allowed)
            pairs = pairs & self._reached(pairs)
            values = np.where(self.start > 0, self._optimal_totals(pairs).max(axis=1), 0)
        else:
            values = self.optimal_values(horizon, gamma, allowed)
        return float(self.start @ values)

    def optimal_values(
        self, horizon: int | None = None, gamma: float = 1.0, allowed: Bools | None = None
    ) -> Floats:
        """V* of each state at the first stage, [S], over the actions `allowed` [S, A]."""
        gamma = self._objective(horizon, gamma).gamma
        if horizon is None:
            return np.asarray(self.optimal_q(None, gamma, allowed).max(axis=1))
        return backward_values(*self.rows, self.usable(allowed), horizon, gamma, horizon)[-1, :-1]

    def values_by_stage(self, horizon: int, gamma: float, allowed: Bools, every: int) -> Floats:
        """V* at every so many steps to go, as `backward_values` gives it."""
        gamma = self._objective(horizon, gamma).gamma
        return backward_values(*self.rows, self.usable(allowed), horizon, gamma, every)

    def optimal_q(
        self, horizon: int | None = None, gamma: float = 1.0, allowed: Bools | None = None
    ) -> Floats:
        """Q* as [H, S, A] by backward induction, or as [S, A] by policy iteration.

        It is -inf for an action that is missing or not `allowed`.
        """
        if self._objective(horizon, gamma) == _TOTAL:
            return self._optimal_totals(self.usable(allowed))
        from .action_values import endless_q, q_by_stage

        if horizon is None:
            return endless_q(self._moves(), self.mean_reward[0], self.usable(allowed), gamma)
        return q_by_stage(self._moves, self.mean_reward, self.usable(allowed), horizon, gamma)

    def evaluate(self, policy: Any, horizon: int | None = None, gamma: float = 1.0) -> float:
        """The value of a policy from the start distribution.

        `policy` is integer actions, [S] or [H, S], or probabilities, [S, A] or [H, S, A].
        """
        weights = np.asarray(unmasked("policy", policy))
        if weights.dtype.kind in "iu":
            require(((weights >= 0) & (weights < self.n_actions)).all(), "policy: no such action")
            weights = np.eye(self.n_actions)[weights]
        shape = (self.n_states, self.n_actions)
        require(weights.shape in (shape, (horizon, *shape)), "policy does not fit this MDP")
        require(sum_to_one(weights), "policy must hold probabilities that sum to 1")
        weights = weights.clip(0)
        table = np.ascontiguousarray(weights.reshape(-1, *shape)[::-1].swapaxes(1, 2), float)
        objective, existing = self._objective(horizon, gamma), self.usable(None)
        taken = table.any(axis=0).T
        if (missing := taken & ~existing).any():
            missing &= self._reached(taken & existing)
            state, action = divmod(int(missing.argmax()), self.n_actions)
            require(not missing.any(), f"policy: action {action} does not exist in state {state}")
        return self.value_of(table, np.arange(self.n_states), existing, objective, self.start)

    def value_of(
        self, table: Any, column: Ints, allowed: Bools, objective: Objective, start: Floats
    ) -> float:
        """The value of a planner's policy table, in which state s has `column[s]`.

        Only `allowed` actions are taken; a state with column -1 picks among them uniformly.
        """
        if self.allowed is not None:
            allowed = self.usable(allowed)
        horizon, gamma = objective
        if horizon is not None:
            return follow(*self.rows, start, table, column, allowed, horizon, gamma)
        from .action_values import endless_values
        from .undiscounted import policy_totals

        weights = allowed.astype(float)
        weights[column >= 0] *= table[-1].T[column[column >= 0]]
        weights = np.where(weights.any(axis=1, keepdims=True), weights, allowed)
        weights /= weights.sum(axis=1, keepdims=True)
        if gamma == 1:
            return float(start @ policy_totals(self._moves(), self._net_reward(), weights, start))
        return float(start @ endless_values(self._moves(), self.mean_reward[0], weights, gamma))

    def usable(self, allowed: Bools | None) -> Bools:
        """A state with no allowed action is never acted in, and must still have a finite value."""
        shape = self.n_states, self.n_actions
        existing = np.ones(shape, bool) if self.allowed is None else self.allowed
        if allowed is None:
            return existing
        both = existing & np.asarray(unmasked("allowed", allowed), bool)
        return np.where(both.any(axis=-1, keepdims=True), both, existing)

    def _objective(self, horizon: int | None, gamma: float) -> Objective:
        require(0 <= gamma <= 1, f"gamma must lie in [0, 1], got {gamma}")
        require(horizon is None or horizon > 0, f"horizon must be positive, got {horizon}")
        require(self.layers in (1, horizon), f"this MDP has {self.layers} stages; use that horizon")
        return Objective(horizon, float(gamma))

    def _optimal_totals(self, pairs: Bools) -> Floats:
        from .undiscounted import optimal_totals

        return optimal_totals(self._moves(), self._net_reward(), pairs.ravel(), self.start)

    def _net_reward(self) -> Floats:
        """The mean reward by pair, exactly 0 for a fair bet."""
        from .undiscounted import without_rounding

        return without_rounding(self.mean_reward, self._expected(abs(self.reward))).ravel()

    def _reached(self, pairs: Bools) -> Bools:
        """[S, 1]: the states to which these pairs [S, A] can lead from the start."""
        from .graph import Graph

        return Graph(self._moves()).reached(pairs.ravel(), self.start > 0)[:, None]

    def _moves(self, layer: int = 0) -> Any:
        """A layer's probabilities as a sparse matrix [S * A, S + 1], on the table's own memory."""
        from scipy.sparse import csr_array

        (first, outcome, probability, _), width = self.rows, self.n_states * self.n_actions
        first = first[layer * width : (layer + 1) * width + 1].view(np.int32)
        span = slice(first[0], first[-1])
        entries = probability[span], outcome[span].view(np.int32), first - first[0]
        return csr_array(entries, (width, self.n_states + 1))

    def _expected(self, values: Floats) -> Floats:
        """[layers, S, A]: the means of values that are given for each outcome."""
        first, means = self.first_outcome, np.empty((self.layers, self.n_states, self.n_actions))
        for begin, end in blocks_of(first):
            span, pair = slice(first[begin], first[end]), _owners(first[begin : end + 1])
            means.flat[begin:end] = np.bincount(pair, self.probability[span] * values[span])
        return means


def _owners(first: Ints) -> Ints:
    return np.arange(first.size - 1).repeat(np.diff(first))
