"""How long an agent takes to solve DeepSea."""

from dmfp_core.numerics.arrays import Floats
from dmfp_envs.tasks.deep_sea import solved_at

_LEFT_DIAGONAL = 0.1
"""Going left from the diagonal has a gap above 0.3. All other gaps of an episode sum to 0.01."""


def episodes_to_solve(gaps: Floats, stochastic: bool = False) -> int | None:
    """By bsuite's rule, from each episode's regret by gaps."""
    return solved_at(gaps > _LEFT_DIAGONAL, stochastic)


def late_on_diagonal(gaps: Floats) -> float:
    """The share of the last 100 episodes that never chose to leave it.

    In the stochastic sea a slip ends the chance to leave, so the rule can be met with no prize won.
    """
    return float((gaps[-100:] <= _LEFT_DIAGONAL).mean())
