"""Optimistic posterior sampling (Tiapkin et al., 2022): the best of J draws for every pair.

    Q_h(s, a) = max over j of ( r_j + p_j V_{h+1} ),        p_j ~ Dirichlet(counts, n0)

The n0 made-up visits lead to a state that pays the top reward from then on. The paper's setting is
its authors' code: J = 8, n0 = 1, and rewards from a Beta(1, 1) prior. The tuned one draws rewards
from our belief.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from dmfp_core.acting import TabularAgent
from dmfp_core.acting.on_news import HeldSample
from dmfp_core.acting.schedule import EachEpisode, Schedule
from dmfp_core.belief.model import Model
from dmfp_core.belief.textbook import BetaRewards, FixedPriors
from dmfp_core.errors import require, require_memory
from dmfp_core.numerics.arrays import Floats
from dmfp_core.planning.backward import Solved
from dmfp_core.planning.merged import merged, plan_merged

from .constants import SettingOptions


class Opsrl(TabularAgent, chosen_by={"constants": "practical"}):
    @dataclass(frozen=True)
    class Options(SettingOptions):
        samples: int = 3
        """J, the draws for each pair."""
        pseudo_count: float = 0.0003
        """n0, the made-up visits from each pair to the optimistic state."""
        constants: Literal["practical", "paper"] = "practical"
        """Our tuned agent, or its authors' code, by default with J = 8 and n0 = 1."""

        def __post_init__(self) -> None:
            super().__post_init__()
            require(0 < self.samples <= 10_000, "samples must be from 1 to 10,000")
            require(self.pseudo_count > 0, "pseudo_count must be positive")

        def _authors(self) -> dict[str, Any]:
            return {"samples": 8, "pseudo_count": 1.0}

    options: Options
    plans_when: Schedule = HeldSample
    _also_frozen = ("constants",)

    def plan(self, model: Model) -> Any:
        return self.solution(model).policy

    def solution(self, model: Model) -> Solved:
        """From fresh draws. Values count from the model's origin."""
        model, top = model.as_seen(), self.belief.reward_range[1] - model.origin
        count, objective = self.options.samples, self.pending_pass.objective
        n_rows, n, stages = model.visits.size, model.visits.shape[2], objective.lengths
        size = 48 * count * (n_rows + model.counts.size) + 8 * stages.size * n
        require_memory(size, f"{count:,} sampled MDPs")
        owner = np.repeat(np.arange(n_rows), np.diff(model.rows.start))
        base = np.append(np.zeros(n + 1), 1.0)  # the optimistic state comes after termination
        mdps = []
        for _ in range(count):
            weight = self.rng.standard_gamma(model.counts)
            made_up = self.rng.standard_gamma(self.options.pseudo_count, n_rows) + 1e-300
            total = made_up + np.bincount(owner, weight, n_rows)
            drawn = {"probability": weight / total[owner], "share": made_up / total, "base": base}
            reward = np.minimum(self.drawn_rewards(model) - model.origin, top + model.hope)
            mdps.append((model.rows._replace(**drawn), reward))
        values = np.zeros((stages.size + 1, 1, n + 2))
        values[1 if objective.horizon else 0 :, 0, -1] = max(top, 0) * stages
        asked = self.pending_pass._replace(values=values)
        return plan_merged(*merged(mdps), self.actions.size, asked)

    def drawn_rewards(self, model: Model) -> Floats:
        noise = self.rng.standard_normal(model.visits.shape)
        return model.reward_mean + np.sqrt(model.reward_variance) * noise


class PaperOpsrl(Opsrl, chosen_by={"constants": "paper"}):
    plans_when, fixed_priors = EachEpisode, FixedPriors(BetaRewards())

    def drawn_rewards(self, model: Model) -> Floats:
        if isinstance(rewards := self.belief.reward_model, BetaRewards):
            return rewards.sample(model, self.rng)
        return super().drawn_rewards(model)
