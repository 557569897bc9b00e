"""Posterior sampling (Strens, 2000): draw an MDP from the belief and play its optimal policy.

The paper's setting is that of Osband, Russo and Van Roy (2013), with their priors: Dirichlet(1 / S)
for each row, and normal-gamma for each reward.
"""

from dataclasses import dataclass
from typing import Any, Literal

from dmfp_core.acting import TabularAgent
from dmfp_core.acting.on_news import HeldSample
from dmfp_core.acting.schedule import EachEpisode, Schedule
from dmfp_core.belief.model import Model
from dmfp_core.belief.textbook import FixedPriors, NormalGammaRewards
from dmfp_core.errors import require
from dmfp_core.numerics.arrays import Bools

from .constants import MANY_STAND_INS, SettingOptions


@dataclass(frozen=True)
class SamplingOptions(SettingOptions):
    tolerance: float = 0.02
    """The share of a sampled row below which its unseen mass is no longer split."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1e-12 <= self.tolerance < 1, "tolerance must be from 1e-12 to below 1")

    def _authors(self) -> dict[str, Any]:
        return {"tolerance": 1e-4}


class Psrl(TabularAgent, chosen_by={"constants": "practical"}):
    """Posterior sampling (Strens, 2000): draw an MDP from the posterior, and play its best policy.

    A draw is followed for a whole episode if the stated time limit is at most 1,000 steps, and else
    for as many steps as the agent looks ahead. Once little is being learned, one draw may serve
    several episodes. With `fixed_policy=True` there is exactly one draw an episode.

    `constants="paper"` gives the algorithm and priors of Osband, Russo and Van Roy (2013).
    """

    @dataclass(frozen=True)
    class Options(SamplingOptions):
        constants: Literal["practical", "paper"] = "practical"
        """Our learned priors, or the paper's fixed ones, by default with a tolerance of 1e-4."""

    options: Options
    plans_when: Schedule = HeldSample
    _also_frozen = ("constants",)

    def plan(self, model: Model) -> Bools:
        return self.solve(model.sample(self.rng, self.options.tolerance))


class PaperPsrl(Psrl, chosen_by={"constants": "paper"}):
    plans_when, stand_ins = EachEpisode, MANY_STAND_INS
    fixed_priors = FixedPriors(NormalGammaRewards())

    def plan(self, model: Model) -> Bools:
        if isinstance(rewards := self.belief.reward_model, NormalGammaRewards):
            model = rewards.with_drawn_noise(model, self.rng)
        return super().plan(model)
