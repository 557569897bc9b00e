"""Dynamic mean field programming: push the mean and variance of Q* through the Bellman equation.

In episode t the agent is greedy on mu + beta sqrt(2 ln(t + 1) nu). The factor grows because a
constant one lets some seeds keep a poor policy for good.

The variance of each mean reward is adjusted in two ways before it is propagated. A normal belief
is symmetric, so one large penalty would promise an equally large prize: its deviation is capped
at half the room above. And a rarely tried pair may prove to pay again and again, which a single
backup counts once: its variance is multiplied by 1 + novelty sqrt(t) / (1 + n)^3. That grows fast
enough for unseen states to be sought in the end, even behind rare transitions. It stops growing
after 3,000 episodes, since states that cannot be reached would otherwise be sought ever harder.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dmfp_core.arrays import Bools, Floats
from dmfp_core.belief.model import Model
from dmfp_core.errors import require
from dmfp_core.numerics.draws import new_stream
from dmfp_core.planning.idling import NO_IDLING, idling
from dmfp_core.planning.moments import plan_moments
from dmfp_core.tabular import TabularAgent

_GROWTH_EPISODES = 3000


class Dmfp(TabularAgent):
    @dataclass(frozen=True)
    class Options(TabularAgent.Options):
        beta: float = 0.5
        """Deviations of optimism, in units of sqrt(2 ln(t + 1)) in episode t."""
        variance: Literal["propagated", "paper"] = "propagated"
        """Carry uncertainty back from later states, or use the mean reward's alone."""
        maximum: Literal["clark", "exact"] = "clark"
        """Match moments two actions at a time, or integrate over all of them."""
        novelty: float = 0.7
        """How much the reward variance of a rarely tried pair is raised; 0 for not at all."""
        bounded: bool = True
        """Hope for no reward above the reward range. Ignored with a fixed reward prior."""
        move_on: bool = True
        """Vary untried actions over an episode's steps, in case one of them does nothing."""

        def __post_init__(self) -> None:
            super().__post_init__()
            require(min(self.beta, self.novelty) >= 0, "beta and novelty must not be negative")

    options: Options

    def plan(self, model: Model) -> Bools:
        options = self.options
        beta = options.beta * math.sqrt(2 * math.log(self.plans + 1))
        propagate, exact = options.variance == "propagated", options.maximum == "exact"
        adjusted = model._replace(reward_variance=self.reward_variance(model))
        idle = idling(model, self.horizon, new_stream(self.rng)) if options.move_on else NO_IDLING
        return plan_moments(adjusted, beta, self.objective, propagate, exact, idle)[0]

    def reward_variance(self, model: Model) -> Floats:
        variance = model.reward_variance
        if self.options.bounded and self.options.reward_prior is None:
            low, high = self.belief.reward_range
            room = high - np.minimum(model.reward_mean, min(max(0.0, low), high))
            variance = np.minimum(variance, room * room / 4)
        tries = 1 + model.visits
        weight = self.options.novelty * math.sqrt(min(self.plans, _GROWTH_EPISODES))
        return variance * (1 + weight / (tries * tries * tries))
