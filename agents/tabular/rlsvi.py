"""Randomised least-squares value iteration, tabular: plan on rewards with normal noise added.

The noise has variance nu + (scale H)^2 / (n + 1), where nu is the mean reward's variance and H
the horizon times the reward range. Russo's (2019) guarantee takes S H^3 ln(2 H S A t) / 2 over
n + 1. A pair gets one draw for all the stages that share its counts.
"""

import math
from dataclasses import dataclass

import numpy as np

from dmfp_core.arrays import Floats
from dmfp_core.belief.model import Model
from dmfp_core.tabular import BonusAgent

from .scaled import ScaledOptions


class Rlsvi(BonusAgent):
    @dataclass(frozen=True)
    class Options(ScaledOptions):
        scale: float = 5e-4
        """An untried pair's noise beyond the reward belief's, as a share of the value range."""

    options: Options
    holds_sample = True

    def bonus(self, model: Model) -> Floats:
        length, states = self.objective.length, self.belief.n_states
        if self.options.constants == "paper":
            log = math.log(2 * length * states * self.belief.n_actions * self.plans)
            variance = self.reward_span**2 * states * length**3 * log / 2 / (model.visits + 1)
        else:
            size = self.options.scale * self.reward_span * length
            variance = model.reward_variance + size**2 / (model.visits + 1)
        return np.sqrt(variance) * self.rng.standard_normal(variance.shape)
