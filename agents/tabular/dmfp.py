"""Dynamic mean field programming: push the mean and variance of Q* through the Bellman equation.

In round t the agent is greedy on mu + beta sqrt(2 ln(t + 1) nu). The factor grows because a
constant one lets some seeds keep a poor policy for good.

The variance of each mean reward is adjusted in two ways before it is propagated. A normal belief
is symmetric, so one large penalty would promise an equally large prize: its deviation is capped
at half the room above. And a rarely tried pair may prove to pay again and again, which a single
backup counts once: its variance is multiplied by 1 + novelty sqrt(t) / (1 + n)^3. That grows fast
enough for unseen states to be sought in the end, even behind rare transitions. It stops growing
after 3,000 rounds, since states that cannot be reached would otherwise be sought ever harder.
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
from dmfp_core.planning.moments import Rule, plan_moments
from dmfp_core.planning.rows import Objective
from dmfp_core.tabular.optimistic import OptimisticAgent, ReplanningOptions
from dmfp_core.task import Task

_GROWTH_ROUNDS = 3000


class Dmfp(OptimisticAgent):
    @dataclass(frozen=True)
    class Options(ReplanningOptions):
        beta: float = 0.5
        """Deviations of optimism, in units of sqrt(2 ln(t + 1)) in round t."""
        variance: Literal["propagated", "paper"] = "propagated"
        """Carry uncertainty back from later states, or use the mean reward's alone."""
        maximum: Literal["clark", "exact"] = "clark"
        """Match moments two actions at a time, or integrate over all of them."""
        novelty: float = 0.7
        """How much the reward variance of a rarely tried pair is raised; 0 for not at all."""
        bounded: bool = True
        """Hope for no reward above the reward range. Ignored with a fixed reward prior."""
        move_on: bool = True
        """With a fixed policy, vary untried actions over the steps, in case one does nothing."""

        def __post_init__(self) -> None:
            super().__post_init__()
            require(min(self.beta, self.novelty) >= 0, "beta and novelty must not be negative")

    options: Options
    value_moments = 2

    def __init__(self, task: Task, options: Options, seed: int | None = None) -> None:
        super().__init__(task, options, seed)
        self.backup_cost = 20 if options.maximum == "exact" else 1

    def back_up(self, model: Model, objective: Objective, values: Floats | None) -> Bools:
        options = self.options
        beta = options.beta * math.sqrt(2 * math.log(self.plans + 1))
        propagate, exact = options.variance == "propagated", options.maximum == "exact"
        rule = Rule(beta, propagate, exact, *self.reward_limits(model))
        adjusted = model._replace(reward_variance=self.reward_variance(model))
        moves_on = options.move_on and self.fixed_steps
        idle = idling(model, objective.horizon, new_stream(self.rng)) if moves_on else NO_IDLING
        return plan_moments(adjusted, rule, objective, idle, values)[0]

    def reward_limits(self, model: Model) -> tuple[float, float]:
        """The least and the most that a step can pay: the range, unless the belief overrules it."""
        low, high = self.belief.reward_range
        if self.options.reward_prior:
            mean, deviation = self.options.reward_prior
            low, high = min(low, mean - 3 * deviation), max(high, mean + 3 * deviation)
        return float(low), float(max(high, model.reward_mean.max()))

    def reward_variance(self, model: Model) -> Floats:
        variance = model.reward_variance
        if self.options.bounded and self.options.reward_prior is None:
            low, high = self.belief.reward_range
            room = high - np.minimum(model.reward_mean, min(max(0.0, low), high))
            variance = np.minimum(variance, room * room / 4)
        tries = 1 + model.visits
        weight = self.options.novelty * math.sqrt(min(self.plans, _GROWTH_ROUNDS))
        return variance * (1 + weight / (tries * tries * tries))
