"""Posterior sampling (Strens, 2000): draw an MDP from the belief and play its optimal policy."""

from dataclasses import dataclass

from dmfp_core.arrays import Bools
from dmfp_core.belief.model import Model
from dmfp_core.errors import require
from dmfp_core.planning.greedy import plan_greedy
from dmfp_core.planning.sampling import sample_mdp
from dmfp_core.tabular import TabularAgent
from dmfp_core.tabular.optimistic import ReplanningOptions


class Psrl(TabularAgent):
    @dataclass(frozen=True)
    class Options(ReplanningOptions):
        tolerance: float = 0.02
        """The share of a sampled row below which its unseen mass is no longer split."""

        def __post_init__(self) -> None:
            super().__post_init__()
            require(1e-12 <= self.tolerance < 1, "tolerance must be from 1e-12 to below 1")

    options: Options
    holds_sample = True
    stand_ins = 16  # Unseen states differ in a sample, so several get draws of their own.

    def plan(self, model: Model) -> Bools:
        rows, reward = sample_mdp(model, self.rng, self.options.tolerance)
        return plan_greedy(rows, reward - model.origin, self.objective)[0]
