"""DMFP with one thing changed at a time, for `dmfp benchmark regret --ablation`."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from dmfp_agents.tabular.dmfp import Dmfp
from dmfp_core.acting.on_news import OnNews
from dmfp_core.belief.model import Model
from dmfp_core.numerics.arrays import Floats
from dmfp_core.task import Task

ABLATED = f"{__name__}:Ablated"
ABLATIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "index": (ABLATED, {"without": "index", "beta": 0.1}),
    "margin": ("dmfp", {"beta": 0}),
    "tail": ("dmfp", {"tail": 0}),
    **{part: (ABLATED, {"without": part}) for part in ("focus", "effects", "local-updates")},
    "additions": ("dmfp", {"variance": "paper"}),
    "learned-prior": ("dmfp", {"prior_mass": 1}),
}
"""The agent and options that do without each thing."""


class Ablated(Dmfp):
    @dataclass(frozen=True)
    class Options(Dmfp.Options):
        without: Literal["index", "focus", "effects", "local-updates"] | None = None
        """The part to leave out. Without the index, z is sqrt(2 ln(t + 1)) for all pairs."""

    options: Options

    def __init__(self, task: Task, options: Options, seed: int | None = None) -> None:
        if options.without == "local-updates":
            self.plans_when = OnNews
        super().__init__(task, options, seed)

    def deviations(self, model: Model) -> Floats | float:
        if self.options.without == "index":
            return math.sqrt(2 * math.log(self.plans + 1))
        return super().deviations(model)

    def _renew_plan(self) -> None:
        self.belief.learn_prior()
        learned = self.belief.hierarchy
        if self.options.without == "focus":
            self.belief.hierarchy = learned._replace(focus=np.ones_like(learned.focus))
        if self.options.without == "effects":
            self.belief.hierarchy = learned._replace(effects=0 * learned.effects)
        super()._renew_plan()
