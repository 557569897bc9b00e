"""Certainty equivalence: act as if the posterior mean were the truth.

It explores only by the hope that all agents share, and not at all with `tail=0`.
"""

from dmfp_core.acting import BonusAgent
from dmfp_core.belief.model import Model


class CertaintyEquivalence(BonusAgent):
    pointwise = True

    def bonus(self, model: Model) -> float:
        return 0.0
