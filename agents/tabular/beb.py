"""Bayesian exploration bonus (Kolter and Ng, 2009): beta / (1 + n).

The paper has beta = 2 H^2, and counts in n the weight of its Dirichlet prior.
"""

from dataclasses import dataclass
from typing import Literal

from dmfp_core.acting import BonusAgent
from dmfp_core.acting.schedule import EachEpisode
from dmfp_core.belief.model import Model
from dmfp_core.belief.textbook import FixedPriors
from dmfp_core.numerics.arrays import Floats

from .constants import ScaledOptions


class Beb(BonusAgent, chosen_by={"constants": "practical"}):
    @dataclass(frozen=True)
    class Options(ScaledOptions):
        scale: float = 0.03
        """beta, in units of the reward range."""
        constants: Literal["practical", "paper"] = "practical"
        """Our tuned agent, or the paper's algorithm, which ignores `scale`."""

    options: Options
    pointwise = True

    def bonus(self, model: Model) -> Floats:
        return self.options.scale * self.reward_span / (1 + model.visits)


class PaperBeb(BonusAgent, chosen_by={"constants": "paper"}):
    Options = Beb.Options
    plans_when, fixed_priors = EachEpisode, FixedPriors()

    def bonus(self, model: Model) -> Floats:
        return 2 * self.objective.length**2 * self.reward_span / (1 + model.concentration)
