"""How long an agent takes to solve DeepSea."""

from typing import Any

from dmfp.experiments.runs import new_loop
from dmfp.experiments.settings import Settings
from dmfp_envs.tasks.deep_sea import solved_at

_LEFT_DIAGONAL = 0.1
"""Going left from the diagonal has a gap above 0.3. All other gaps of an episode sum to 0.01."""


def episodes_to_solve(
    agent: str, size: int, stochastic: bool, seed: int, episodes: int = 10_000, **options: Any
) -> int | None:
    """By bsuite's rule, on the layout that the seed draws."""
    kwargs = {"size": size, "stochastic": stochastic, "layout_seed": seed}
    settings = Settings(agent, "dmfp/DeepSea-v0", seed, options, kwargs, regret="gaps")
    with new_loop(settings) as loop:
        left = ((episode.regret or 0) > _LEFT_DIAGONAL for episode in loop.episodes(episodes))
        return solved_at(left, stochastic)
