"""`dmfp.fit`, and the model that it returns."""

import math
import warnings
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from dmfp_core import checks
from dmfp_core.errors import require
from dmfp_core.numerics.arrays import Bools, Floats, Ints
from dmfp_core.posterior.chain import Chain
from dmfp_core.posterior.choosing import choose, one_hot, probability_best
from dmfp_core.posterior.policy_value import (
    Start,
    Valued,
    ValuePosterior,
    cross_fitted,
    policy_value,
)
from dmfp_core.posterior.problem import ALMOST_ONE

from .advice import Advice
from .beliefs import SortedRows
from .log import Log
from .policies import Names, Policy
from .reading import read_log
from .support import Support, SupportWarning, too_short


def fit(log: Any, gamma: float = 0.95, *, allowed: Any = None, **columns: Any) -> "FittedModel":
    """Learn a model from logged transitions, to value policies and to recommend one.

    Args:
        log: a DataFrame, a CSV or Parquet file, or a Minari data set. Its columns are episode,
            state, action, reward, next_state and terminated.
        gamma: the discount. It may be 1 if episodes terminate.
        allowed: the actions that exist in each state: {state: actions}, a function of the state, or
            a table with a row for each pair.
        columns: other names for the columns, such as `state=("stock", "weekday")`, and how to read
            an ambiguous file. `Columns` lists them.

    Returns:
        The model, whose methods `value` and `recommend` answer those two questions.
    """
    gamma = checks.number("`gamma`", gamma, 0, 1)
    read = read_log(log, allowed=allowed, **columns)
    require(
        gamma < 1 or read.terminated.any(),
        "no episode of the log terminates, so `gamma` must be below 1",
    )
    only = read.reward[0]  # a constant cost does tell policies apart, if episodes end
    if (read.reward == only).all() and not (only and read.terminated.any()):
        warnings.warn(
            f"every reward in the log is {only:g}, so it cannot tell one policy from another",
            SupportWarning,
            stacklevel=2,
        )
    return FittedModel(read, gamma)


class FittedModel:
    """What `fit` returns: all that a log says about the value of any policy.

    `states` and `actions` list the log's names, in the order of the rows and columns of `belief`.
    `gamma` is the discount.
    """

    def __init__(self, log: Log, gamma: float) -> None:
        self.log, self.gamma = log, gamma
        self.states, self.actions = log.states, log.actions
        """The log's names, in the order of the belief's rows and columns."""
        self._rows, self._names = SortedRows(log), Names(log)
        self.belief = self._rows.belief().neutral(gamma)
        """The belief about the MDP. `q_posterior` takes it."""
        self._pooled, self._gamma = self.belief.pooled(), min(gamma, ALMOST_ONE)
        self._recommended: list[tuple[Ints, ValuePosterior]] = []

    @cached_property
    def logged_policy(self) -> dict[Hashable, dict[Hashable, float]]:
        """How often each state's actions were taken, as {state: {action: probability}}."""
        return {
            state: {self.actions[a]: float(row[a]) for a in np.flatnonzero(row)}
            for state, row in zip(self.states, self._frequencies, strict=True)
        }

    def value(
        self, policy: Policy | Literal["logged"] = "logged", start: Any = None
    ) -> ValuePosterior:
        """The posterior of a policy's expected return. It warns where the log cannot support it.

        Args:
            policy: {state: action}, {state: {action: probability}}, a function of the state that
                gives either, or "logged". In a state that it leaves out, it acts as the log did.
            start: a state, or {state: probability}. Default: as the log's episodes start.
        """
        value, support = self._judged(policy, start)
        faults = list(support.faults())
        for actions, honest in self._recommended if start is None else ():
            follows = support.use[np.arange(len(actions)), actions].sum() > 0.95 * support.use.sum()
            if follows and value.mean > honest.interval(0.5)[1] + 1e-6 * abs(honest.mean):
                faults.append(
                    "the policy was chosen from this log, which inflates its value; the "
                    f"advice's cross-fitted value is {honest.mean:.4g}"
                )
        for fault in faults:
            warnings.warn(fault, SupportWarning, stacklevel=2)
        return value

    def support(
        self, policy: Policy | Literal["logged"] = "logged", start: Any = None
    ) -> pd.DataFrame:
        """A row for each state and action that a policy uses, with the least supported first.

        `support` counts the pair's rows in the log, and `share_of_steps` is its share of the
        policy's discounted steps. `supported` is false where the log has too few rows for that use.
        The arguments are those of `value`.
        """
        return self._judged(policy, start)[1].table()

    def recommend(
        self, caution: float = 1.0, near: float = 0.0, *, start: Any = None, seed: int = 0
    ) -> Advice:
        """A policy among the actions that the log has tried, and what it is worth.

        Args:
            caution: the posterior deviations that a poorly known step gives up. 0 is plain, 1
                cautious and 3 pessimistic.
            near: keeps to actions that were taken at least this share as often as their state's
                most common one. 0 allows all, and 1 only the most common.
            start: as for `value`.
            seed: deals the episodes out for cross-fitting. The policy does not depend on it.
        """
        origin, seed = self._start(start), checks.whole("`seed`", seed, 0)
        rule = checks.number("`caution`", caution, 0, 100), checks.number("`near`", near, 0, 1)
        actions, values = choose(self._pooled, self._gamma, self._names.allowed, *rule)
        logged, acted = self._logged(origin), self._pooled.visits.any(axis=1)
        unchanged = (self._frequencies[acted, actions[acted]] == 1).all()
        found = logged if unchanged else self._chosen_value(actions, rule, origin, seed)
        steps = max(found.occupancy.sum(), logged.occupancy.sum())
        for fault in too_short(self._pooled.visits.sum(), steps):
            warnings.warn(fault, SupportWarning, stacklevel=2)
        if start is None:
            self._recommended.append((actions, found.value))
        policy = {state: self.actions[a] for state, a in zip(self.states, actions, strict=True)}
        return Advice(policy, found.value, logged.value, self._table(actions, values))

    def __repr__(self) -> str:
        return f"FittedModel({self.log}, gamma={self.gamma:g})"

    @cached_property
    def _frequencies(self) -> Floats:
        """Even over the allowed actions of a state that was never acted in."""
        shape = self._names.shape
        pairs = np.ravel_multi_index((self.log.state, self.log.action), shape)
        counts = np.bincount(pairs, minlength=math.prod(shape)).reshape(shape)
        counts = np.where(counts.any(axis=1, keepdims=True), counts, self._names.allowed)
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    def _start(self, start: Any) -> Start:
        if start is not None:
            return Start(self._names.start(start), math.inf)
        first = self.log.state[np.diff(self.log.episode, prepend=-1) != 0]
        return Start(np.bincount(first, minlength=len(self.states)) / len(first), len(first))

    def _logged(self, start: Start) -> Valued:
        return policy_value(self._pooled, self._gamma, self._frequencies, start, counted=True)

    def _chosen_value(
        self, actions: Ints, rule: tuple[float, float], start: Start, seed: int
    ) -> Valued:
        """Cross-fitted. If every part would choose `actions` too, that estimates the same value as
        the whole log does, only with a larger error of the second order."""
        allowed, gamma, width = self._names.allowed, self._gamma, self._names.shape[1]
        open_ = np.count_nonzero(self._pooled.visits, axis=1) > 1
        agreed = []

        def chains() -> Iterator[Chain]:
            for belief in self._rows.without_each_part(seed):
                belief.gamma = gamma
                rest = belief.pooled()
                own = choose(rest, gamma, allowed, *rule).actions
                agreed.append(((own == actions) & rest.visits.any(axis=1))[open_].all())
                yield Chain(rest, gamma, one_hot(own, width))

        found = cross_fitted(self._pooled, gamma, chains(), start)
        if all(agreed):
            return policy_value(self._pooled, gamma, one_hot(actions, width), start)
        return found

    def _judged(self, policy: Policy | str, start: Any) -> tuple[ValuePosterior, Support]:
        origin = self._start(start)
        found = logged = self._logged(origin)
        left_out: Bools = np.zeros(len(self.states), bool)
        if not (isinstance(policy, str) and policy == "logged"):
            table = self._names.policy(policy)  # type: ignore[arg-type]
            left_out = table.sum(axis=1) == 0
            table[left_out] = self._frequencies[left_out]
            found = policy_value(self._pooled, self._gamma, table, origin)
        visits = self._pooled.visits
        return found.value, Support(
            self._names, visits, found.occupancy, logged.occupancy, left_out
        )

    def _table(self, actions: Ints, values: Floats) -> pd.DataFrame:
        pooled, allowed = self._pooled, self._names.allowed
        pairs = np.nonzero(allowed)
        return self._names.frame(
            *pairs,
            support=pooled.visits[pairs].astype(int),
            logged_share=self._frequencies[pairs],
            probability_best=probability_best(pooled, self._gamma, allowed, values)[pairs],
            recommended=pairs[1] == actions[pairs[0]],
        )
