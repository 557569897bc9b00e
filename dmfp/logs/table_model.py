"""The model of a log whose states recur, which is a belief about a table."""

import math
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dmfp_core.belief import Belief
from dmfp_core.belief.ranges import Range
from dmfp_core.numerics.arrays import Bools, Floats, Ints
from dmfp_core.posterior.chain import Chain
from dmfp_core.posterior.choosing import choose, one_hot, probability_best
from dmfp_core.posterior.policy_value import Start, Valued, cross_fitted, policy_value
from dmfp_core.posterior.problem import ALMOST_ONE

from .beliefs import SortedRows
from .log import Log
from .model import Chosen, Conduct, FittedModel, Judged
from .policies import Names, Policy, policy_table, start_law
from .sheet import require_pairs
from .support import Support

_FEW_ROWS, _OVERUSE = 10, 2.0
"""A pair with fewer rows is weak, unless the log's own habits use it nearly as much."""


class TableModel(FittedModel):
    def __init__(self, log: Log, gamma: float, declared: Range | None) -> None:
        super().__init__(log, gamma, declared)
        require_pairs(len(log.states), len(log.actions))
        self._names = Names(log.states, log.state_columns, log.actions, log.action_columns)
        self._allowed: Bools = np.zeros((len(log.states), len(log.actions) + 1), bool)
        self._allowed[:, :-1] = True if log.allowed is None else log.allowed
        self._rows = SortedRows(log, declared)
        self._belief = self._rows.belief().neutral(gamma)
        self._pooled, self._gamma = self._belief.pooled(), min(gamma, ALMOST_ONE)

    @property
    def states(self) -> list[Hashable]:
        return self.log.states

    @property
    def belief(self) -> Belief:
        return self._belief

    @property
    def logged_policy(self) -> dict[Hashable, dict[Hashable, float]]:
        return {
            state: {self.actions[a]: float(row[a]) for a in np.flatnonzero(row)}
            for state, row in zip(self.states, self._frequencies, strict=True)
        }

    def unexplained(self, rows: Ints, values: Floats, by_action: bool) -> Floats:
        kinds = (
            self.log.state[rows] * np.int64(len(self.actions)) + self.log.action[rows] * by_action
        )
        return np.asarray(values - pd.DataFrame(values).groupby(kinds).transform("mean"))

    def worth(self, states: Ints) -> Floats:
        return np.asarray(Chain(self._pooled, self._gamma, self._frequencies).values()[states])

    def _judged(self, policy: Policy, start: Any) -> Judged:
        origin = self._start(start)
        found = logged = self._logged(origin)
        left_out: Bools = np.zeros(len(self.states), bool)
        if not (isinstance(policy, str) and policy == "logged"):
            table = policy_table(self.log, policy)
            left_out = table.sum(axis=1) == 0
            table[left_out] = self._frequencies[left_out]
            found = policy_value(self._pooled, self._gamma, table, origin)
        return self._supported(found, logged, left_out)

    def _supported(self, found: Valued, logged: Valued, left_out: Bools | bool = False) -> Judged:
        rows, use = self._pooled.visits, found.occupancy
        weak = (rows == 0) | (rows < _FEW_ROWS) & (use > _OVERUSE * logged.occupancy)
        unnamed = use.sum(axis=1) * left_out
        return Judged(
            found.value, Support(self._names, rows, use, use * weak, use * (rows == 0), unnamed)
        )

    def _chosen(self, caution: float, near: float, start: Any, seed: int) -> Chosen:
        origin = self._start(start)
        actions, values = choose(self._pooled, self._gamma, self._allowed, caution, near)
        logged, acted = self._logged(origin), self._pooled.visits.any(axis=1)
        found = usual = self._supported(logged, logged)
        others: list[Ints] = []
        if (self._frequencies[acted, actions[acted]] != 1).any():
            valued, others = self._chosen_value(actions, (caution, near), origin, seed)
            found = self._supported(valued, logged)
        policy = {state: self.actions[a] for state, a in zip(self.states, actions, strict=True)}
        table = self._table(actions, values)
        return Chosen(policy, found, usual, table, np.array([actions, *others]))

    def _conduct(self, policy: Policy, support: Support) -> Conduct:
        return Conduct(support.use, support.use.sum(axis=1, keepdims=True) * self._frequencies)

    @cached_property
    def _frequencies(self) -> Floats:
        """Even over the allowed actions of a state that was never acted in."""
        shape = self._allowed.shape
        pairs = np.ravel_multi_index((self.log.state, self.log.action), shape)
        counts = np.bincount(pairs, minlength=math.prod(shape)).reshape(shape)
        counts = np.where(counts.any(axis=1, keepdims=True), counts, self._allowed)
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    def _start(self, start: Any) -> Start:
        if start is not None:
            return Start(start_law(self.log, start), math.inf)
        first = self.log.state[self.log.first_rows]
        return Start(np.bincount(first, minlength=len(self.states)) / len(first), len(first))

    def _logged(self, start: Start) -> Valued:
        return policy_value(self._pooled, self._gamma, self._frequencies, start, counted=True)

    def _chosen_value(
        self, actions: Ints, rule: tuple[float, float], start: Start, seed: int
    ) -> tuple[Valued, list[Ints]]:
        """Cross-fitted, and the parts' choices. If every part would choose `actions` too, that
        estimates the same value as the whole log does, only with a larger second-order error."""
        allowed, gamma, width = self._allowed, self._gamma, self._allowed.shape[1]
        open_ = np.count_nonzero(self._pooled.visits, axis=1) > 1
        agreed, others = [], []

        def chains() -> Iterator[Chain]:
            for belief in self._rows.without_each_part(seed):
                belief.gamma = gamma
                rest = belief.pooled()
                own = choose(rest, gamma, allowed, *rule).actions
                agreed.append(((own == actions) & rest.visits.any(axis=1))[open_].all())
                others.append(np.where(open_, own, actions))
                yield Chain(rest, gamma, one_hot(own, width))

        found = cross_fitted(self._pooled, gamma, chains(), start)
        if all(agreed):
            found = policy_value(self._pooled, gamma, one_hot(actions, width), start)
        return found, others

    def _table(self, actions: Ints, values: Floats) -> pd.DataFrame:
        pooled, allowed = self._pooled, self._allowed
        pairs = np.nonzero(allowed)
        return self._names.frame(
            *pairs,
            support=pooled.visits[pairs].astype(int),
            logged_share=self._frequencies[pairs],
            probability_best=probability_best(pooled, self._gamma, allowed, values)[pairs],
            recommended=pairs[1] == actions[pairs[0]],
        )
