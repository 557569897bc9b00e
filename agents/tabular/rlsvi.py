"""Randomised least-squares value iteration, tabular: plan on rewards with normal noise added.

With rewards in [0, 1], n visits, h steps to go, t episodes and nu the mean reward's variance:

               the noise's variance                 drawn           rows, and rewards
    practical  nu + (scale H)^2 / (n + 1)           once a pair     our belief's means
    paper      S H^3 ln(2 H S A t) / (2 (n + 1))    for each stage  frequencies; 0 if untried
    tiapkin    h^2 / (4 (n + 1))                    for each stage  with one made-up visit

The paper is Russo's (2019), and keeps counts for each stage. In Tiapkin et al.'s experiments, the
made-up visit pays 0 and leads anywhere, and V is at most H. In the tuned form nu does the work.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from dmfp_core.acting import BonusAgent, TabularAgent
from dmfp_core.acting.on_news import HeldSample
from dmfp_core.acting.schedule import EachEpisode
from dmfp_core.belief.model import Model
from dmfp_core.belief.textbook import AverageRewards, FixedPriors
from dmfp_core.errors import require_memory
from dmfp_core.numerics.arrays import Floats
from dmfp_core.planning.clipped import plan_clipped
from dmfp_core.planning.greedy import plan_greedy

from .constants import (
    MANY_STAND_INS,
    ScaledOptions,
    by_stage,
    most_earned,
)


class Rlsvi(BonusAgent, chosen_by={"constants": "practical"}):
    @dataclass(frozen=True)
    class Options(ScaledOptions):
        scale: float = 5e-4
        """An untried pair's noise beyond the reward belief's, as a share of the value range."""
        constants: Literal["practical", "paper", "tiapkin"] = "practical"
        """Our tuned agent, the paper's algorithm, or that of Tiapkin et al.'s experiments. Only
        the first uses `scale`."""

        def _authors(self) -> dict[str, Any]:
            return by_stage(self) if self.constants == "paper" else {}

    options: Options
    plans_when = HeldSample

    def bonus(self, model: Model) -> Floats:
        size = self.options.scale * self.reward_span * self.objective.length
        variance = model.reward_variance + size**2 / (model.visits + 1)
        return np.sqrt(variance) * self.rng.standard_normal(variance.shape)


class RussoRlsvi(TabularAgent, chosen_by={"constants": "paper"}):
    Options = Rlsvi.Options
    plans_when, fixed_priors = EachEpisode, FixedPriors(AverageRewards(guess=0))

    def plan(self, model: Model) -> Any:
        h, states = self.objective.length, self.belief.n_states
        log = math.log(2 * h * states * self.belief.n_actions * self.plans)
        variance = self.reward_span**2 * states * h**3 * log / 2 / (model.visits + 1)
        reward = model.reward_mean - model.origin + _noise_by_stage(self, variance)
        return plan_greedy(model.as_seen().rows, reward, self.pending_pass).policy


class TiapkinRlsvi(TabularAgent, chosen_by={"constants": "tiapkin"}):
    Options = Rlsvi.Options
    plans_when, stand_ins = EachEpisode, MANY_STAND_INS
    fixed_priors = FixedPriors(AverageRewards(guess=0, made_up=1))

    def plan(self, model: Model) -> Any:
        to_go, gamma = self.objective.lengths, self.objective.gamma
        variance = (self.reward_span * self.objective.length / 2) ** 2 / (model.visits + 1)
        noise = _noise_by_stage(self, variance)[::-1] * (to_go / to_go[-1])[:, None, None]
        reward = (model.reward_mean - model.origin)[::-1] + noise

        def form(k: int, layer: int, mean: Floats, second: Floats) -> Floats:
            return np.asarray(reward[k] + gamma * mean)

        return plan_clipped(model, self.pending_pass, form, most_earned(self, model)).policy


def _noise_by_stage(agent: TabularAgent, variance: Floats) -> Floats:
    shape = agent.objective.horizon or 1, *variance.shape[1:]
    require_memory(32 * math.prod(shape), f"noise for each of {shape[0]:,} stages")
    return np.sqrt(variance) * agent.rng.standard_normal(shape)
