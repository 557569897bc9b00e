"""Deep Q-learning with an ensemble of heads: all that the three agents have in common.

Head b minimises  sum_i w[i, b] (Q_b(s_i, a_i) - y_i)^2,  y = r + gamma * (value of s'), where the
weights w are drawn once, when transition i is stored. A subclass says how it draws the weights,
which values it backs up and which it acts on.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from dmfp_core.agent import Agent, State, Task
from dmfp_core.arrays import Bools, Floats
from dmfp_core.checks import checked_reward
from dmfp_core.errors import DivergenceError, InputError, require, require_memory
from dmfp_core.masks import checked_mask, mask_after
from dmfp_core.spaces import codec

from .learner import Learner
from .network import Network
from .observations import Bytes, Packing, Singles
from .options import DeepOptions
from .replay import Field, Replay

MAX_ACTIONS = 65_536
"""The network has one output for each head and action."""

Slots = NDArray[np.int64]


class DeepAgent(Agent):
    extra_fields: ClassVar[dict[str, Field]] = {}
    """What a subclass stores with each transition."""

    def __init__(
        self, task: Task, options: DeepOptions, seed: int | None, heads: int, prior_scale: float
    ) -> None:
        super().__init__(task, options, seed)
        self.layout, self.actions = (
            Packing(task.observation_space),
            codec(task.action_space, "action"),
        )
        self.heads, n = heads, self.actions.size
        require(n <= MAX_ACTIONS, f"{n:,} actions are too many; the limit is {MAX_ACTIONS:,}")
        network = Network(self.layout, options.shared_layers, options.head_layers, heads, n)
        require_memory(36 * network.size, "the network and its optimiser")
        widths = sum(options.shared_layers) + heads * (sum(options.head_layers) + n)
        widths += self.layout.depth * self.layout.frame_bytes
        require_memory(32 * widths * options.batch_size, f"a batch_size of {options.batch_size:,}")
        fields: dict[str, Field] = {
            "action": (np.int64, ()),
            "reward": (np.float32, ()),
            "terminated": (np.bool_, ()),
            "mask": (np.bool_, (n,)),
            "next_mask": (np.bool_, (n,)),
            "weights": (np.float32, (heads,)),
            **self.extra_fields,
        }
        self.replay = Replay(
            options.replay_size, self.layout.depth, self.layout.frame_bytes, fields
        )
        self.learner = Learner(network, options, prior_scale, self.rng)
        self._all_actions = np.ones(n, dtype=bool)
        self._mask = self._all_actions  # of the state that the agent is in
        self._last: tuple[float, Singles] | None = None  # the latest loss and Q-values

    # What tells the agents apart.

    @abstractmethod
    def draw_weights(self) -> Floats:
        """The weight of a new transition in each head's loss."""

    @abstractmethod
    def scores(self, q: Singles) -> Singles:
        """What the agent maximises when it acts: [N, heads, actions] -> [N, actions]."""

    def backed_up(self, q: Singles) -> Singles:
        """What the targets are made of. By default each head backs up its own values."""
        return q

    def loss(self, q: Singles, targets: Singles, slots: Slots) -> tuple[float, Singles]:
        """The batch's mean loss over heads, and its derivative by q."""
        taken = np.arange(len(q)), slice(None), self.replay.columns["action"][slots]
        errors = q[taken] - targets
        weighted = errors * self.replay.columns["weights"][slots] / errors.size
        slope = np.zeros_like(q)
        slope[taken] = 2 * weighted
        return float(np.vdot(weighted, errors)), slope

    def store(self, observation: Bytes, next_observation: Bytes, **values: Any) -> None:
        self.replay.add(observation, next_observation, **values)

    # Acting.

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        packed, mask = self.layout.pack(observation), self._checked(action_mask)
        self._mask = mask
        return self.actions.decode(self.choose(packed, mask))

    def choose(self, observation: Bytes, mask: Bools) -> int:
        return int(_best(self.scores(self._q(observation[None])), mask)[0])

    def exploit(self, observation: Any, step: int = 0, action_mask: Any = None) -> Any:
        means = self.q_values([observation], averaged=True).mean(axis=1)
        return self.actions.decode(int(_best(means, self._checked(action_mask))[0]))

    def action_probabilities(
        self, observations: Sequence[Any], action_masks: Bools | None = None
    ) -> Floats:
        masks = self._all_actions if action_masks is None else action_masks
        best = _best(self.scores(self.q_values(observations)), masks)
        return np.equal.outer(best, np.arange(self.actions.size)).astype(float)

    def q_values(self, observations: Sequence[Any], averaged: bool = False) -> Singles:
        """Every head's values, [observations, heads, actions].

        `averaged` takes them from the running average of the parameters, as `exploit` does.
        """
        packed = np.stack([self.layout.pack(observation) for observation in observations])
        batches = np.split(packed, range(1024, len(packed), 1024))
        return np.concatenate([self._q(batch, averaged) for batch in batches])

    def _q(self, packed: Bytes, averaged: bool = False) -> Singles:
        q = self.learner.values(self.layout.unpack(packed), averaged)
        if not np.isfinite(q).all():
            raise DivergenceError(f"the Q-values are not finite after {self.replay.added} steps")
        return q

    # Learning.

    def observe(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool,
        truncated: bool,
        next_action_mask: Any = None,
    ) -> None:
        before, after = self.layout.pack(observation), self.layout.pack(next_observation)
        code, reward = self.actions.encode(action), checked_reward(reward)
        next_mask = mask_after(next_action_mask, self.actions, terminated, truncated)
        next_mask = self._all_actions if next_mask is None else next_mask
        if self.options.clip_rewards:
            reward = min(max(reward, -1.0), 1.0)
        require(abs(reward) < 1e30, f"the reward {reward} is too large for single precision")

        self.store(
            before, after, action=code, reward=reward, terminated=bool(terminated),
            mask=self._mask, next_mask=next_mask, weights=self.draw_weights(),
        )  # fmt: skip
        self._mask = next_mask
        steps = self.replay.added
        if steps >= self.options.warmup_steps and steps % self.options.update_every == 0:
            self.update(self.replay.sample(self.options.batch_size, self.rng))
        if terminated or truncated:
            self.abandon_episode()

    def abandon_episode(self) -> None:
        self._mask = self._all_actions

    @np.errstate(over="ignore", invalid="ignore")  # The check of the loss reports these.
    def update(self, slots: Slots) -> None:
        """One gradient step on the transitions in these slots of the replay."""
        inputs = self.layout.unpack(self.replay.observations(slots))
        q, target_q, chooser_q = self.learner.forward(inputs)
        loss, slope = self.loss(q, self.targets(target_q, chooser_q, slots), slots)
        if not math.isfinite(loss):
            raise DivergenceError(f"the loss is {loss} after {self.replay.added} steps")
        self.learner.descend(slope)
        self._last = loss, q

    def targets(self, target_q: Singles, chooser_q: Singles, slots: Slots) -> Singles:
        """[N, heads], or [N, 1] if the heads share them. A truncated step bootstraps as usual."""
        columns, values = self.replay.columns, self.backed_up(target_q)
        chooser = values if chooser_q is target_q else self.backed_up(chooser_q)
        best = _best(chooser, columns["next_mask"][slots, None])
        ahead = values[np.arange(len(best))[:, None], np.arange(best.shape[1]), best]
        ahead[columns["terminated"][slots]] = 0
        targets: Singles = columns["reward"][slots, None] + self.options.gamma * ahead
        return targets

    # Reporting and saving.

    def metrics(self) -> dict[str, float]:
        """Of the latest batch. The spread is the deviation over heads, averaged over pairs."""
        if self._last is None:
            return {}
        loss, q = self._last
        spread = float(q.std(axis=1).mean())
        return {"train/loss": loss, "train/mean_q": float(q.mean()), "train/head_spread": spread}

    def frozen_options(self) -> tuple[str, ...]:
        """The network has learned around its random prior, and the replay holds clipped rewards."""
        shaping = ("shared_layers", "head_layers", "heads", "prior_scale", "clip_rewards")
        return tuple(name for name in (*shaping, "replay_size") if hasattr(self.options, name))

    def state_dict(self) -> State:
        return {
            **{f"network.{key}": value for key, value in self.learner.state_dict().items()},
            **{f"replay.{key}": value for key, value in self.replay.state_dict().items()},
            "rng": self.rng.bit_generator.state,
        }

    def load_state_dict(self, state: State) -> None:
        try:
            self.restore(state)
        except KeyError as error:
            raise InputError(f"the saved state lacks {error}; is it another agent's?") from None

    def restore(self, state: State) -> None:
        self.learner.load_state_dict(_section(state, "network."))
        self.replay.load_state_dict(_section(state, "replay."))
        self.rng.bit_generator.state = state["rng"]
        self._mask, self._last = self._all_actions, None

    def _checked(self, mask: Any) -> Bools:
        return self._all_actions if mask is None else checked_mask(mask, self.actions)


def _best(scores: Singles, masks: Bools) -> NDArray[np.intp]:
    return np.asarray(np.where(masks, scores, -np.inf).argmax(axis=-1))


def _section(state: State, prefix: str) -> State:
    return {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}
