"""Bayesian exploration bonus (Kolter and Ng, 2009): beta / (1 + n), with beta = 2 H^2 there."""

from dataclasses import dataclass

from dmfp_core.arrays import Floats
from dmfp_core.belief.model import Model
from dmfp_core.tabular import BonusAgent

from .scaled import ScaledOptions


class Beb(BonusAgent):
    @dataclass(frozen=True)
    class Options(ScaledOptions):
        scale: float = 0.8
        """beta, in units of the reward range."""

    options: Options
    pointwise = True

    def bonus(self, model: Model) -> Floats:
        paper = self.options.constants == "paper"
        beta = 2 * self.objective.length**2 if paper else self.options.scale
        return beta * self.reward_span / (1 + model.visits)
