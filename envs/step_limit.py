"""Let `max_episode_steps` in `gymnasium.make` set the horizon of our tasks.

A task's default limit depends on its arguments, so it cannot be registered, and Gymnasium does not
tell an environment the limit that was asked for. So the tasks are registered with the limit `OWN`,
and this wrapper, which Gymnasium applies last, sees what became of it.
"""

from typing import Any

import gymnasium as gym

from .limits import MAX_HORIZON

OWN = MAX_HORIZON + 1


class OneLimit(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        task: Any = env.unwrapped
        if not isinstance(env, gym.wrappers.TimeLimit):  # max_episode_steps=-1
            task.horizon = None
        elif env._max_episode_steps == OWN:
            self.env = gym.wrappers.TimeLimit(env.env, task.horizon)
        else:
            task.horizon = env._max_episode_steps
