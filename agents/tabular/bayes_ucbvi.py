"""Bayes-UCBVI (Tiapkin et al., 2022): an upper quantile of the Dirichlet posterior, no bonus.

Each row has `pseudo_count` made-up visits to a state that pays the top reward from then on. The
quantile comes from a Bayesian bootstrap: every visit has an Exp(1) weight in each of B samples.

The slides know the rewards, keep counts for each stage, and have n0 in whole visits. Their setting
takes n0 = 1, and a learned reward's average, or the top if untried. They give no kappa and no B.
The tuned agent has a tiny n0, and takes the same quantile of our belief about rewards.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, ClassVar, Literal

import numpy as np

from dmfp_core.acting import TabularAgent
from dmfp_core.acting.on_news import Patched
from dmfp_core.acting.schedule import EachEpisode, Schedule
from dmfp_core.agent import State, Task
from dmfp_core.belief.evidence import grown
from dmfp_core.belief.model import Model
from dmfp_core.belief.textbook import AverageRewards, FixedPriors
from dmfp_core.errors import require, require_memory
from dmfp_core.numerics.draws import new_stream
from dmfp_core.planning.backward import Solved
from dmfp_core.planning.quantile import plan_quantile, top_up

from .constants import SettingOptions, by_stage


class BayesUcbvi(TabularAgent, chosen_by={"constants": "practical"}):
    """Draws all weights afresh in each round."""

    @dataclass(frozen=True)
    class Options(SettingOptions):
        kappa: float = 0.7
        """The level of the quantile."""
        pseudo_count: float = 0.003
        """n0, the made-up visits from each pair to the optimistic state."""
        samples: int = 64
        """B, the number of bootstrap samples."""
        constants: Literal["practical", "slides"] = "practical"
        """Our tuned agent, or the slides' algorithm, by default with n0 = 1 and kappa = 0.85."""

        def __post_init__(self) -> None:
            super().__post_init__()
            require(0 < self.kappa < 1, "kappa must lie strictly between 0 and 1")
            require(self.pseudo_count > 0, "pseudo_count must be positive")
            require(0 < self.samples <= 10**6, "samples must be from 1 to 1,000,000")

        def _authors(self) -> dict[str, Any]:
            own = {"kappa": 0.85, "pseudo_count": 1.0}
            return own | by_stage(self)

    options: Options
    plans_when: Schedule = Patched
    backup_cost = 4
    _also_frozen: ClassVar[tuple[str, ...]] = ("constants",)

    def __init__(self, task: Task, options: Options, seed: int | None = None) -> None:
        super().__init__(task, options, seed)
        self._weights, self._drawn = np.zeros((1, 2, options.samples)), np.zeros(1)

    def _prepare_round(self, model: Model) -> None:
        self._forget_states()

    def _forget_states(self) -> None:
        self._weights[:, 0], self._drawn[:] = 0, 0

    def plan(self, model: Model) -> Any:
        return self.solution(model).policy

    def solution(self, model: Model) -> Solved:
        """It first gives weights to the visits that have none. Values count from the origin."""
        options, model = self.options, model.as_seen()
        top, edges = self.belief.reward_range[1] - model.origin, int(model.edge.max(initial=0)) + 1
        require_memory(32 * edges * options.samples, "the bootstrap weights")
        self._weights, self._drawn = grown(self._weights, edges), grown(self._drawn, edges)
        seen, n0 = (model.rows.start, model.edge, model.counts), float(options.pseudo_count)
        top_up(*seen, self._weights, self._drawn, n0, new_stream(self.rng))
        lift = NormalDist().inv_cdf(options.kappa) * np.sqrt(model.reward_variance)
        reward = np.minimum(model.reward_mean - model.origin + lift, top + model.hope)
        return plan_quantile(model, self._weights, reward, top, options.kappa, self.pending_pass)


class IncrementalBayesUcbvi(BayesUcbvi):
    """Keeps its weights, and draws only those of the new visits."""

    _also_frozen = ("constants", "pseudo_count", "samples")

    def _prepare_round(self, model: Model) -> None:
        pass

    def state_dict(self) -> State:
        return super().state_dict() | {"weights": self._weights, "drawn": self._drawn}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self._weights, self._drawn = np.array(state["weights"]), np.array(state["drawn"])


class SlidesBayesUcbvi(BayesUcbvi, chosen_by={"constants": "slides"}):
    plans_when, fixed_priors = EachEpisode, FixedPriors(AverageRewards(guess=1))


class SlidesIncrementalBayesUcbvi(SlidesBayesUcbvi, IncrementalBayesUcbvi):
    pass
