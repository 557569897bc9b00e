"""Deep Q-learning with an ensemble of heads: all that the agents have in common.

A subclass says how it weighs a transition, what it hopes for and what it acts on. `update.py` has
the equations.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from dmfp_core.agent import State, Task
from dmfp_core.checks import checked_reward
from dmfp_core.errors import InputError, require, require_memory
from dmfp_core.masks import mask_after
from dmfp_core.neighbours.coordinates import is_vector
from dmfp_core.neighbours.novelty import latest, share_far_from_earlier
from dmfp_core.numerics.arrays import Floats
from dmfp_core.spaces import codec, has_reals
from dmfp_core.wrapping.shown import Shown, code_before

from .acting import Acting
from .discount import Discount
from .learner import Learner
from .observations import Bytes, Packing, hashed
from .options import USUAL_GAMMA, DeepOptions
from .replay import Field, Replay, Slots
from .return_scale import ReturnScale
from .state import prefixed, section
from .update import Hope, Minibatch, descend, finite_loss, gather, optimistic, weighted_regression

MAX_ACTIONS = 65_536
"""The network has one output for each head and action."""
_FIRST_FIT, _LAST_FIT = 64, 4096


class DeepAgent(Acting):
    """The base of the deep agents: Q-learning from a replay, with a network of one or more heads.

    A subclass defines `draw_weights`, which weighs a new transition for each head, and `scores`,
    which turns the heads' values into what it acts on. It may also override `next_values` and
    `torch_loss`. The attribute `network` is the trained `torch.nn.Module`, and `optimiser` is its
    optimiser. To replace them, give the options `encoder` and `optimiser`.
    """

    extra_fields: ClassVar[dict[str, Field]] = {}
    """What a subclass stores with each transition."""

    def __init__(
        self, task: Task, options: DeepOptions, seed: int | None, heads: int, prior_scale: float
    ) -> None:
        super().__init__(task, options, seed)
        self.layout = Packing(task.observation_space)
        self.actions = codec(task.action_space, "action")
        self.heads, n = heads, self.actions.size
        require(
            n <= MAX_ACTIONS,
            f"{n:,} actions are too many; the limit is {MAX_ACTIONS:,}, so offer fewer with "
            "`action_bins`",
        )
        widths = sum(options.shared_layers) + heads * (sum(options.head_layers) + n)
        widths += self.layout.depth * self.layout.frame_bytes
        require_memory(
            16 * (1 + options.n_steps) * widths * options.batch_size,
            f"a batch_size of {options.batch_size:,} with n_steps of {options.n_steps}",
        )
        fields: dict[str, Field] = {
            "action": (np.int64, ()),
            "reward": (np.float32, ()),
            "terminated": (np.bool_, ()),
            "mask": (np.bool_, (n,)),
            "next_mask": (np.bool_, (n,)),
            "weights": (np.float32, (heads,)),
            **self._fields(),
        }
        self.replay = Replay(
            options.replay_size, self.layout.depth, self.layout.frame_bytes, fields
        )
        self.learner = Learner(self.layout, options, heads, n, prior_scale, self.rng)
        self.network, self.optimiser = self.learner.online, self.learner.optimiser
        top = task.reward_range[1] if task.reward_range else None
        require(
            abs(top or 0) <= 1e30,
            f"the task's reward_range, {task.reward_range}, is too large for single precision",
        )
        top = _clipped(top) if top and options.clip_rewards else top
        self.return_scale = ReturnScale(top, None if options.rescale else 1.0)
        grows = options.grow_discount
        self._discount = Discount(
            options.gamma, options.gamma == USUAL_GAMMA if grows is None else grows
        )
        self._all_actions, self._masks = np.ones(n, dtype=bool), {}
        self._stream, self._shown = 0, {}
        self._last: tuple[Tensor, Tensor, float] | None = None  # the latest loss, values and unit

    def _fields(self) -> dict[str, Field]:
        return self.extra_fields

    @property
    def current_gamma(self) -> float:
        """The discount factor in use, which may still be growing to `gamma`."""
        return self._discount.value

    @property
    def arithmetic(self) -> str:
        """What decides how Torch rounds. A seed repeats a run only where this is the same."""
        processor = torch.backends.cpu.get_cpu_capability(), torch.get_num_threads()
        return str((torch.__version__, self.options.device, *processor))

    # What tells the agents apart, beside `scores`.

    @abstractmethod
    def draw_weights(self) -> Floats:
        """The weight of a new transition in each head's loss."""

    def hope(self) -> Hope | None:
        """The pseudo-visits that make its targets optimistic, if it has any."""
        return None

    def next_values(self, batch: Minibatch, q: Sequence[Tensor]) -> list[Tensor]:
        """The values that are backed up, given the networks' values of the next observations.

        `q` holds the target network's values [N, heads, actions] and, if another network chooses
        the next action, then that one's. Return as many tensors, with one head if all share them.
        """
        return optimistic(batch, q)

    def torch_loss(self, q: Tensor, targets: Tensor, batch: Minibatch) -> Tensor:
        """The loss, given the online network's values of the batch's observations."""
        return weighted_regression(q, targets, batch)

    def sample_slots(self) -> Slots:
        """Draw the transitions of the next update, as their places in the replay."""
        return self.replay.sample(self.options.batch_size, self.rng)

    def store(self, observation: Bytes, next_observation: Bytes, **values: Any) -> None:
        """Put one transition into the replay. `values` holds its action, reward and the rest."""
        self.replay.add(observation, next_observation, self._stream, **values)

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
        reward = _clipped(reward) if self.options.clip_rewards else reward
        require(abs(reward) < 1e30, f"the reward {reward} is too large for single precision")
        before = code_before(self._shown.get(self._stream), observation, before)

        self._shown[self._stream] = Shown(next_observation, after, acted_on=False)
        self._discount.add(self._stream, before)
        self.store(
            before, after, action=code, reward=reward, terminated=bool(terminated),
            mask=self._masks.get(self._stream, self._all_actions), next_mask=next_mask,
            weights=self.draw_weights(),
        )  # fmt: skip
        self._masks[self._stream] = next_mask
        steps = self.replay.added
        reward = float(np.float32(reward))  # as the replay holds it
        self.learner.scale_values(
            self.return_scale.add(self._stream, reward, self.current_gamma, terminated, truncated)
        )
        if steps >= _FIRST_FIT and steps.bit_count() == 1:
            self._refit(self.replay.spread())
        if steps >= self.options.warmup_steps and steps % self.options.update_every == 0:
            self.update(self.sample_slots())
        if terminated or truncated:
            self.abandon_episode()

    def abandon_episode(self) -> None:
        self._masks.pop(self._stream, None)
        self._shown.pop(self._stream, None)
        self._discount.end(self._stream)

    def _refit(self, sample: Slots) -> None:
        """Each time that the steps have doubled. The scale of the inputs is fixed early on."""
        self.learner.scale_values(self.return_scale.reprice(self.replay))
        is_early = self.replay.added <= max(_LAST_FIT, self.options.warmup_steps)
        if is_early and not self.return_scale.fixed_unit:
            self.learner.prepare.fit(self.replay.before(sample))

    def update(self, slots: Slots) -> None:
        """One gradient step on the transitions in these slots of the replay."""
        learner, unit = self.learner, self.return_scale.unit
        batch = gather(self.replay, slots, learner, unit, self.current_gamma, self.hope())
        self._last = *descend(learner, batch, self.next_values, self.torch_loss), unit

    # Reporting and saving.

    def metrics(self) -> dict[str, float]:
        """The latest batch's loss and values, the unit of the rewards, and the discount factor.

        The spread is the standard deviation over the heads, averaged over states and actions.
        """
        if self._last is None:
            return {}
        loss, values, unit = self._last
        q = values.cpu().numpy()
        return {
            "train/loss": finite_loss(loss, self.learner.updates),
            "train/mean_q": float(q.mean()) * unit,
            "train/head_spread": float(q.std(axis=1).mean()) * unit,
            "train/reward_unit": unit,
            "train/discount": self.current_gamma,
        }

    def new_share(self) -> float | None:
        """Among the transitions in the replay."""
        replay, space = self.replay, self.task.observation_space
        if not (slots := replay.slots()).size:
            return None
        batches = (replay.before(x) for x in np.array_split(slots, -(-slots.size // 256)))
        if has_reals(space) and is_vector(space):
            parts = ([x.reshape(len(x), -1) for x in self.layout.leaves(y)] for y in batches)
            return share_far_from_earlier(np.vstack([np.hstack(x, dtype=float) for x in parts]))
        keys = np.array([hashed(x) for batch in batches for x in batch], np.uint64)
        first, count = np.unique(keys, return_index=True)[1], latest(keys.size)
        return np.count_nonzero(first >= keys.size - count) / count

    def frozen_options(self) -> tuple[str, ...]:
        """The options that a loaded agent cannot change.

        Beside the sizes, the network has learned around its random prior and its scale, and the
        replay holds clipped rewards.
        """
        network = ("shared_layers", "head_layers", "heads", "separate_networks", "convolve_from")
        shaping = (*network, "prior_scale", "rescale", "clip_rewards", "replay_size")
        return tuple(name for name in shaping if hasattr(self.options, name))

    def _parts(self) -> dict[str, Any]:
        parts = self.learner, self.replay, self.return_scale, self._discount
        return dict(zip(("network.", "replay.", "scale.", "discount."), parts, strict=True))

    def _state_buffers(self) -> dict[str, np.ndarray]:
        return prefixed("replay.", self.replay.buffers())

    def state_dict(self) -> State:
        state = {"rng": self.rng.bit_generator.state}
        for prefix, part in self._parts().items():
            state |= prefixed(prefix, part.state_dict())
        return state

    def load_state_dict(self, state: State) -> None:
        try:
            self.restore(state)
        except KeyError as error:
            raise InputError(f"the saved state lacks {error}; is it another agent's?") from None

    def restore(self, state: State) -> None:
        for prefix, part in self._parts().items():
            part.load_state_dict(section(state, prefix))
        self.rng.bit_generator.state = state["rng"]
        self._masks, self._last = {}, None


def _clipped(reward: float) -> float:
    return min(max(reward, -1.0), 1.0)
