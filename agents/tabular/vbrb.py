"""Variance-based reward bonus (Sorg, Singh and Lewis, 2010):

    beta_R sqrt(Var r) + beta_P sqrt(sum over outcomes of Var P)

The unconfirmed constants are beta_R = 1 / sqrt(p) and beta_P = gamma S H / sqrt(p), where p is the
probability that optimism fails and H = 1 / (1 - gamma) or the horizon. The DMFP paper quotes them
from Sorg, Singh and Lewis, whose own text we could not read.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dmfp_core.acting import BonusAgent
from dmfp_core.acting.schedule import EachEpisode
from dmfp_core.belief.model import Model
from dmfp_core.belief.textbook import FixedPriors
from dmfp_core.errors import require
from dmfp_core.numerics.arrays import Floats

from .constants import (
    ScaledOptions,
)


class Vbrb(BonusAgent, chosen_by={"constants": "practical"}):
    @dataclass(frozen=True)
    class Options(ScaledOptions):
        scale: float = 0.5
        """beta_R, the multiple of the mean reward's deviation."""
        transition_weight: float = 0.05
        """beta_P / beta_R, in units of the reward range."""
        failure_probability: float = 0.9
        """p in the unconfirmed constants."""
        constants: Literal["practical", "unconfirmed"] = "practical"
        """Our tuned agent, or the guarantee's constants, unchecked, which ignore `scale`."""

        def __post_init__(self) -> None:
            super().__post_init__()
            require(self.transition_weight >= 0, "transition_weight must not be negative")
            require(0 < self.failure_probability <= 1, "failure_probability must lie in (0, 1]")

    options: Options
    pointwise = True

    def bonus(self, model: Model) -> Floats:
        weight = self.options.transition_weight * self.reward_span
        return self.options.scale * _deviations(model, weight)


class UnconfirmedVbrb(BonusAgent, chosen_by={"constants": "unconfirmed"}):
    Options = Vbrb.Options
    plans_when, fixed_priors = EachEpisode, FixedPriors()

    def bonus(self, model: Model) -> Floats:
        weight = self.gamma * self.objective.length * self.belief.n_states * self.reward_span
        return _deviations(model, weight) / math.sqrt(self.options.failure_probability)


def _deviations(model: Model, weight: float) -> Floats:
    return np.sqrt(model.reward_variance) + weight * np.sqrt(model.transition_variance())
