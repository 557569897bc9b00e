"""The equations of an update. Values are [N, heads, actions], and shared ones have one head."""

import torch
from torch import Tensor
from torch.nn.functional import mse_loss


def targets(
    rewards: Tensor, discounts: Tensor, values: Tensor, chooser: Tensor, allowed: Tensor
) -> Tensor:
    """y = r + gamma Q(s', argmax_a Q'(s', a)), with Q' = `chooser` (van Hasselt et al., 2016)."""
    best = torch.where(allowed.unsqueeze(1), chooser, -torch.inf).argmax(2, keepdim=True)
    return rewards.unsqueeze(1).addcmul(discounts.unsqueeze(1), values.gather(2, best).squeeze(2))


def weighted_regression(q: Tensor, actions: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """The mean over transitions i and heads b of  w[i, b] (Q_b(s_i, a_i) - y_i)^2."""
    taken = q.gather(2, actions.view(-1, 1, 1).expand(-1, q.shape[1], 1))
    squares = mse_loss(taken, targets.unsqueeze(2).expand_as(taken), reduction="none")
    return (weights.unsqueeze(2) * squares).mean()


def with_pseudo_target(q: Tensor, shares: Tensor, pseudo_target: float) -> Tensor:
    """(1 - p) Q + p y0 minimises  (1 - p) (x - Q)^2 + p (x - y0)^2.  It never lowers a value."""
    return q.lerp(q.clamp(min=pseudo_target), shares)


def quantile(q: Tensor, rank: int) -> Tensor:
    """The value of each action that has `rank` heads below it."""
    return q.topk(q.shape[-2] - rank, -2).values.narrow(-2, -1, 1)
