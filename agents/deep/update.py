"""One update of a deep agent, from the replay to the gradient step. Values are [N, heads, actions].

Head b minimises the mean over transitions i of  w[i, b] (Q_b(s_i, a_i) - y_i)^2,  where

    y_i = r_i + gamma (x(s', a*) + [the agent went on with a*] (y_{i+1} - Q(s', a*))).

x is the target network's Q, or for Bayes-UCBDQN the optimistic quantile, and a* is the allowed
action with the highest x. The bracket looks ahead for `n_steps` rewards, as far as the agent acted
as it would now (Watkins, 1989). Once Q is right its mean is 0, so it leaves the optimism whole.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from dmfp_core.errors import DivergenceError

from .building import repeatable_convolutions
from .inputs import moved
from .learner import Learner
from .observations import Singles
from .replay import Replay, Slots

_LARGE_COST = 1.5  # units


class Hope(NamedTuple):
    """The pseudo-visits of Bayes-UCBDQN, in the unit of the networks."""

    shares: Callable[[Slots], Singles]
    """The pseudo-visit's share of the weights of each pair that follows these transitions."""
    target: float
    cap: float
    """The most that is backed up, since a network's errors would compound through the quantile."""
    rank: int
    """How many heads lie below the quantile."""


class Minibatch(NamedTuple):
    """N transitions, each followed for n steps. What has n N rows has one step after another."""

    observations: Any
    next_observations: Any
    """n N rows."""
    hope: Hope | None
    actions: Tensor
    weights: Tensor
    """[N, heads]."""
    rewards: Tensor
    """[n, N, 1], in the unit of the networks."""
    discounts: Tensor
    """[n, N, 1]: gamma, or 0 after a termination."""
    next_masks: Tensor
    """[n N, 1, actions]: those that a* may be."""
    next_actions: Tensor
    """[n - 1, N, 1]: the one that the agent went on with, or -1 if there was none."""
    shares: Tensor | None = None
    """[n N, heads, actions], if there is `hope`."""


def gather(
    replay: Replay, slots: Slots, learner: Learner, unit: float, gamma: float, hope: Hope | None
) -> Minibatch:
    """Everything that an update needs reaches the device in one transfer."""
    columns, chain = replay.columns, [slots]
    for _ in range(learner.options.n_steps - 1):
        chain.append(replay.onward(chain[-1]))
    steps, n = np.concatenate(chain), len(slots)
    seen = replay.observations(slots, steps)
    actions, masks = columns["action"][steps], columns["next_mask"].take(steps, axis=0)
    rewards = columns["reward"][steps] / np.float32(unit)
    if learner.options.consistent:
        # An action that changes nothing is valued as if it were taken again (Bellemare et al.,
        # 2016). The best policy stays, but a wasted step no longer costs a mere 1 - gamma. A large
        # cost stands out as it is, and repeated for ever it would swamp the other values.
        rows = seen.reshape(len(seen), -1).view(f"V{seen[0].size}")[:, 0]
        idle = np.flatnonzero(rows[n:] == rows[:-n])
        idle = idle[masks[idle, actions[idle]] & (rewards[idle] > -_LARGE_COST)]
        masks[idle], masks[idle, actions[idle]] = False, True
    before, after = learner.prepare.arrays(seen[:n]), learner.prepare.arrays(seen[n:])
    arrays = [
        actions[:n],
        columns["weights"].take(slots, axis=0),
        rewards.reshape(-1, n, 1),
        (np.float32(gamma) * ~columns["terminated"][steps]).reshape(-1, n, 1),
        masks[:, None],
        np.where(steps[n:] != steps[:-n], actions[n:], -1).reshape(-1, n, 1),
        *([hope.shares(steps)] if hope else []),
    ]
    tensors = iter(moved([*before, *after, *arrays], learner.device))
    inputs = [learner.prepare.forward([next(tensors) for _ in x]) for x in (before, after)]
    return Minibatch(inputs[0], inputs[1], hope, *tensors)


def optimistic(batch: Minibatch, q: Sequence[Tensor]) -> list[Tensor]:
    """x = the quantile over the heads of (1 - p) Q + p y0, where the pseudo-visit lowers no value.

    That mixture minimises  (1 - p) (x - Q)^2 + p (x - y0)^2.  All heads share the result.
    """
    if batch.hope is None or batch.shares is None:
        return list(q)
    values = torch.stack([x.mT for x in q])  # quickest with the heads last
    values.lerp_(values.clamp(min=batch.hope.target), batch.shares.mT)
    highest = values.topk(values.shape[3] - batch.hope.rank).values
    return list(highest[..., -1:].mT.unbind())


def targets(batch: Minibatch, q: Tensor, x: Tensor, chooser: Tensor) -> Tensor:
    """y. The values of `chooser` pick a* (van Hasselt et al., 2016)."""
    best = torch.where(batch.next_masks, chooser, -torch.inf).argmax(2, keepdim=True)
    shape = *batch.rewards.shape[:2], -1
    values, cap = x.gather(2, best).view(shape), batch.hope.cap if batch.hope else math.inf
    y = batch.rewards[-1].addcmul(batch.discounts[-1], values[-1].clamp(max=cap))
    if len(values) > 1:
        plain = (q.mean(1, keepdim=True) if x.shape[1] == 1 else q).gather(2, best).view(shape)
        went_on = best.view(shape)[:-1] == batch.next_actions
        for k in reversed(range(len(values) - 1)):
            value = values[k].addcmul(went_on[k], y - plain[k]).clamp_(max=cap)
            y = batch.rewards[k].addcmul(batch.discounts[k], value)
    return y


def weighted_regression(q: Tensor, y: Tensor, batch: Minibatch) -> Tensor:
    taken = q.gather(2, batch.actions.view(-1, 1, 1).expand(-1, q.shape[1], 1))
    squares = mse_loss(taken, y.unsqueeze(2).expand_as(taken), reduction="none")
    return (batch.weights.unsqueeze(2) * squares).mean()


def descend(
    learner: Learner,
    batch: Minibatch,
    next_values: Callable[[Minibatch, Sequence[Tensor]], list[Tensor]],
    loss_of: Callable[[Tensor, Tensor, Minibatch], Tensor],
) -> tuple[Tensor, Tensor]:
    """Returns the loss and the online values. Nothing here waits for the device."""
    has_chooser = learner.options.double_q and not learner.is_synced
    networks = [learner.target, learner.online][: 1 + has_chooser]
    with repeatable_convolutions(learner.device):
        with torch.inference_mode():
            ahead = learner.values(batch.next_observations, *networks)
            x = next_values(batch, ahead)
            y = targets(batch, ahead[0], x[0], x[-1])
        with learner.training():
            (q,) = learner.values(batch.observations, learner.online)
            loss = loss_of(q, y.clone(), batch)
            if loss.is_cpu:  # Elsewhere to look is to wait, so it is left until the loss is shown.
                finite_loss(loss, learner.updates)
            for parameter in learner.parameters:  # zero_grad takes a thirtieth of a small update
                parameter.grad = None
            loss.backward()  # type: ignore[no-untyped-call]
            learner.optimiser.step()
    learner.follow()
    return loss.detach(), q.detach()


def finite_loss(loss: Tensor, updates: int) -> float:
    if not math.isfinite(value := loss.item()):
        raise DivergenceError(f"the loss is {value} after {updates} updates")
    return value
