"""A known MDP and its exact solvers. Environments step by it; agents never see it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .arrays import Bools, Floats, Ints
from .checks import NEGLIGIBLE, rounding_slack, sum_to_one
from .errors import require
from .planning.forward import follow
from .planning.greedy import solve_values
from .planning.rows import Objective, expect
from .rows import Rows

if TYPE_CHECKING:
    from .graph import Graph

_TOTAL = Objective(None, 1.0)


class Table(NamedTuple):
    """The arrays of an `Mdp`, for compiled code."""

    first_outcome: Ints
    probability: Floats
    successor: Ints
    reward: Floats
    terminates: Bools
    noise: Floats
    mean_reward: Floats


@dataclass(frozen=True, eq=False)
class Mdp:
    """A known MDP with S states and A actions, and its exact solvers.

    `from_arrays(...).mdp` is one, and each built-in task has one as `env.unwrapped.mdp`. The
    solvers take their own `horizon` and discount `gamma`. With no horizon and a discount of 1, they
    give the expected total reward.

    The table is stored as arrays with an entry for each outcome, sorted by `pair`, which is `(layer
    * S + state) * A + action`. Outcome i has `probability[i]` and leads to `successor[i]`. It pays
    `reward[i]` plus normal noise of deviation `noise[i]`, and ends the episode if `terminates[i]`.
    There is one layer, or one for each stage when the dynamics depend on the stage.

    If some actions exist only in some states, `allowed` [S, A] says which. The one outcome of a
    missing pair merely holds its place: no solver uses it.
    """

    n_actions: int
    """The number of actions, A."""
    start: Floats
    """The probability that an episode starts in each state, [S]."""
    pair: Ints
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
        start = np.asarray(start, float)
        given = (pair, probability, successor, reward, terminates, noise)
        types = (int, float, int, float, bool, float)
        columns = [x.ravel() for x in np.broadcast_arrays(*map(np.asarray, given, types))]
        pair, probability, successor, reward, _, noise = columns
        require(
            (probability >= -NEGLIGIBLE).all(),
            "transition probabilities must not be negative or NaN",
        )
        probability = probability.clip(0)
        require(np.isfinite(reward).all(), "rewards must be finite, without NaN")
        require(((noise >= 0) & (noise < np.inf)).all(), "reward noise must be finite and >= 0")
        require(((successor >= 0) & (successor < start.size)).all(), "a successor is not a state")
        require(
            start.ndim == 1 and sum_to_one(start),
            "start must be a probability distribution over the states",
        )
        start = start.clip(0)
        totals: Any = np.bincount(pair, probability, layers * start.size * n_actions)
        excess = abs(totals - 1) - rounding_slack(pair, probability, totals)
        worst = int(np.argmax(excess))
        require(
            excess[worst] <= 0,
            f"the transition probabilities of state {worst // n_actions % start.size}, "
            f"action {worst % n_actions} sum to {totals[worst]:.6g}, not 1",
        )
        columns[1] = probability / totals[pair]
        kept = np.flatnonzero(probability)
        kept = kept[np.argsort(pair[kept], kind="stable")]
        p, w, t, r, d, z = (column[kept] for column in columns)
        return cls(n_actions, start / start.sum(), p, w, t, r, d, z, layers)

    @property
    def n_states(self) -> int:
        """The number of states, S."""
        return self.start.size

    @cached_property
    def first_outcome(self) -> Ints:
        """Pair p owns the outcomes from entry p up to entry p + 1 of this array."""
        return np.searchsorted(self.pair, np.arange(self.pair[-1] + 2))

    @cached_property
    def mean_reward(self) -> Floats:
        """The expected reward of each state and action, [layers, S, A]."""
        totals: Any = np.bincount(self.pair, self.probability * self.reward)
        return np.reshape(totals, (self.layers, self.n_states, self.n_actions))

    @cached_property
    def table(self) -> Table:
        return Table._make(getattr(self, name) for name in Table._fields)

    def outcomes(self, pair: int) -> list[tuple[int, float, bool, float]]:
        """Each outcome of a pair as (successor, reward, terminates, noise)."""
        span = slice(self.first_outcome[pair], self.first_outcome[pair + 1])
        columns = (self.successor, self.reward, self.terminates, self.noise)
        return list(zip(*(column[span].tolist() for column in columns), strict=True))

    def optimal_value(
        self, horizon: int | None = None, gamma: float = 1.0, allowed: Bools | None = None
    ) -> float:
        """V* of the start distribution, over the actions `allowed` [S, A] (default: all)."""
        if self._objective(horizon, gamma) == _TOTAL:  # states out of reach may be unbounded
            pairs = self._usable(allowed)
            pairs = pairs & self._graph.reached(pairs.ravel(), self.start > 0)[:, None]
            values = np.where(self.start > 0, self._optimal_totals(pairs).max(axis=1), 0)
        else:
            values = self.optimal_values(horizon, gamma, allowed)
        return float(self.start @ values)

    def optimal_values(
        self, horizon: int | None = None, gamma: float = 1.0, allowed: Bools | None = None
    ) -> Floats:
        """V* of each state at the first stage, [S], over the actions `allowed` [S, A]."""
        objective = self._objective(horizon, gamma)
        if horizon is None:
            return np.asarray(self.optimal_q(None, gamma, allowed).max(axis=1))
        return solve_values(self._rows, self._rewards(allowed), objective)

    def values_by_stage(self, objective: Objective, allowed: Bools, last: Floats) -> Floats:
        """V* [H + 1, S + 1] by steps to go, from the values `last` after the final step."""
        self._objective(*objective)
        values = np.zeros((objective.sweeps + 1, self.n_states + 1))
        values[0] = last
        solve_values(self._rows, self._rewards(allowed), objective, values)
        return values

    def optimal_q(
        self, horizon: int | None = None, gamma: float = 1.0, allowed: Bools | None = None
    ) -> Floats:
        """Q* as [H, S, A] by backward induction, or as [S, A] by policy iteration.

        It is -inf for an action that is missing or not `allowed`.
        """
        if self._objective(horizon, gamma) == _TOTAL:
            return self._optimal_totals(self._usable(allowed))
        reward = self._rewards(allowed)

        def backup(value: Floats, layer: int) -> Floats:
            future = np.empty(reward[0].size)
            expect(self._rows, layer * future.size, np.append(value, 0), future)
            return np.transpose(reward[layer] + gamma * future.reshape(reward[0].shape))

        value = np.zeros(self.n_states)
        if horizon is not None:
            q = np.empty((horizon, self.n_states, self.n_actions))
            for stage in reversed(range(horizon)):
                q[stage] = backup(value, stage % self.layers)
                value = q[stage].max(axis=1)
            return q
        states, actions = np.arange(self.n_states), reward[0].argmax(axis=0)
        while True:
            q = backup(self._discounted_values(np.eye(self.n_actions)[actions], gamma), 0)
            value = q.max(axis=1)
            better = value > q[states, actions] + 1e-13 * abs(value).max()
            if not better.any():
                return q
            actions = np.where(better, q.argmax(axis=1), actions)

    def evaluate(self, policy: Any, horizon: int | None = None, gamma: float = 1.0) -> float:
        """The value of a policy from the start distribution.

        `policy` is integer actions, [S] or [H, S], or probabilities, [S, A] or [H, S, A].
        """
        weights = np.asarray(policy)
        if weights.dtype.kind in "iu":
            require(((weights >= 0) & (weights < self.n_actions)).all(), "policy: no such action")
            weights = np.eye(self.n_actions)[weights]
        shape = (self.n_states, self.n_actions)
        require(weights.shape in (shape, (horizon, *shape)), "policy does not fit this MDP")
        require(sum_to_one(weights), "policy must hold probabilities that sum to 1")
        weights = weights.clip(0)
        table = np.ascontiguousarray(weights.reshape(-1, *shape)[::-1].swapaxes(1, 2), float)
        objective, existing = self._objective(horizon, gamma), self._usable(None)
        taken = table.any(axis=0).T
        if (missing := taken & ~existing).any():
            missing &= self._graph.reached((taken & existing).ravel(), self.start > 0)[:, None]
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
            allowed = self._usable(allowed)
        if objective.horizon is None:
            weights = allowed.astype(float)
            weights[column >= 0] *= table[-1].T[column[column >= 0]]
            weights = np.where(weights.any(axis=1, keepdims=True), weights, allowed)
            weights /= weights.sum(axis=1, keepdims=True)
            if objective == _TOTAL:
                from .undiscounted import policy_totals

                return float(start @ policy_totals(self._graph, self._net_reward, weights, start))
            return float(start @ self._discounted_values(weights, objective.gamma))
        sparse = (*self._by_pair, self.mean_reward, start)
        return follow(*sparse, table, column, allowed, objective.horizon, objective.gamma)

    def _objective(self, horizon: int | None, gamma: float) -> Objective:
        require(0 <= gamma <= 1, f"gamma must lie in [0, 1], got {gamma}")
        require(horizon is None or horizon > 0, f"horizon must be positive, got {horizon}")
        require(self.layers in (1, horizon), f"this MDP has {self.layers} stages; use that horizon")
        return Objective(horizon, float(gamma))

    def _usable(self, allowed: Bools | None) -> Bools:
        """A state with no allowed action is never acted in, and must still have a finite value."""
        shape = self.n_states, self.n_actions
        existing = np.ones(shape, bool) if self.allowed is None else self.allowed
        if allowed is None:
            return existing
        both = existing & np.asarray(allowed, bool)
        return np.where(both.any(axis=-1, keepdims=True), both, existing)

    def _rewards(self, allowed: Bools | None) -> Floats:
        reward = self.mean_reward
        if allowed is not None or self.allowed is not None:
            reward = np.where(self._usable(allowed), reward, -np.inf)
        return np.ascontiguousarray(reward.swapaxes(1, 2))

    def _optimal_totals(self, pairs: Bools) -> Floats:
        from .undiscounted import optimal_totals

        return optimal_totals(self._graph, self._net_reward, pairs.ravel(), self.start)

    @property
    def _net_reward(self) -> Floats:
        """The mean reward by pair, exactly 0 for a fair bet."""
        from .undiscounted import without_rounding

        size: Any = np.bincount(self.pair, self.probability * abs(self.reward))
        return without_rounding(self.mean_reward.ravel(), size)

    @property
    def _graph(self) -> "Graph":
        from .graph import Graph

        pair = self.pair % (self.n_states * self.n_actions)
        outcome = np.where(self.terminates, self.n_states, self.successor)
        return Graph(self.n_states, self.n_actions, pair, outcome, self.probability)

    def _discounted_values(self, policy: Floats, gamma: float) -> Floats:
        from scipy.sparse import csc_array, eye_array
        from scipy.sparse.linalg import spsolve

        flow = policy.ravel()[self.pair] * self.probability * ~self.terminates
        n, state = self.n_states, self.pair // self.n_actions
        system = eye_array(n, format="csc") - gamma * csc_array(
            (flow, (state, self.successor)), (n, n)
        )
        return np.atleast_1d(spsolve(system, (policy * self.mean_reward[0]).sum(axis=1)))

    @cached_property
    def _by_pair(self) -> tuple[Ints, Ints, Floats]:
        outcome = np.where(self.terminates, self.n_states, self.successor)
        return self.first_outcome.astype(np.uint32), outcome.astype(np.uint32), self.probability

    @cached_property
    def _rows(self) -> Rows:
        layer, state, action = np.unravel_index(self.pair, self.mean_reward.shape)
        row = (layer * self.n_actions + action) * self.n_states + state
        order = np.argsort(row, kind="stable")
        start = np.searchsorted(row[order], np.arange(row.max() + 2)).astype(np.uint32)
        no_prior = np.zeros(len(start) - 1), np.zeros(self.n_states + 1)
        return Rows(start, self._by_pair[1][order], self.probability[order], *no_prior)
