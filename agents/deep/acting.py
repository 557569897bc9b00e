"""How a deep agent gets from observations to actions, in one environment or in several."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from dmfp_core.agent import Agent
from dmfp_core.errors import DivergenceError
from dmfp_core.masks import checked_mask
from dmfp_core.numerics.arrays import Bools, Floats, Ints
from dmfp_core.spaces import Codec
from dmfp_core.wrapping.shown import Shown

from .building import repeatable_convolutions
from .learner import Learner
from .observations import Bytes, Packing, Singles
from .replay import Replay
from .return_scale import ReturnScale


class Acting(Agent):
    layout: Packing
    actions: Codec
    learner: Learner
    replay: Replay
    return_scale: ReturnScale
    _all_actions: Bools
    _masks: dict[int, Bools]
    """Of the state that each stream is in."""
    _shown: dict[int, Shown]
    _stream: int
    """Which of several environments the agent is dealing with."""

    @abstractmethod
    def scores(self, q: Singles) -> Singles:
        """What the agent maximises when it acts: [N, heads, actions] -> [N, actions]."""

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        packed, mask = self.layout.pack(observation), self._checked(action_mask)
        self._masks[self._stream] = mask
        self._shown[self._stream] = Shown(observation, packed, acted_on=True)
        return self.actions.decode(self.choose(packed, mask))

    def act_many(
        self,
        observations: Sequence[Any],
        action_masks: Sequence[Any] | None = None,
        streams: Sequence[int] | None = None,
    ) -> list[Any]:
        """An action for each of several environments, from one pass through the network.

        `streams` numbers them, by default from 0. Observe each one's step while `attending` to it.
        """
        n, actions = len(observations), []
        masks = [None] * n if action_masks is None else action_masks
        is_ours = n and (type(self).act, type(self).choose) == (Acting.act, Acting.choose)
        packed = np.concatenate(self._batches(observations)) if is_ours else None
        q = None if packed is None else self.packed_values(packed)
        for i, stream in enumerate(range(n) if streams is None else streams):
            with self.attending(stream):
                if packed is None or q is None:
                    actions.append(self.act(observations[i], masks[i]))
                else:
                    mask = self._masks[stream] = self._checked(masks[i])
                    self._shown[stream] = Shown(observations[i], packed[i], acted_on=True)
                    actions.append(self.actions.decode(self._pick(packed[i], q[i : i + 1], mask)))
        return actions

    @contextmanager
    def attending(self, stream: int) -> Iterator[None]:
        """Within this context, `act`, `observe` and `abandon_episode` concern that environment."""
        before, self._stream = self._stream, stream
        try:
            yield
        finally:
            self._stream = before

    def choose(self, observation: Bytes, mask: Bools) -> int:
        """The number of the action to take, given a packed observation and the allowed actions."""
        return self._pick(observation, self.packed_values(observation[None]), mask)

    def _pick(self, observation: Bytes, q: Singles, mask: Bools) -> int:
        """The action, given the network's values [1, heads, actions] of this observation."""
        return int(best_allowed(self.scores(self.believed(observation[None], q)), mask)[0])

    def believed(self, observations: Bytes, q: Singles) -> Singles:
        """The values that the agent acts on, given the network's."""
        return q

    def exploit(self, observation: Any, step: int = 0, action_mask: Any = None) -> Any:
        """The best action by the mean of the heads, with the averaged parameters."""
        means = self.q_values([observation], averaged=True).mean(axis=1)
        return self.actions.decode(int(best_allowed(means, self._checked(action_mask))[0]))

    def action_probabilities(
        self, observations: Sequence[Any], action_masks: Bools | None = None
    ) -> Floats:
        """The probability [observations, actions] with which `act` would now take each action."""
        masks = self._all_actions if action_masks is None else action_masks
        q = np.concatenate(
            [self.believed(x, self.packed_values(x)) for x in self._batches(observations)]
        )
        best = best_allowed(self.scores(q), masks)
        return np.equal.outer(best, np.arange(self.actions.size)).astype(float)

    def q_values(self, observations: Sequence[Any], averaged: bool = False) -> Singles:
        """Every head's values, [observations, heads, actions], in the units of the rewards.

        `averaged` takes them from the running average of the parameters, as `exploit` does.
        """
        return np.concatenate(
            [self.packed_values(x, averaged) for x in self._batches(observations)]
        )

    def _batches(self, observations: Sequence[Any]) -> list[Bytes]:
        packed = np.stack([self.layout.pack(observation) for observation in observations])
        return np.split(packed, range(1024, len(packed), 1024))

    def packed_values(self, packed: Bytes, averaged: bool = False) -> Singles:
        """`q_values`, of observations as the replay holds them."""
        learner = self.learner
        with torch.inference_mode(), repeatable_convolutions(learner.device):
            network = learner.average if averaged else learner.online
            q: Singles = learner.values(learner.inputs(packed), network)[0].cpu().numpy()
        if not np.isfinite(q).all():
            raise DivergenceError(f"the Q-values are not finite after {self.replay.added} steps")
        return q * np.float32(self.return_scale.unit)

    def _checked(self, mask: Any) -> Bools:
        return self._all_actions if mask is None else checked_mask(mask, self.actions)


def best_allowed(scores: Singles, masks: Bools) -> Ints:
    return np.asarray(np.where(masks, scores, -np.inf).argmax(axis=-1))
