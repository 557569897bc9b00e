"""A batch of the replay's transitions, on the device."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .learner import Learner
from .replay import Replay, Slots


class Minibatch(NamedTuple):
    """Each entry starts at one transition and runs for up to n steps."""

    observations: Any
    actions: Tensor
    rewards: Tensor
    """The discounted sum over its steps, in the unit of the returns."""
    discounts: Tensor
    """gamma to the number of its steps, or 0 if it ends in termination."""
    next_observations: Any
    next_masks: Tensor
    weights: Tensor
    """[N, heads]."""
    slots: Slots
    last_slots: Slots


def gather(replay: Replay, slots: Slots, learner: Learner, unit: float, gamma: float) -> Minibatch:
    columns = replay.columns
    last, rewards = slots, columns["reward"][slots] / np.float32(unit)
    discounts = np.float32(gamma) * ~columns["terminated"][slots]
    for _ in range(learner.options.n_steps - 1):
        onward = columns["onward"][last] * (discounts > 0)
        last, goes_on = (last + onward) % replay.size, onward > 0
        rewards += discounts * goes_on * (columns["reward"][last] / np.float32(unit))
        discounts *= np.where(goes_on, np.float32(gamma) * ~columns["terminated"][last], 1)

    def moved(array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(learner.device)

    return Minibatch(
        learner.inputs(replay.before(slots)),
        moved(columns["action"][slots]),
        moved(rewards),
        moved(discounts),
        learner.inputs(replay.after(last)),
        moved(columns["next_mask"].take(last, axis=0)),
        moved(columns["weights"].take(slots, axis=0)),
        slots,
        last,
    )
