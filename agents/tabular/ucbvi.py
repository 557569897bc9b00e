"""UCBVI (Azar, Osband and Munos, 2017), with Q capped at the most that can still be earned.

With H the horizon times the reward range, n >= 1 visits and nu the mean reward's variance:

                 practical                                   paper, L = ln(5 S A T / 0.1)
    Hoeffding    sqrt(nu) + scale H / sqrt(n)                7 H L / sqrt(n)
    Bernstein    sqrt(nu) + scale (sqrt(Var V / n) + H / n)  sqrt(8 L Var V / n) + 14 H L / (3 n)
                                                             + H sqrt(8 / n)

T counts the steps so far. The paper's last term shrinks only after more visits than any run makes.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dmfp_core.arrays import Bools, Floats
from dmfp_core.belief.model import Model
from dmfp_core.planning.greedy import plan_greedy
from dmfp_core.planning.rows import Objective
from dmfp_core.tabular.optimistic import OptimisticAgent

from .scaled import ScaledOptions


class Ucbvi(OptimisticAgent):
    @dataclass(frozen=True)
    class Options(ScaledOptions):
        scale: float = 0.005
        """The multiple of the transition bonus."""
        bonus: Literal["hoeffding", "bernstein"] = "bernstein"
        """Bound the next value by its range, or by its variance."""

    options: Options

    def back_up(self, model: Model, objective: Objective, values: Floats | None) -> Bools:
        bonus, spread = self.bonuses(model)
        reward = model.reward_mean - model.origin + bonus
        top = model.scale.ceiling(self.objective.length, self.plans) - model.origin
        return plan_greedy(model.rows, reward, objective, spread, top, values)[0]

    def bonuses(self, model: Model) -> tuple[Floats, Floats]:
        """What is added to the reward, and the multiple of the next value's deviation."""
        n = np.maximum(model.visits, 1)
        root, h = 1 / np.sqrt(n), self.reward_span * self.objective.length
        hoeffding = self.options.bonus == "hoeffding"
        if self.options.constants == "paper":
            pairs = self.belief.n_states * self.belief.n_actions
            log = math.log(50 * pairs) + math.log(self.plans * self.replan_every)
            if hoeffding:
                return 7 * h * log * root, np.empty(0)
            return 14 * h * log / (3 * n) + math.sqrt(8) * h * root, math.sqrt(8 * log) * root
        scale, reward = self.options.scale, np.sqrt(model.reward_variance)
        if hoeffding:
            return reward + scale * h * root, np.empty(0)
        return reward + scale * h / n, scale * root
