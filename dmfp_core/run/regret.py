"""Regret on the environment's own table, by policy evaluation or by the gaps of the actions taken.

A table can be wrong (a reward wrapper, Taxi's fickle passenger), so every real transition is
checked against it. After one contradiction no regret of the run is to be trusted.
"""

import warnings
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, cast

import gymnasium as gym
import numpy as np

from ..acting import FiniteAgent, TabularAgent
from ..agent import Agent, State
from ..errors import InputError
from ..mdp.known import Mdp
from ..planning.objective import Objective
from ..wrapping.chain import is_transparent
from .env_table import declares_start, read_table
from .episode import Played
from .gaps import Gaps
from .history import RegretKind
from .limit_check import LimitCheck
from .outer_table import OuterTable
from .policy_value import PolicyValue, is_fixed
from .table_check import TableCheck
from .wrapper_check import WrapperCheck

_UNWATCHED = nullcontext()


class NoRegretWarning(UserWarning):
    """The environment offers a table, but regret cannot be exact."""


class Rules(NamedTuple):
    """How the loop plays its episodes."""

    limit: int
    limit_is_bound: bool
    """The environment states no limit, and may have an earlier one of its own."""
    masks: bool
    greedy: bool
    by_gaps: bool
    """Use gaps even for a fixed policy."""


class RegretMeter:
    """Measures by the agent's own objective: its discount, and the episode's length or none."""

    def __init__(self, env: gym.Env[Any, Any], inner: Mdp, agent: Agent, rules: Rules) -> None:
        self._env, self._rules, self.trusted = env, rules, True
        self._table = table = OuterTable(env, inner, rules.masks)
        self.mdp = mdp = table.mdp
        self.objective = Objective(rules.limit, 1.0)
        if isinstance(agent, FiniteAgent):
            self.objective = Objective(None if agent.options.endless else rules.limit, agent.gamma)
        self._gaps, self._check = Gaps(mdp, self.objective, table.allowed), TableCheck(mdp)
        self._limit = LimitCheck(self.objective.horizon, rules.limit_is_bound, mdp.layers)
        self._wrappers = None
        if not is_transparent(env):
            self._wrappers = WrapperCheck(env.unwrapped, table.inner_actions)

        self._policy: PolicyValue | None = None
        self._policy_regret: float | None = 0.0
        if not (rules.by_gaps or rules.limit_is_bound) and is_fixed(
            agent, rules.limit, rules.greedy
        ):
            tabular = cast(TabularAgent, agent)
            self._policy = PolicyValue(tabular, mdp, self.objective, table.allowed, table.states)

        self._needs_limit = np.zeros(mdp.n_states, bool)
        """The states whose V* still grows at the bound, and so means nothing without the limit."""
        if rules.limit_is_bound and self.objective.horizon and mdp.layers == 1:
            half = mdp.optimal_values(rules.limit // 2, self.objective.gamma, table.allowed)
            self._needs_limit = ~np.isclose(half, self._gaps.optimal_values, 1e-3, 1e-9)
            if isinstance(agent, FiniteAgent) and (learned := agent.episode_clock.limit):
                self._adopt_limit(learned)
        self.revised: list[float | None] = []
        """The regrets of the first episodes, measured again once the limit came to light."""
        self.last_gaps: float | None = None

    @classmethod
    def of(cls, env: gym.Env[Any, Any], agent: Agent, rules: Rules) -> "RegretMeter | None":
        """None if the environment has no table, or, with a warning, one that cannot be used."""
        try:
            mdp = read_table(env)
            return None if mdp is None else cls(env, mdp, agent, rules)
        except Exception as error:  # a user's table or wrapper may fail in any way
            _warn(str(error))
            return None

    @property
    def kind(self) -> RegretKind:
        return "policy" if self._policy else "gaps"

    @property
    def optimal_value(self) -> float | None:
        """V* of the start distribution that the table declares, if it does."""
        declared = declares_start(self._env)
        return float(self.mdp.start @ self._gaps.optimal_values) if declared else None

    @property
    def is_sure(self) -> bool:
        """Whether the table holds, and V* of its start rests on no limit that is still unknown."""
        waits = self._limit.unsure is not None and self.mdp.start @ self._needs_limit > 0
        return self.trusted and not waits

    def watching(self) -> AbstractContextManager[None]:
        """To be held from an episode's reset to its end."""
        return self._wrappers.watching() if self._wrappers else _UNWATCHED

    def begin(self, observation: Any) -> None:
        """Evaluate the policy, if it is fixed, from this first observation."""
        if self._policy and not self._policy.is_known:
            self._policy_regret = None  # the gaps have the same mean
        elif self._policy and (state := self._table.state(observation)) >= 0:
            best = self._gaps.optimal_values.item(state)
            gap = best - float(self._policy.of_coming_episode(state, self._rules.greedy))
            self._policy_regret = 0.0 if gap <= 1e-12 * abs(best) else gap  # NaN stays

    def check_mask(self, observation: Any, mask: Any) -> None:
        if self.trusted and not self._table.has_mask(observation, mask):
            self._distrust("its masks differ from those of its method action_mask(state)")

    def finish(self, played: Played, measure: bool) -> float | None:
        """Check the episode against the table, and give its regret if that is wanted and known."""
        try:
            episode = self._table.numbered(played)
            fault = (self._wrappers and self._wrappers.fault(episode)) or self._check.fault(episode)
        except InputError as error:
            fault = str(error)
        if fault := fault or self._limit.fault(episode):
            self._distrust(fault)
            return None
        if (earlier := self._limit.take_in(episode, measure)) is not None:
            self._adopt_limit(episode.actions.size)
            self.revised = [self._gaps.total(*map(np.array, x)) if x else None for x in earlier]
        if self._limit.unsure is not None and self._needs_limit[episode.states[0]]:
            return None
        self.last_gaps = self._gaps.total(*episode[:2]) if measure else None
        by_policy = self._policy and measure and self._policy_regret is not None
        return self._policy_regret if by_policy else self.last_gaps

    def warn_of_doubts(self) -> None:
        """At the end of a run, name what its episodes have not shown."""
        if self.trusted and any(self._needs_limit[x[0][0]] for x in self._limit.unsure or () if x):
            _warn("it depends on a step limit that is not stated, and that no episode reached")

    def state_dict(self) -> State:
        own = {"trusted": self.trusted, "optimal_value": self.optimal_value}
        limit = {"unsure": self._limit.unsure, "horizon": self.objective.horizon}
        return self._check.state_dict() | own | limit

    def load_state_dict(self, state: State, same_table: bool = True) -> None:
        if same_table:
            self._check.load_state_dict(state)
        self.trusted = state["trusted"]
        if self._rules.limit_is_bound:
            self._limit.restore(state["unsure"])
            if state["horizon"] not in (None, self.objective.horizon):
                self._adopt_limit(state["horizon"])

    def _adopt_limit(self, steps: int) -> None:
        self.objective = self.objective._replace(horizon=steps)
        self._limit = LimitCheck(steps, False, self.mdp.layers)
        self._gaps = Gaps(self.mdp, self.objective, self._table.allowed)

    def _distrust(self, reason: str) -> None:
        self.trusted = False
        _warn(reason)


def _warn(reason: str) -> None:
    warnings.warn(f"no regret is recorded for this run: {reason}", NoRegretWarning, 2)
