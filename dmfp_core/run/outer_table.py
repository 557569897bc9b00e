"""An environment's table as the agent meets it, and the agent's episodes in its numbering."""

from typing import Any

import gymnasium as gym
import numpy as np

from ..errors import require
from ..masks import checked_mask
from ..mdp.known import Mdp
from ..spaces import codec, has_reals
from . import wrappers
from .env_table import action_masks
from .episode import Played
from .table_check import Trajectory


class OuterTable:
    """Refuses wrappers through which the inner environment's table, `inner`, may not hold."""

    def __init__(self, env: gym.Env[Any, Any], inner: Mdp, masks: bool) -> None:
        wrappers.require_listed_rewards(env, inner)
        require(not has_reals(env.observation_space), "a wrapper has made its states continuous")
        self._observations = codec(env.observation_space)
        self._actions = codec(env.action_space, "action")
        self.inner_actions = wrappers.action_codes(env, inner.n_actions)
        codes = wrappers.observation_codes(env, inner.n_states)
        self.states = None if codes is None else {code: state for state, code in enumerate(codes)}
        """The table's state for each observation code; None if it is the code."""
        self.mdp = wrappers.with_actions(inner, self.inner_actions)
        self.allowed = np.ones((inner.n_states, self.mdp.n_actions), bool)
        if masks:
            self.allowed = action_masks(env, inner)[:, self.inner_actions]
        wrappers.require_vouched(env)

    def state(self, observation: Any) -> int:
        """The table's state, or -1."""
        code = self._observations.encode(observation)
        return self.states.get(code, -1) if self.states else code

    def has_mask(self, observation: Any, mask: Any) -> bool:
        allowed = self.allowed[self.state(observation)]
        return bool(checked_mask(mask, self._actions).tobytes() == allowed.tobytes())

    def numbered(self, played: Played) -> Trajectory:
        observations, actions, rewards, terminated, numbered = played
        if numbered:
            return numbered
        if self.states:
            states = np.array(list(map(self.state, observations)))
        else:
            states = self._observations.encode_all(observations)
        return Trajectory(states, self._actions.encode_all(actions), np.array(rewards), terminated)
