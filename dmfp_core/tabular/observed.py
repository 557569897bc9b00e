"""The MDP as observed, with no prior and no optimism, and the policies that are best in it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats
from ..belief import Belief
from ..planning.greedy import plan_greedy, solve_values
from ..planning.rows import TOLERANCE, Objective
from ..rows import Rows

LOSS_TOLERANCE = 1e-3
"""Policies whose values differ by less than this share are taken to be equally good."""


class Observed(NamedTuple):
    """Rows are frequencies, and untried actions are ruled out.

    A state in which nothing was tried is taken to pay the worst reward seen, or 0, from then on.
    """

    rows: Rows
    reward: Floats
    error: Floats
    """The standard error of a reward that varies though its pair's outcome does not. Its cause is
    not in the observation, and may well be the clock, so waiting must gain twice that."""
    visits: Floats
    """By layer and state."""

    @classmethod
    def of(cls, belief: Belief, objective: Objective) -> "Observed":
        model = belief.model().first_layers(objective.horizon)
        rows, visits, seen = model.rows, model.visits, np.s_[..., : model.n_seen]
        outcomes = np.diff(rows.start)
        frequency = model.counts / np.repeat(visits.ravel(), outcomes)
        # The prior's hope must not make standing still look paid, and a lucky draw is shrunk.
        reward, error = model.reward_mean.copy(), np.zeros(visits.shape)
        average, squares = (x[: len(reward)] for x in belief.reward_statistics())
        steady = np.minimum(average, reward[seen]) if squares.any() else average
        reward[seen] = np.where(squares > 0, reward[seen], steady)
        error[seen] = np.sqrt(squares / np.maximum(visits * (visits - 1), 1)[seen])
        exists = np.isfinite(model.reward_mean)
        tried = exists & (visits > 0)
        unknown = exists & ~tried.any(axis=1, keepdims=True)
        worst = reward[tried].min(initial=0) * objective.length
        return cls(
            rows._replace(probability=frequency, share=np.zeros(visits.size)),
            np.where(tried, reward, np.where(unknown, worst, -np.inf)),
            error * (outcomes == 1).reshape(error.shape),
            visits.sum(axis=1),
        )

    def patience(self, objective: Objective, least: int) -> int | None:
        """The first of `least`, twice that and so on that is far enough ahead to lose nothing."""
        if len(self.reward) > 1 or 2 * least > objective.sweeps:
            return None
        value, slack = self._worth(self.reward - 2 * self.error, objective)
        found = (h for h, _, earned in self._impatient(objective, least) if earned >= value - slack)
        return next(found, None)

    def staged_policy(self, objective: Objective, least: int) -> Bools:
        """[T, A, N], with one action for each stage and state: of equals, what pays sooner."""
        steps = self.patience(objective, least)
        planned = objective.within(steps) if steps else objective.sooner()
        return _one_each(plan_greedy(self.rows, self.reward, planned)[0])

    def stationary_policy(self, objective: Objective, least: int) -> Bools:
        """[1, A, N], for one who does not know the step.

        The best first action may wait for the deadline, and so would wait for good. An impatient
        policy takes its place if that earns more when it is followed throughout.
        """
        if len(self.reward) > 1:  # each state as at the first stage that it was acted in
            table, states = self.staged_policy(objective, least), np.arange(self.visits.shape[1])
            return table[::-1][(self.visits > 0).argmax(axis=0), :, states].T[None]
        if steps := self.patience(objective, least):
            return self._first_actions(objective.within(steps))
        best = self._first_actions(objective)
        value, slack = self._worth(np.where(best, self.reward, -np.inf), objective)
        for _, policy, earned in self._impatient(objective, 4):
            if earned > value + slack:
                best, value = policy, earned
        return best

    def _impatient(self, objective: Objective, steps: int) -> Iterator[tuple[int, Bools, float]]:
        """For `steps`, twice that and so on: its stationary policy, and what that earns."""
        while 2 * steps <= objective.sweeps:
            policy = self._first_actions(objective.within(steps))
            yield steps, policy, self._worth(np.where(policy, self.reward, -np.inf), objective)[0]
            steps *= 2

    def _first_actions(self, objective: Objective) -> Bools:
        return _one_each(
            plan_greedy(self.rows, self.reward, objective.sooner(), first_only=True)[0]
        )

    def _worth(self, reward: Floats, objective: Objective) -> tuple[float, float]:
        """The best value with these rewards, summed over all visits, and a negligible share."""
        value = solve_values(self.rows, reward, objective, tolerance=TOLERANCE)
        return float(self.visits[0] @ value), LOSS_TOLERANCE * float(self.visits[0] @ abs(value))


def _one_each(table: Bools) -> Bools:
    """Keep only the first of the actions chosen for each stage and state."""
    taken = np.zeros_like(table[:, 0])
    for chosen in table.swapaxes(0, 1):
        chosen &= ~taken
        taken |= chosen
    return table
