"""Between an environment's observations and actions, and the numbers that a table has for them."""

import math
from bisect import bisect_right
from itertools import accumulate
from operator import mul
from typing import Any

from gymnasium.spaces import Discrete

from ..agent import Agent
from ..checks import MAX_REWARD, checked_reward
from ..errors import InputError, require
from ..masks import checked_mask
from ..numerics.arrays import Bools
from ..spaces import Codec, codec
from ..task import Task
from ..wrapping.shown import Shown, code_before

MAX_ACTIONS = 100_000


class FiniteSpaces:
    """Encodes what an agent is given, refuses what lies outside the spaces, and draws actions."""

    def __init__(self, task: Task, observations: Codec | None = None) -> None:
        self.actions = codec(task.action_space, "action")
        self.observations = observations or codec(task.observation_space)
        require(
            self.actions.size <= MAX_ACTIONS,
            f"there are more than {MAX_ACTIONS:,} actions; offer fewer with `action_bins`",
        )
        self.plain = all(
            isinstance(x, Discrete) and x.start == 0
            for x in (task.observation_space, task.action_space)
        )
        """Observations and actions are their own codes."""
        self._shown: Shown | None = None
        self._uniforms: list[float] = []

    def situation(self, observation: Any, action_mask: Any) -> tuple[Any, Bools | None]:
        """The code and the mask to act on."""
        mask = None if action_mask is None else checked_mask(action_mask, self.actions)
        code = self.observations.encode(observation)
        if type(observation) is not int:
            self._shown = Shown(observation, code, acted_on=True)
        return code, mask

    def transition(
        self, observation: Any, action: Any, reward: float, arrived: Any
    ) -> tuple[Any, int, float, Any]:
        if (  # the usual step needs no conversion, and five calls would cost more than it does
            self.plain
            and type(observation) is type(arrived) is type(action) is int
            and type(reward) is float
            and 0 <= observation < (n := self.observations.size)
            and (0 <= arrived < n and 0 <= action < self.actions.size)
            and abs(reward) < MAX_REWARD
        ):
            return observation, action, reward, arrived
        code, next_code = map(self.observations.encode, (observation, arrived))
        action, reward = self.actions.encode(action), checked_reward(reward)
        code = code_before(self._shown, observation, code)
        self._shown = Shown(arrived, next_code, acted_on=False)
        return code, action, reward, next_code

    def draw(self, weights: list[Any], mask: Bools | None, agent: Agent) -> Any:
        """An action by its weight, within the mask. Where that leaves none, any allowed one."""
        if mask is not None:
            weights = list(map(mul, allowed := mask.tolist(), weights))
            weights = weights if any(weights) else allowed
        if weights.count(0) == len(weights) - 1 and 1 in weights:
            return self.actions.decode(weights.index(1))
        if not self._uniforms:
            self._uniforms = agent.rng.random(32).tolist()
        edges = list(accumulate(weights))
        if not 0 < edges[-1] < math.inf:
            raise InputError(
                "the weights of a state's actions must be finite and not all 0, "
                f"but {type(agent).__name__} has {weights}"
            )
        return self.actions.decode(bisect_right(edges, self._uniforms.pop() * edges[-1]))

    def close_episode(self) -> None:
        """Nothing is carried into the next episode, so a checkpoint need hold none of it."""
        self._uniforms, self._shown = [], None
