"""The value on the true table of a policy that is known to be fixed for the episode."""

import math
from typing import Any

import numpy as np

from ..acting import TabularAgent
from ..acting.elsewhere import most_merit
from ..acting.reporting import plans_made
from ..agent import Agent
from ..mdp.known import Mdp
from ..numerics.arrays import Bools
from ..planning.objective import Objective


def is_fixed(agent: Agent, limit: int, greedy: bool) -> bool:
    """Only our own acting code is sure to follow its table, so no agent is taken at its word."""
    if not isinstance(agent, TabularAgent):
        return False
    acting = ("exploit", "greedy_policy") if greedy else ("act", "observe", "policy")
    fixed = agent.horizon or limit if greedy else agent.fixed_steps
    return is_ours(agent, *acting) and fixed >= limit


def is_ours(agent: TabularAgent, *methods: str) -> bool:
    return all(
        getattr(getattr(agent, name), "__func__", None) is getattr(TabularAgent, name)
        for name in methods
    )


class PolicyValue:
    """`states` gives the table's state for each observation code; None if it is the code."""

    def __init__(
        self,
        agent: TabularAgent,
        mdp: Mdp,
        objective: Objective,
        allowed: Bools,
        states: dict[int, int] | None,
    ) -> None:
        self._agent, self._mdp, self._objective = agent, mdp, objective
        self._allowed, self._states = allowed, states
        self._column, self._columns_known = np.full(mdp.n_states, -1), 0
        self._last = -1, -1, math.nan
        """The number of the plan last followed, the start, and its value from there."""

    @property
    def is_known(self) -> bool:
        """An agent that acts by its neighbours follows no table of states."""
        nearby = self._agent.by_neighbours
        return not (nearby and nearby.leads)

    def of_coming_episode(self, state: int, greedy: bool) -> float:
        table, known, *merit = self._agent.greedy_policy() if greedy else self._agent.policy()
        if greedy or (plans_made(self._agent), state) != self._last[:2]:
            self._last = plans_made(self._agent), state, self._value(state, table, known, merit)
        return self._last[2]

    def _value(self, state: int, table: Any, known: int, merit: list[Any]) -> float:
        agent, mdp, column = self._agent, self._mdp, self._column
        if table.dtype != bool and not np.isfinite(table).all():
            return math.nan
        if self._objective.horizon:  # the episode may end before the agent's horizon
            table = table[min((agent.horizon or 0) - self._objective.horizon, len(table) - 1) :]
        for index in range(self._columns_known, known):
            code = agent.belief.codes[index]
            if (row := self._states.get(code, -1) if self._states else code) >= 0:
                column[row] = index
        self._columns_known = known
        if merit:  # as `exploit` plays in a state that it does not know
            each, best = (
                np.eye(mdp.n_actions, dtype=bool)[None],
                most_merit(merit[0], self._allowed),
            )
            column = np.where(column < 0, table.shape[2] + best, column)
            table = np.concatenate([table, each.repeat(len(table), axis=0)], axis=2)
        start = np.zeros(mdp.n_states)
        start[state] = 1
        return mdp.value_of(table, column, self._allowed, self._objective, start)
