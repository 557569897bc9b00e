"""The model that `dmfp.fit` returns: what it is asked, whatever kind its states are."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dmfp_core import checks
from dmfp_core.belief import Belief
from dmfp_core.belief.ranges import Range, RewardRanges
from dmfp_core.errors import InputError
from dmfp_core.numerics.arrays import Floats, Ints
from dmfp_core.posterior.value import ValuePosterior

from .advice import Advice
from .log import Log
from .policies import Policy
from .support import Support, SupportWarning, too_short

_ROUNDING = 1e-9
_LEAST_PART = 0.05
"""Of the advice's luck. A policy that has less of it keeps its own value."""


class Judged(NamedTuple):
    value: ValuePosterior
    support: Support


class Chosen(NamedTuple):
    policy: Any
    judged: Judged
    logged: Judged
    table: pd.DataFrame
    actions: Ints
    """[choices, states]: first as advised, and then as chosen without each part of the log."""


class Conduct(NamedTuple):
    """How often a policy takes each action in each state, [states, actions]."""

    own: Floats
    as_logged: Floats
    """If it acted in those states as the log did."""

    def share(self, actions: Ints) -> float:
        """Of the steps, those with these actions."""
        taken = self.own[np.arange(len(actions)), actions]
        return float(taken.sum(dtype=float) / self.own.sum(dtype=float))

    def lean(self, actions: Ints) -> float:
        """How much more it follows the advice than what the log's parts would advise.

        They differ only where chance has chosen. So the log's own policy has no lean, and one that
        was made without the log has none on average, however many clear choices it shares.
        """
        at = np.arange(actions.shape[1]), actions
        follows = (self.own[at] - self.as_logged[at]).sum(axis=1)
        return float((follows[0] - follows[1:]).sum())


class _Advised(NamedTuple):
    given: Any
    """The object that the caller got."""
    policy: Any
    """As it was advised, whatever the caller has done to it since."""
    judged: Judged | None
    """From the log's own first states, if it was judged from those."""
    caution_and_near: tuple[float, float]
    seed: int
    actions: Ints


class FittedModel(ABC):
    """What `fit` returns: all that a log says about the value of any policy.

    `actions` lists the log's actions, and `gamma` is the discount. Only a model whose states are
    not continuous has `states`, `belief` and `logged_policy`.
    """

    def __init__(self, log: Log, gamma: float, declared: Range | None) -> None:
        self.log, self.gamma, self.actions, self._declared = log, gamma, log.actions, declared
        self._ranges = RewardRanges.of(log.reward, log.terminated).widened(declared)
        self._advised: list[_Advised] = []

    @property
    def states(self) -> list[Hashable]:
        """The log's states, in the order of the rows of `belief`."""
        raise _continuous("list of states")

    @property
    def belief(self) -> Belief:
        """The belief about the MDP. `q_posterior` takes it."""
        raise _continuous("table of a belief")

    @property
    def logged_policy(self) -> dict[Hashable, dict[Hashable, float]]:
        """How often each state's actions were taken, as {state: {action: probability}}."""
        raise _continuous("table of the logged policy")

    def value(self, policy: Policy = "logged", start: Any = None) -> ValuePosterior:
        """The posterior of a policy's expected return. It warns where the log cannot support it.

        A policy that this model has recommended gets the advice's cross-fitted value, since the
        rows that chose it would flatter it. One that departs from the advice is corrected in
        proportion to the lucky choices that it keeps. A policy that you have tuned on the log in
        another way must be valued on other rows.

        Args:
            policy: a function of the state that gives an action or {action: probability}; a
                mapping from states to either; a data frame of probabilities with a row for each
                state; one action; or "logged". In a state that it leaves out, or for which it
                gives None, it acts as the log did. A function can read a state of several columns
                as `state[0]`, `state.wear` or `state["wear"]`.
            start: a state, or {state: probability}. Default: as the log's episodes start.
        """
        judged = self._judged(policy, start)
        for fault in judged.support.faults():
            warnings.warn(fault, SupportWarning, stacklevel=2)
        is_given = isinstance(policy, str) and policy == "logged"
        return self._bounded(judged if is_given else self._deflated(policy, start, judged))

    def support(self, policy: Policy = "logged", start: Any = None) -> pd.DataFrame:
        """A row for each state and action that a policy uses, with the least supported first.

        `support` counts the pair's rows in the log, and `share_of_steps` is its share of the
        policy's discounted steps. `supported` is false where the log has too few rows for that use.
        Continuous states are grouped by rules. The arguments are those of `value`.
        """
        return self._judged(policy, start).support.table()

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
            seed: deals the episodes out for cross-fitting. The policy does not depend on it. A
                table's log of under 20 episodes is dealt in stretches of rows.
        """
        seed, near = checks.whole("`seed`", seed, 0), checks.number("`near`", near, 0, 1)
        caution = checks.number("`caution`", caution, 0, 100)
        chosen = self._chosen(caution, near, start, seed)
        steps = max(x.support.use.sum() for x in (chosen.judged, chosen.logged))
        for fault in too_short(chosen.judged.support.rows.sum(), steps):
            warnings.warn(fault, SupportWarning, stacklevel=2)
        kept = dict(chosen.policy) if isinstance(chosen.policy, dict) else chosen.policy
        known = chosen.judged if start is None else None
        self._advised.append(
            _Advised(chosen.policy, kept, known, (caution, near), seed, chosen.actions)
        )
        logged = self._bounded(chosen.logged)
        value = logged if chosen.judged is chosen.logged else self._bounded(chosen.judged)
        return Advice(chosen.policy, value, logged, chosen.table)

    def __repr__(self) -> str:
        return f"FittedModel({self.log}, gamma={self.gamma:g})"

    def _deflated(self, policy: Policy, start: Any, judged: Judged) -> Judged:
        """Less its part of what the nearest advice has gained by being chosen."""
        if not self._advised:
            return judged
        conduct = self._conduct(policy, judged.support)
        advised = max(self._advised, key=lambda x: (conduct.share(x.actions[0]), x.given is policy))
        if conduct.share(advised.actions[0]) > 1 - _ROUNDING:
            return self._honest(advised, start)
        if (lean := conduct.lean(advised.actions)) <= _ROUNDING:
            return judged
        flattered = self._judged(advised.policy, start)
        whole = self._conduct(advised.policy, flattered.support).lean(advised.actions)
        if whole <= _ROUNDING or lean < _LEAST_PART * whole:
            return judged
        inflation = flattered.value - self._honest(advised, start).value
        return judged._replace(value=judged.value - inflation.times(min(lean / whole, 1)))

    def _honest(self, advised: _Advised, start: Any) -> Judged:
        known = advised.judged if start is None else None
        return known or self._chosen(*advised.caution_and_near, start, advised.seed).judged

    def _bounded(self, judged: Judged) -> ValuePosterior:
        """From a log that is too short, the interval spans all that the rewards allow."""
        value, steps = judged.value, judged.support.use.sum()
        if any(too_short(judged.support.rows.sum(), steps)):
            low, high = self._ranges.returns(1, max(steps, 1))
            value = value.widened(high - low)
        return value.within(self._ranges.returns(self.gamma))

    @abstractmethod
    def _judged(self, policy: Policy, start: Any) -> Judged: ...

    @abstractmethod
    def _chosen(self, caution: float, near: float, start: Any, seed: int) -> Chosen: ...

    @abstractmethod
    def _conduct(self, policy: Policy, support: Support) -> Conduct:
        """Of a policy with this support."""

    @abstractmethod
    def unexplained(self, rows: Ints, values: Floats, by_action: bool) -> Floats:
        """`values` [rows, k] less their means given the state, or the state and the action."""

    @abstractmethod
    def worth(self, states: Ints) -> Floats:
        """Roughly, under the logged policy."""


def _continuous(what: str) -> InputError:
    return InputError(f"continuous states have no {what}; use the model's value and recommend")
