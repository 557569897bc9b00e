"""Keep a policy from spending a whole episode on one untried action that does nothing.

A policy is fixed for the episode. If it picks the same untried action at every stage and that
action leaves the state unchanged, it learns one fact for the price of H steps. So each untried
action is planned at random stages as if it were idle, and the policy does something else there.

With rho the share of idle outcomes so far, a stuck episode wastes about rho H steps. Keeping the
action with probability q costs 1 / q steps of waiting and about q rho H of repeats, which
balance at q = 1 / sqrt(1 + rho H). A task with no idle outcomes is planned as before.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Ints
from ..belief.model import Model
from ..numerics.jit import kernel


class Idling(NamedTuple):
    rows: Ints
    """The untried actions of states in which some other action has been tried."""
    chance: float
    """That one of them is planned as idle at any one stage."""
    reward: float
    """The mean reward of the idle outcomes seen."""
    stream: Ints


NO_IDLING = Idling(np.zeros(0, np.uint32), 0.0, 0.0, np.zeros(1, np.uint64))


def idling(model: Model, horizon: int | None, stream: Ints) -> Idling:
    """A stationary policy has no stages to vary, and with counts for each stage a repeated
    action is a new pair each time: neither idles."""
    if horizon is None or len(model.visits) > 1:
        return NO_IDLING
    rows, share, reward = _survey(model)
    if not share:
        return NO_IDLING
    return Idling(rows, 1 - 1 / math.sqrt(1 + share * horizon), reward, stream)


@kernel
def _survey(model: Model) -> tuple[Ints, float, float]:
    visits, reward = model.visits[0], model.reward_mean[0]
    n_actions, n = visits.shape
    start, successor = model.rows.start, model.rows.successor
    untried, count = np.empty(visits.size, np.uint32), 0
    tried, idle, paid = 0, 0.0, 0.0
    for s in range(model.n_seen):
        count_before, tried_before = count, tried
        for a in range(n_actions):
            row = a * n + s
            if reward[a, s] == -np.inf:
                continue
            if visits[a, s] == 0:
                untried[count], count = row, count + 1
                continue
            tried += 1
            for e in range(start[row], start[row + 1]):
                if successor[e] == s:
                    frequency = model.counts[e] / visits[a, s]
                    idle, paid = idle + frequency, paid + frequency * reward[a, s]
        if tried == tried_before:
            count = count_before
    return untried[:count], idle / (tried + 1), paid / idle if idle else 0.0
