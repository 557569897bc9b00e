"""K-learning (O'Donoghue, 2021): a log-sum-exp backup, and a Boltzmann policy at temperature tau.

The bonus is (sigma^2 + h^2) / (2 tau max(n, 1)), h being the value still to come. In episode t,

    tau_t = sqrt( (sigma^2 + H^2) X (1 + ln t) / (4 H t ln A) )

The DMFP paper quotes the bonus. We could find no source for the schedule, so the setting with
sigma^2 = 1, X = S A H and counts for each stage is called unconfirmed. The tuned form multiplies h
and tau by `scale`, takes the belief's variance for sigma^2 / n, and counts in X only the pairs that
the belief holds. The optimised temperature minimises the value of the start, an upper bound.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from dmfp_core.acting import TabularAgent
from dmfp_core.acting.on_news import Patched
from dmfp_core.acting.schedule import EachEpisode, Schedule
from dmfp_core.agent import Task
from dmfp_core.belief.model import Model
from dmfp_core.belief.textbook import FixedPriors
from dmfp_core.errors import require
from dmfp_core.numerics.arrays import Floats
from dmfp_core.planning.backward import Pass, Solved
from dmfp_core.planning.soft import plan_soft

from .constants import (
    ScaledOptions,
    by_stage,
)


class KLearning(TabularAgent, chosen_by={"constants": "practical"}):
    @dataclass(frozen=True)
    class Options(ScaledOptions):
        scale: float = 0.005
        """The multiple of the scheduled temperature and of the value still to come."""
        temperature: Literal["scheduled", "optimised"] | float = "scheduled"
        """Fall with the episode, minimise the bound in each episode, or stay at this number."""
        constants: Literal["practical", "unconfirmed"] = "practical"
        """Our tuned agent, or the guarantee's constants, unchecked, which ignore `scale`."""

        def __post_init__(self) -> None:
            super().__post_init__()
            require(self.scale > 0, "scale must be positive")
            fixed = 1 if isinstance(self.temperature, str) else self.temperature
            require(fixed > 0, "temperature must be positive")

        def _authors(self) -> dict[str, Any]:
            return by_stage(self)

    options: Options
    plans_when: Schedule = Patched
    backup_cost = 2

    def __init__(self, task: Task, options: Options, seed: int | None = None) -> None:
        super().__init__(task, options, seed)
        self.tau = self._span = math.nan

    def plan(self, model: Model) -> Any:
        """Within a round, a temperature that was not given follows the range of the rewards."""
        stretch = self.reward_span / self._span if isinstance(self.options.temperature, str) else 1
        return self._solved(model, stretch * self.tau, self.pending_pass).policy

    def _prepare_round(self, model: Model) -> None:
        """Set the temperature."""
        (unit, pairs), h, t = self._unit_and_pairs(model), self.objective.length, self.plans
        decay = (1 + math.log(t)) / (4 * h * t * math.log(max(self.belief.n_actions, 2)))
        self._span = self.reward_span
        self.tau = unit * math.sqrt((1 + h**2) * pairs * decay)
        if not isinstance(self.options.temperature, str):
            self.tau = float(self.options.temperature)
        elif self.options.temperature == "optimised":
            from scipy.optimize import minimize_scalar

            start, whole = model.start, Pass(self.objective)
            best = minimize_scalar(
                lambda x: start @ self._solved(model, math.exp(x), whole).value,
                bounds=(math.log(self.tau) - 12, math.log(self.tau) + 12),
                options={"xatol": 0.02},
            )
            self.tau = math.exp(best.x)

    def _solved(self, model: Model, tau: float, asked: Pass) -> Solved:
        by_count = self._unit_and_pairs(model)[0] ** 2 / np.maximum(model.visits, 1)
        terms = self._reward_variance(model, by_count), by_count
        return plan_soft(model.rows, model.reward_mean - model.origin, *terms, tau, asked)

    def _unit_and_pairs(self, model: Model) -> tuple[float, float]:
        """The unit of h and tau, and X."""
        return self.reward_span * self.options.scale, model.visits.size

    def _reward_variance(self, model: Model, by_count: Floats) -> Floats:
        return model.reward_variance


class UnconfirmedKLearning(KLearning, chosen_by={"constants": "unconfirmed"}):
    plans_when, fixed_priors = EachEpisode, FixedPriors()

    def _unit_and_pairs(self, model: Model) -> tuple[float, float]:
        pairs = self.belief.n_states * self.belief.n_actions
        return self.reward_span, pairs * self.objective.length

    def _reward_variance(self, model: Model, by_count: Floats) -> Floats:
        return by_count
