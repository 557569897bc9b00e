"""The agent against which a run is judged."""

import copy
from functools import cached_property
from typing import Any

import numpy as np

from ..agent import Agent
from ..masks import checked_mask
from ..spaces import Codec, codec
from ..task import Task


class RandomPlay(Agent):
    """Each action is drawn by the action space, or evenly from those that a mask allows."""

    def __init__(self, task: Task, seed: int, horizon: int | None) -> None:
        super().__init__(task, Agent.Options(), seed)
        self.horizon, self._space = horizon, copy.deepcopy(task.action_space)
        self._space.seed(seed)

    @cached_property
    def _actions(self) -> Codec:
        """Only masks need it, and not every space has one."""
        return codec(self._space, "action")

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        if action_mask is None:
            return self._space.sample()
        allowed = np.flatnonzero(checked_mask(action_mask, self._actions))
        return self._actions.decode(int(self.rng.choice(allowed)))

    def observe(self, *transition: Any, **named: Any) -> None:
        pass

    def exploit(self, observation: Any, step: int = 0, action_mask: Any = None) -> Any:
        return self.act(observation, action_mask)
