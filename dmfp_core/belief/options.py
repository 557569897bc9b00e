"""The options that every agent with a belief has."""

from dataclasses import dataclass

from ..checks import MAX_REWARD, number, reward_bounds
from ..errors import require


@dataclass(frozen=True)
class BeliefOptions:
    """The priors and limits of a `Belief`. Every model-based agent has these among its options."""

    reward_range: tuple[float, float] | None = None
    """Lowest and highest mean reward. Default: the environment's, else that of the rewards seen."""
    prior_mass: float | None = None
    """Total Dirichlet concentration of a row, spread evenly over the declared states and
    termination. Default: a learned prior, under which a state's actions share evidence."""
    reward_prior: tuple[float, float] | None = None
    """Mean and deviation of the normal prior over a mean reward. Default: learned."""
    reward_noise: float | None = None
    """Deviation of a reward about its mean. Default: learned."""
    max_states: int = 1_000_000
    """The most distinct states to keep; one more is an error."""
    presumed_top: float | None = None
    """With no declared range, presume that rewards reach this size. Default: presume no unit."""

    def __post_init__(self) -> None:
        reward_bounds("`reward_range`", self.reward_range)
        require(self.prior_mass is None or self.prior_mass > 0, "prior_mass must be positive")
        number("`prior_mass`", self.prior_mass or 0, 0, 1e100)
        mean, deviation = self.reward_prior or (0, 1)
        number("the mean in `reward_prior`", mean, -MAX_REWARD, MAX_REWARD)
        number("the deviation in `reward_prior`", deviation, 1 / MAX_REWARD, MAX_REWARD)
        number("`reward_noise`", self.reward_noise or 0, 0, MAX_REWARD)
        number("`presumed_top`", self.presumed_top or 0, -MAX_REWARD, MAX_REWARD)
        require(self.max_states > 0, "max_states must be positive")
