"""What the authors' settings share. docs/agents.md has the sources.

Each is a class of its own, which `constants` chooses. It has fixed priors in the place of our
learned ones, and plans over all the steps of an episode.
"""

from dataclasses import dataclass
from typing import Any

from dmfp_core.acting import TabularAgent
from dmfp_core.acting.options import ReplanningOptions
from dmfp_core.belief.model import Model
from dmfp_core.errors import require
from dmfp_core.task import DEFAULT_EPISODES

TUNED = "practical"
FAILURE_PROBABILITY = 0.1
"""The chance that a guarantee fails, which its paper leaves to the user."""
DRAWN_STAND_INS = 16
"""Unseen states differ in a sampled MDP, so several get draws of their own."""
MANY_STAND_INS = 256
"""In an authors' setting, up to this many unseen states have random draws of their own."""


def by_stage(options: Any) -> dict[str, Any]:
    """The default of an algorithm that keeps each stage's counts apart, where there are stages."""
    return {} if options.endless else {"stage_dependent": True}


@dataclass(frozen=True)
class BudgetOptions:
    total_episodes: int | None = None
    """For the paper's constants: how many episodes the run will have. Default: its budget."""
    total_steps: int | None = None
    """The same in steps. An agent that is told neither presumes 2,000 episodes."""

    def __post_init__(self) -> None:
        given = [x for x in (self.total_episodes, self.total_steps) if x is not None]
        require(len(given) < 2, "give total_episodes or total_steps, not both")
        require(
            all(0 < x <= 10**15 for x in given),
            "total_episodes and total_steps must be from 1 to 10^15",
        )

    def steps_in_all(self, horizon: int) -> int:
        """The T of a guarantee."""
        return self.total_steps or (self.total_episodes or DEFAULT_EPISODES) * horizon


@dataclass(frozen=True)
class SettingOptions(ReplanningOptions):
    constants: str = TUNED

    def _implied(self) -> dict[str, Any]:
        return {} if self.constants == TUNED else {"presumed_top": 1.0} | self._authors()

    def _authors(self) -> dict[str, Any]:
        """The other defaults of an authors' setting. The papers have rewards that can reach 1."""
        return {}


@dataclass(frozen=True)
class ScaledOptions(SettingOptions):
    """For the agents whose exploration has one size, which their authors' setting fixes."""

    scale: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.scale >= 0, "scale must not be negative")


def most_earned(agent: TabularAgent, model: Model) -> float:
    """The H of a paper's caps, less the origin. Where every step costs, it is one step's."""
    top: float = agent.belief.reward_range[1] - model.origin
    return max(top * agent.objective.length, top)
