"""Values at the anchors, and one backup from a real observation on to them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..belief.model import Model
from ..belief.rows import Rows, dot
from ..numerics.arrays import Bools, Floats
from ..numerics.jit import fast_kernel
from ..planning.backward import Pass
from ..planning.greedy import plan_greedy
from ..planning.objective import Objective
from .anchored import Anchored, unknown_share

_CAUTION = 2.0
"""The visits that playing gives to the worst anchor, over all the holds that it looks ahead."""


class Values(NamedTuple):
    """Entry k of `later` has the values of the anchors and of termination, with k holds to go."""

    anchored: Anchored
    gamma: float
    later: Floats
    lost: Floats
    """By k, the value of the outcome that has a row's prior mass."""
    share: Callable[[Floats], Floats] = unknown_share
    """That outcome's chance, from the visits."""

    @classmethod
    def of_policy(
        cls, anchored: Anchored, model: Model, objective: Objective, table: np.ndarray
    ) -> "Values":
        reward = model.reward_mean[0] - model.origin
        later = np.zeros((objective.sweeps, model.n_seen + 1))
        _evaluate(
            model.rows, reward, np.ascontiguousarray(table, np.float32), objective.gamma, later
        )
        return cls(anchored, objective.gamma, later, (later * model.rows.base).sum(axis=1))

    @classmethod
    def cautious(cls, anchored: Anchored, model: Model, objective: Objective) -> "Values":
        """The best, if the prior mass leads to the worst anchor. That keeps to what is known."""
        mass = _CAUTION / max(objective.length, 100)

        def share(visits: Floats) -> Floats:
            return mass / (mass + visits)

        reward, rows = model.reward_mean - model.origin, anchored.rows(share(anchored.visits))
        worst = plan_greedy(rows, reward, Pass(objective, first_only=True)).value.argmin()
        rows = rows._replace(base=1.0 * (np.arange(rows.base.size) == worst))
        later = np.zeros((objective.sweeps + 1, 1, rows.base.size))
        stages = len(plan_greedy(rows, reward, Pass(objective, later)).policy)
        later[stages:] = later[stages]
        return cls(anchored, objective.gamma, later[:-1, 0], later[:-1, 0, worst], share)

    def holds_left(self, steps: int) -> int:
        return min(-(-steps // self.anchored.hold), len(self.later))

    def of_actions(self, vectors: Floats, wanted: Bools, steps: int) -> Floats:
        """[A, observations], with so many `steps` to go, up to a constant. -inf if not `wanted`."""
        anchored, k = self.anchored, self.holds_left(steps) - 1
        x = anchored.outcomes_from(anchored.frame.points(vectors), wanted)
        terms = x.probability * self.later[k].take(x.successor)
        sums = np.append(0.0, terms).cumsum().take(x.start)
        share, ahead = self.share(anchored.visits_at(x.far)), sums[1:] - sums[:-1]
        q = x.reward + self.gamma * (ahead + share * (self.lost[k] - ahead))
        return np.where(wanted, q.reshape(wanted.shape), -np.inf)


@fast_kernel
def _evaluate(rows: Rows, reward: Floats, table: np.ndarray, gamma: float, later: Floats) -> None:
    (n_actions, n), (start, successor, probability, share, base, _) = reward.shape, rows
    for k in range(len(later) - 1):
        weights, ahead = table[min(k, len(table) - 1)], later[k]
        anywhere = dot(base, ahead)
        for s in range(n):
            total = value = 0.0
            for a in range(n_actions):
                if weights[a, s] > 0 and reward[a, s] > -np.inf:
                    row = a * n + s
                    mean, e = share[row] * anywhere, np.uint64(start[row])
                    while e < start[row + 1]:
                        mean, e = mean + probability[e] * ahead[successor[e]], e + np.uint64(1)
                    total += weights[a, s]
                    value += weights[a, s] * (reward[a, s] + gamma * mean)
            later[k + 1, s] = value / total if total else anywhere
