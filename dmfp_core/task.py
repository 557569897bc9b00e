"""What an agent is told about its task before it acts."""

from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym

from .checks import reward_bounds
from .errors import require
from .wrapping.chain import reward_range, time_limit
from .wrapping.gym_api import FROM_OLD_GYM
from .wrapping.view import View

STEP_BOUND = 10_000
"""Where the loop cuts an episode of an environment that states no time limit."""
DEFAULT_HORIZON = 200
"""The length of an episode where one is needed, and nothing is known."""
DEFAULT_EPISODES = 2000
"""The budget of a run that is given none."""


@dataclass(frozen=True)
class Task:
    """All that an agent may know before it acts. It never holds the environment itself."""

    observation_space: gym.Space[Any]
    """The Gymnasium space of the observations."""
    action_space: gym.Space[Any]
    """The Gymnasium space of the actions."""
    time_limit: int | None = None
    """The most steps in an episode, or None if the environment states no limit."""
    reward_range: tuple[float, float] | None = None
    """The lowest and highest mean reward, or None if the environment declares no range."""
    limit_is_bound: bool = False
    """`time_limit` is only where the loop would cut; the environment may have a hidden one."""
    view: View = field(default=View({}, [], []), compare=False, repr=False)
    """The bins and the normalisers' statistics, which are saved with the agent."""

    def __post_init__(self) -> None:
        if self.reward_range is not None and self.reward_range[0] != self.reward_range[1]:
            reward_bounds("the task's reward_range", self.reward_range)

    @classmethod
    def of(cls, env: gym.Env[Any, Any]) -> "Task":
        """Read the task from an environment and its wrappers."""
        require_single(env)
        spaces = env.observation_space, env.action_space
        return cls(*spaces, time_limit(env), reward_range(env), view=View.of(env))

    @property
    def stated_limit(self) -> int | None:
        """The time limit, or None if it is only where the loop would cut."""
        return None if self.limit_is_bound else self.time_limit


def require_single(env: object) -> None:
    require(
        not isinstance(env, gym.vector.VectorEnv),
        "this is a vector environment; pass a single one, made by gymnasium.make "
        "(`num_envs` trains a deep agent on copies of it)",
    )
    is_old = any(x.__module__.startswith("gym.") for x in type(env).__mro__)
    message = f"{type(env).__name__} is not a gymnasium.Env" + f": {FROM_OLD_GYM}" * is_old
    require(isinstance(env, gym.Env), message)
    for name in ("observation_space", "action_space"):
        require(isinstance(getattr(env, name, None), gym.Space), f"the environment has no {name}")
