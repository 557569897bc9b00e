"""Exact regret: V* minus the value of the policy being played, on the environment's own table.

A table can be wrong (a reward wrapper, Taxi's fickle passenger), so every real transition is
checked against it. After one contradiction no regret of the run is to be trusted.
"""

import math
import warnings
from typing import Any

import gymnasium as gym
import numpy as np

from ..agent import Agent, State, checked_mask
from ..errors import require
from ..mdp import Mdp
from ..planning.rows import Objective
from ..spaces import codec
from ..tabular.model_based import TabularAgent
from .env_table import action_masks, declares_start, observation_codes, pays_as_listed, read_table

Step = tuple[Any, Any, Any, Any, bool]
"""Observation, action, reward, next observation, terminated."""


class NoRegretWarning(UserWarning):
    """The environment offers a table, but regret cannot be exact."""


class RegretMeter:
    """Measures by the agent's own objective: its discount, and the episode's length or none."""

    def __init__(
        self, env: gym.Env[Any, Any], mdp: Mdp, agent: Agent, limit: int, masks: bool
    ) -> None:
        self.mdp, self.agent, self.limit, self.trusted = mdp, agent, limit, True
        self.objective = Objective(limit, 1.0)
        if isinstance(agent, TabularAgent):
            require(agent.replan_every >= limit, "the agent replans within an episode")
            self.objective = Objective(agent.horizon and limit, agent.gamma)
        self._observations = codec(env.observation_space)
        self._actions = codec(env.action_space, "action")
        require(self._actions.size == mdp.n_actions, "its actions are not those of its table")
        require(pays_as_listed(env, mdp), "a wrapper changes the rewards of its table")
        self._codes = observation_codes(env, mdp.n_states)
        self._states = self._codes and {code: state for state, code in enumerate(self._codes)}
        everything = np.ones((mdp.n_states, mdp.n_actions), bool)
        self._masks, self.allowed = masks, action_masks(env, mdp) if masks else everything
        self._optimal = mdp.optimal_values(*self.objective, self.allowed)
        self._start = mdp.start if declares_start(env) else None
        self.optimal_value = None if self._start is None else float(self._start @ self._optimal)
        self._column, self._columns_known = np.full(mdp.n_states, -1), 0
        self._claimed: Any = None
        """The policy table of an agent that overrides `act`, and so might not follow it."""
        self._confirmed: set[Step] = set()
        self._outcomes: dict[int, list[tuple[int, float, bool, float]]] = {}
        self._residuals = [0.0, 0.0, 0.0]

    @classmethod
    def of(
        cls, env: gym.Env[Any, Any], agent: Agent, limit: int, masks: bool
    ) -> "RegretMeter | None":
        """None if the environment has no table, or, with a warning, one that cannot be used."""
        try:
            mdp = read_table(env)
            return None if mdp is None else cls(env, mdp, agent, limit, masks)
        except Exception as error:  # a user's table or wrapper may fail in any way
            _warn(str(error))
            return None

    def regret(self, first_observation: Any, greedy: bool = False) -> float | None:
        """Of the episode about to be played; None if the agent does not tell its policy."""
        agent, column = self.agent, self._column
        if isinstance(agent, TabularAgent):
            table, known = agent.greedy_policy() if greedy else agent.policy()
            if agent.replan_every > self.limit:
                table = table[min(agent.replan_every - self.limit, len(table) - 1) :]
            for index in range(self._columns_known, known):
                if (state := self.state_of(agent.belief.codes[index])) >= 0:
                    column[state] = index
            self._columns_known = known
            self._claimed = None if greedy or type(agent).act is TabularAgent.act else table
            if greedy:  # `exploit` takes the first allowed action in a state it does not know
                first = np.eye(self.mdp.n_actions, dtype=bool)[None]
                column = np.where(column < 0, table.shape[2] + self.allowed.argmax(axis=1), column)
                table = np.concatenate([table, first.repeat(len(table), axis=0)], axis=2)
        else:
            codes = self._codes or range(self.mdp.n_states)
            observations = [self._observations.decode(code) for code in codes]
            masks = self.allowed if self._masks else None
            policy = None if greedy else agent.action_probabilities(observations, masks)
            if policy is None:
                return None
            policy = np.asarray(policy, float)
            require(
                policy.shape == self.allowed.shape
                and (policy >= 0).all()
                and np.allclose(policy.sum(axis=1), 1),
                f"action_probabilities() must give rows that sum to 1, {self.allowed.shape} in all",
            )
            table = np.ascontiguousarray(policy.T)[None]
            column = np.arange(self.mdp.n_states)
        start, best = self._start, self.optimal_value
        if start is None or best is None:
            start = 1.0 * (np.arange(self.mdp.n_states) == self._state(first_observation))
            best = float(start @ self._optimal)
        gap = best - self.mdp.value_of(table, column, self.allowed, self.objective, start)
        return gap if gap > 1e-12 * abs(best) else 0.0

    def check(self, steps: list[Step]) -> None:
        """Stop trusting the table if this episode contradicts it."""
        if self._start is not None and not self._start[self._state(steps[0][0])] > 0:
            return self._distrust(f"its table cannot start at {steps[0][0]!r}")
        if not steps[-1][4] and len(steps) < self.limit and self.objective.horizon:
            return self._distrust(f"it truncated at step {len(steps)}; give that as the horizon")
        if self._claimed is not None and not self._follows_policy(steps):
            return self._distrust("the agent's act() does not follow the policy that it planned")
        plain = self.mdp.layers == 1 and isinstance(self._observations.space, gym.spaces.Discrete)
        try:
            if plain and self._confirmed.issuperset(steps):
                return None
        except TypeError:  # arrays cannot be hashed
            plain = False
        for stage, step in enumerate(steps):
            if plain and step in self._confirmed:
                continue
            noise = self._match(step, stage)
            if noise is None:
                return self._distrust(
                    "its table does not allow the step from {!r} by action {!r}, with reward {!r}, "
                    "to {!r} (terminated: {})".format(*step)
                )
            if plain and not noise:
                self._confirmed.add(step)
        n, total, squares = self._residuals
        if abs(total) > 7 * math.sqrt(n) or abs(squares - n) > 7 * math.sqrt(2 * n) + 50:
            self._distrust("its rewards do not have the mean and noise given in its table")
        return None

    def check_mask(self, observation: Any, mask: Any) -> None:
        allowed = self.allowed[self._state(observation)]
        if self.trusted and (checked_mask(mask, allowed.size) != allowed).any():
            self._distrust("info['action_mask'] differs from its method action_mask(state)")

    def state_of(self, code: int) -> int:
        """The table's state for an observation code, or -1."""
        return self._states.get(code, -1) if self._states else code

    def state_dict(self) -> State:
        return {
            "trusted": self.trusted,
            "residuals": self._residuals,
            "optimal_value": self.optimal_value,
        }

    def load_state_dict(self, state: State) -> None:
        self.trusted, self._residuals = state["trusted"], list(state["residuals"])

    def _state(self, observation: Any) -> int:
        return self.state_of(self._observations.encode(observation))

    def _follows_policy(self, steps: list[Step]) -> bool:
        table, self._claimed = self._claimed, None
        for stage, (observation, action, *_) in enumerate(steps):
            state = self._state(observation)
            if self._column[state] >= 0:
                weights = table[min(self.limit - 1 - stage, len(table) - 1), :, self._column[state]]
                if not weights[self._actions.encode(action)] and weights[self.allowed[state]].any():
                    return False
        return True

    def _match(self, step: Step, stage: int) -> float | None:
        """The reward noise of the table's outcome that fits this step, if there is one."""
        observation, action, reward, next_observation, terminated = step
        mdp, state, arrived = self.mdp, self._state(observation), self._state(next_observation)
        pair = (stage % mdp.layers * mdp.n_states + state) * mdp.n_actions
        pair += self._actions.encode(action)
        if pair not in self._outcomes:
            self._outcomes[pair] = mdp.outcomes(pair) if state >= 0 else []
        for successor, mean, ends, noise in self._outcomes[pair]:
            if ends == terminated and (ends or successor == arrived):
                if noise:
                    z, (n, total, squares) = float(reward - mean) / noise, self._residuals
                    self._residuals = [n + 1, total + z, squares + z * z]
                if noise or math.isclose(reward, mean, rel_tol=1e-6, abs_tol=1e-12):
                    return noise
        return None

    def _distrust(self, reason: str) -> None:
        self.trusted = False
        _warn(reason)


def _warn(reason: str) -> None:
    warnings.warn(f"no regret is recorded for this run: {reason}", NoRegretWarning, 2)
