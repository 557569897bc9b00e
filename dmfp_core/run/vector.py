"""The loop between an agent and several environments at once."""

import copy
from collections import deque
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..checks import checked_reward
from ..errors import InputError, require
from ..masks import MaskSource, mask_source
from ..wrapping.gym_api import explain_old_step
from ..wrapping.taps import tapped
from .env_table import has_missing_actions, in_outer_actions
from .history import Episode
from .loop import Loop
from .members import Env, Members, OneOfVector

UNSTATED_LIMIT = 100_000
"""Where members cannot be cut from outside, an episode this long is recorded as ended."""
_SEEDS = 2**30  # Atari's own vector environment takes no seed above 2^31.
_NO_MASKS = (
    "action masks were asked for, but this vector environment gives no 'action_mask' in its info "
    "or observations; a method action_masks() is within reach of `num_envs`"
)


@dataclass
class _Stream:
    """A member's episode so far."""

    observation: Any
    mask: Any
    steps: int = 0


class VectorLoop(Loop):
    """Gives the episodes of the `members` in the order in which they end, without regret.

    `env` describes their task.
    """

    agent: Any

    def __init__(
        self, agent: Any, env: Env, members: Members, seed: int | None, action_masks: bool = False
    ) -> None:
        action_masks = action_masks or has_missing_actions(members.envs[0])
        super().__init__(agent, env, seed, action_masks, regret=None)
        self.members, self.limit = members, self.limit if members.can_cut else UNSTATED_LIMIT
        self._streams: dict[int, _Stream] = {}
        self._masks: dict[int, MaskSource] = {}
        self._totals = np.zeros(len(members.envs))
        self._is_tapped = np.zeros(len(members.envs), bool)
        for which, _ in members.scorers:
            self._is_tapped[which] = True
        self._ended: deque[Episode] = deque()
        self._next_seed: int | None = None

    def play(self, number: int, measure: bool = True) -> Episode:
        if self._next_seed is None:
            self._next_seed = self._first_seed + number
        with ExitStack() as stack:
            for which, env in self.members.scorers:
                stack.enter_context(tapped(env, partial(self._add_score, which)))
            try:
                while not self._ended:
                    self._start()
                    self._step()
            except ValueError as error:
                explain_old_step(error)
                raise
        return self._ended.popleft()

    @property
    def has_unreported(self) -> bool:
        return bool(self._ended)

    def _start(self) -> None:
        waiting = [i for i in range(len(self.members.envs)) if i not in self._streams]
        if not waiting:
            return
        first = self._next_seed or 0
        self._next_seed = first + len(waiting)
        seeds = {i: (first + k) % _SEEDS for k, i in enumerate(waiting)}
        for i, (observation, info) in self.members.start(seeds):
            self._streams[i] = _Stream(observation, self._mask_of(i, observation, info))
            self._totals[i] = 0
            with self.agent.attending(i):
                self.agent.abandon_episode()

    def _step(self) -> None:
        agent, streams, playing = self.agent, self._streams, sorted(self._streams)
        seen = [streams[i].observation for i in playing], [streams[i].mask for i in playing]
        chosen = agent.act_many(*seen, streams=playing) if playing else []
        actions = dict(zip(playing, chosen, strict=True))
        for i, (arrived, reward, terminated, truncated, info) in self.members.step(actions):
            stream, reward, terminated = streams[i], checked_reward(reward), bool(terminated)
            mask = stream.mask if terminated else self._mask_of(i, arrived, info)
            stream.steps += 1
            if not self._is_tapped[i]:
                self._totals[i] += reward
            cut = bool(truncated) or stream.steps == self.limit
            with agent.attending(i):
                agent.observe(
                    stream.observation, actions[i], reward, arrived, terminated, cut, mask
                )
            stream.observation, stream.mask = arrived, mask
            if terminated or cut:
                self._ended.append(Episode(stream.steps, float(self._totals[i]), None))
                stream.steps = self._totals[i] = 0
                if terminated or truncated or self.members.can_cut:
                    del streams[i]

    def _add_score(self, which: Any, _: Any, result: Any) -> None:
        self._totals[which] += result[1]

    def _mask_of(self, i: int, observation: Any, info: dict[str, Any]) -> Any:
        """A copy, since an environment may write each mask into one array."""
        if not self.action_masks:
            return None
        if i not in self._masks:
            env = self.members.envs[i]
            try:
                source = mask_source(env, observation, info)
            except InputError:
                require(not isinstance(env, OneOfVector), _NO_MASKS)
                raise
            self._masks[i] = in_outer_actions(source, env)
        return copy.deepcopy(self._masks[i](observation, info))
