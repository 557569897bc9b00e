"""The options that say what a tabular agent maximises, and when it plans."""

from dataclasses import dataclass

from ..agent import Agent
from ..belief import BeliefOptions
from ..errors import require

MAX_HORIZON = 1_000_000


@dataclass(frozen=True)
class ObjectiveOptions(Agent.Options):
    horizon: int | None = None
    """Steps in an episode. Default: the environment's time limit, else learned."""
    gamma: float | None = None
    """Discount. Given without a horizon, the objective is a future without end."""

    def __post_init__(self) -> None:
        gamma, horizon = self.gamma, self.horizon
        require(gamma is None or 0 <= gamma <= 1, f"gamma must lie in [0, 1], got {gamma}")
        require(not self.endless or (gamma or 0) <= 0.9999, "gamma above 0.9999 needs a horizon")
        require(
            horizon is None or 0 < horizon <= MAX_HORIZON,
            f"horizon must be from 1 to {MAX_HORIZON:,}",
        )

    @property
    def objective_gamma(self) -> float:
        return 1.0 if self.gamma is None else float(self.gamma)

    @property
    def endless(self) -> bool:
        return self.horizon is None and self.gamma not in (None, 1)


@dataclass(frozen=True)
class PlanningOptions(ObjectiveOptions, BeliefOptions):
    replan_every: int | None = None
    """With a discount and no horizon: the most steps between plans in an episode. Default: the
    lookahead; for a fixed policy the time limit, else 1 / (1 - gamma)."""
    stage_dependent: bool = False
    """Learn separate dynamics for each step of an episode. The policy is then fixed."""
    fixed_policy: bool = True
    """Plan once an episode, over all its steps, as the papers do."""
    tail: float = 5.0
    """The weight of the hope for outcomes not seen yet; 0 for none. Authors' settings have none."""
    neighbours: bool = True
    """Let observations that are whole numbers borrow from their neighbours, where that predicts
    better. Continuous ones always do."""

    def __post_init__(self) -> None:
        BeliefOptions.__post_init__(self)
        super().__post_init__()
        require(self.tail >= 0, "tail must not be negative")
        every, endless = self.replan_every, self.endless
        require(
            every is None or 0 < every <= MAX_HORIZON,
            f"replan_every must be from 1 to {MAX_HORIZON:,}",
        )
        require(endless or not every, "replan_every needs gamma < 1 and no horizon")
        require(not (endless and self.stage_dependent), "stage_dependent needs a horizon")


@dataclass(frozen=True)
class ReplanningOptions(PlanningOptions):
    fixed_policy: bool = False
    """Plan once an episode, over all its steps, as the papers do."""
