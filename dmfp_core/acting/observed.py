"""The MDP as observed, with no outcome imagined, and the policies that are best in it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..belief import Belief
from ..belief.rows import Rows, expect
from ..numerics.arrays import Bools, Floats
from ..planning.backward import Pass
from ..planning.greedy import plan_greedy
from ..planning.objective import Objective
from .elsewhere import merit_elsewhere, most_merit

LOSS_TOLERANCE = 1e-3
"""Policies whose values differ by less than this share are taken to be equally good."""
_LONGEST_HASTE = 8
"""A discount over more than this many time limits hurries nobody."""
_CLOCK_ERROR = 0.02
"""The least error of a final reward that varies, as a share of it. Averaging does not remove the
clock's part, since one way to the end is taken early and another late."""


class Observed(NamedTuple):
    """Rows are those of `Belief.observed`, and untried actions are ruled out.

    A state in which nothing was tried is taken to pay the worst reward seen, or 0, from then on.
    """

    rows: Rows
    reward: Floats
    error: Floats
    """The standard error of a reward that varies though its pair's outcome does not. Its cause is
    not in the observation, and may well be the clock, so waiting must gain twice that."""
    visits: Floats
    """By layer and state."""
    luck: float
    """Choosing among rows that lack outcomes gains by luck. If a share f of all visits showed a new
    outcome, by Good and Turing's estimate, f^2 is no loss. This is f^2 over the tolerance, or 1."""

    @classmethod
    def of(cls, belief: Belief, objective: Objective) -> "Observed":
        model = belief.observed().first_layers(objective.horizon)
        rows, visits, seen = model.rows, model.visits, np.s_[..., : model.n_seen]
        outcomes = np.diff(rows.start)
        reward, error = model.reward_mean.copy(), np.zeros(visits.shape)
        average, squares = (x[: len(reward)] for x in belief.reward_statistics())
        if not (rows.borrow.size and model.payoff.size):  # no prior may make standing still pay
            steady = np.minimum(average, reward[seen]) if squares.any() else average
            reward[seen] = np.where(squares > 0, reward[seen], steady)
        error[seen] = np.sqrt(squares / np.maximum(visits * (visits - 1), 1)[seen])
        if squares.any():  # a few rewards may agree by chance
            error = np.maximum(error, np.sqrt(model.reward_variance))
            ends = np.append(rows.successor, 0)[rows.start[:-1]] == rows.base.size - 1
            scores = ends.reshape(error.shape)[seen] & (squares > 0)
            error[seen] = np.maximum(error[seen], _CLOCK_ERROR * scores * abs(average))
        exists = np.isfinite(model.reward_mean)
        tried = exists & (visits > 0)
        unknown = exists & ~tried.any(axis=1, keepdims=True)
        reward -= model.origin
        worst = reward[tried].min(initial=0) * objective.length
        lone = np.count_nonzero((model.counts == 1) & (visits.ravel().repeat(outcomes) > 1))
        return cls(
            rows,
            np.where(tried, reward, np.where(unknown, worst, -np.inf)),
            error * (outcomes == 1).reshape(error.shape),
            visits.sum(axis=1),
            max((lone / max(visits.sum(), 1)) ** 2 / LOSS_TOLERANCE, 1.0),
        )

    def patience(self, objective: Objective, least: int) -> int | None:
        """The first of `least`, twice that and so on that is far enough ahead to lose nothing.

        One who looks h steps ahead sees the deadline coming, and plays the last h as well as any.
        """
        if len(self.reward) > 1 or 2 * least > objective.sweeps:
            return None
        value, slack = self._worth(self.reward - 2 * self.error, objective)
        for steps, policy in self._impatient(objective, least):
            exactly = Pass(Objective(steps, objective.gamma), first_only=True, tolerance=0.0)
            last = plan_greedy(self.rows, self.reward, exactly).value
            before = Objective(objective.sweeps - steps, objective.gamma)
            if self._worth(self._only(policy), before, last)[0] >= value - slack * self.luck:
                return steps
        return None

    def haste(self, objective: Objective, least: int) -> float:
        """The strongest discount, from 1 - 1 / `least`, that loses nothing over all the steps."""
        value, slack = self._worth(self.reward - 2 * self.error, objective)
        while least <= _LONGEST_HASTE * objective.sweeps:
            hasty = Objective(objective.sweeps, objective.within(least).gamma)
            table = plan_greedy(self.rows, self.reward, Pass(hasty)).policy
            later = np.zeros(self.rows.base.size)
            for k in range(objective.sweeps):
                actions = table[min(k, len(table) - 1)].argmax(axis=0)[None]
                q = self._action_values(later, objective.gamma)[0]
                later[:-1] = np.take_along_axis(q, actions, axis=0)[0]
            if self.visits[0] @ later[:-1] >= value - slack:
                return hasty.gamma
            least *= 2
        return objective.gamma

    def merit(self, objective: Objective) -> Floats:
        """How well each action has done where it was tried."""
        value = plan_greedy(self.rows, self.reward, Pass(objective, first_only=True)).value
        q = self._action_values(np.append(value, 0.0), objective.gamma).swapaxes(1, 2)
        tried = (q > -np.inf) & (self.visits > 0)[..., None]
        return merit_elsewhere(np.concatenate(q), np.concatenate(tried))

    def guided(self, merit: Floats) -> "Observed":
        """A state in which nothing was tried keeps only the action with the most merit."""
        best = most_merit(merit, (self.reward > -np.inf).swapaxes(1, 2))[:, None]
        kept = (self.visits > 0)[:, None] | (best == np.arange(merit.size)[:, None])
        return self._replace(reward=self._only(kept))

    def staged_policy(self, objective: Objective, least: int) -> Bools:
        """[T, A, N], with one action for each stage and state: of equals, what pays sooner."""
        steps = self.patience(objective, least)
        planned = objective.within(steps) if steps else objective.sooner()
        return _one_each(plan_greedy(self.rows, self.reward, Pass(planned)).policy)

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
        value, slack = self._worth(self._only(best), objective)
        for _, policy in self._impatient(objective, 4):
            earned = self._worth(self._only(policy), objective)[0]
            if earned > value + slack:
                best, value = policy, earned
        return best

    def _impatient(self, objective: Objective, steps: int) -> Iterator[tuple[int, Bools]]:
        """`steps`, twice that and so on, each with its stationary policy."""
        while 2 * steps <= objective.sweeps:
            yield steps, self._first_actions(objective.within(steps))
            steps *= 2

    def _action_values(self, later: Floats, gamma: float) -> Floats:
        q = np.empty(self.reward.shape)
        for i, layer in enumerate(q):
            expect(self.rows, i * layer.size, later, layer.ravel())
        return self.reward + gamma * q

    def _only(self, policy: Bools) -> Floats:
        return np.where(policy, self.reward, -np.inf)

    def _first_actions(self, objective: Objective) -> Bools:
        first = Pass(objective.sooner(), first_only=True)
        return _one_each(plan_greedy(self.rows, self.reward, first).policy)

    def _worth(
        self, reward: Floats, objective: Objective, then: Floats | float = 0
    ) -> tuple[float, float]:
        """The best value with these rewards, summed over all visits, and a negligible share.

        The states are worth `then` after the last stage.
        """
        values = np.zeros((2, 1, self.rows.base.size))
        values[0, 0, :-1] = then
        value = plan_greedy(self.rows, reward, Pass(objective, values, first_only=True)).value
        return float(self.visits[0] @ value), LOSS_TOLERANCE * float(self.visits[0] @ abs(value))


def _one_each(table: Bools) -> Bools:
    """Keep only the first of the actions chosen for each stage and state."""
    taken = np.zeros_like(table[:, 0])
    for chosen in table.swapaxes(0, 1):
        chosen &= ~taken
        taken |= chosen
    return table
