"""How much more an agent's plans expect than its belief does, for those who watch it explore."""

import math

import numpy as np

from ..agent import State
from ..belief.model import Model
from ..numerics.arrays import Floats
from ..planning.backward import Pass
from ..planning.greedy import plan_greedy
from ..planning.objective import Objective

_SHARE = 1 / 20
"""Of the work of planning, the most that measuring may add; and the growth between measures."""
_FREE_WORK = 1e7


def mean_values(model: Model, objective: Objective) -> Floats:
    """The best values in the posterior mean MDP, with no hope, counted from the model's origin."""
    asked = Pass(objective, first_only=True)
    return plan_greedy(model.rows, model.reward_mean - model.origin, asked).value


class Outlook:
    def __init__(
        self,
        plans: int = 0,
        optimism: float | None = None,
        due: int = 0,
        credit: float = _FREE_WORK,
    ) -> None:
        self.plans, self.optimism = plans, optimism
        """The plans made. For the last one measured, its value of the start less the mean MDP's."""
        self._round, self._credit = due, credit

    def note(
        self, model: Model, asked: Pass, whole: Objective, rounds: int, unit: float = 1.0
    ) -> None:
        """After a plan on `model` and its hope. One that covers less than `whole` only counts.

        A step of the model pays `unit` times its reward.
        """
        work = asked.objective.sweeps * (model.visits.size + model.rows.successor.size)
        self.plans, self._credit = self.plans + 1, self._credit + _SHARE * work
        is_due = rounds >= self._round and self._credit > 0
        if is_due and asked.solved and asked.objective.sweeps == whole.sweeps:
            self._round, self._credit = math.floor(rounds * (1 + _SHARE)) + 1, self._credit - work
            n = max(model.n_seen, 1)  # before the first step, a stand-in is the start
            gap = asked.solved[-1][:, :n].sum(axis=0) - mean_values(model, whole)[:n]
            self.optimism = unit * float(np.average(gap, weights=model.start[:n]))

    def state_dict(self) -> State:
        return {"outlook": [self.plans, self.optimism, self._round, self._credit]}
