"""The DMFP backup. With m and w the mean and variance of max_a Q(s', a) at the next stage,

    mu = reward mean + gamma P m
    nu = reward variance + gamma^2 [ Var_P m + P w + a0 P^2 w ] / (a0 + 1)

where P is the posterior mean row and a0 its concentration. The paper's nu is the reward variance
alone. The policy is greedy on mu + beta sqrt(nu).

Each expected maximum adds to m, so over a long future m and w would grow without bound. But the
steps that are left pay from some low to some top. So m is held at top or below, and w at
(top - m)(m - low), the largest variance of a number in that range with mean m (Bhatia and Davis).
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats
from ..belief.model import Model
from ..maxima.clark import fold_in
from ..maxima.exact import exact_moments
from ..numerics.draws import uniform
from ..numerics.jit import fast_kernel
from ..rows import Rows
from .idling import NO_IDLING, Idling
from .rows import (
    TOLERANCE,
    Objective,
    can_settle,
    choose,
    dot,
    first_row,
    in_and_out,
    settled,
    value_ring,
)


class Pairs(NamedTuple):
    """What the backup reads of a belief, with one entry for each row."""

    rows: Rows
    reward_mean: Floats
    reward_variance: Floats
    concentration: Floats
    doubt: Floats
    """1 / (a0 + 1), or 0 to carry no variance back."""
    atom: Floats
    """By outcome, the prior probability of one state; an outcome may stand for many."""


class Rule(NamedTuple):
    """How a state's moments and its action follow from those of its pairs."""

    beta: float
    propagate: bool = True
    exact: bool = False
    """Integrate the maximum over all actions, where Clark takes two at a time."""
    low: float = -1e100
    top: float = 1e100
    """The least and the most that a step can pay."""


def plan_moments(
    model: Model,
    rule: Rule,
    objective: Objective,
    idling: Idling = NO_IDLING,
    values: Floats | None = None,
) -> tuple[Bools, Floats, Floats]:
    """The policy [T, A, N], and mu and nu [A, N] at the first stage. `values` holds m and w."""
    policy = objective.table(model.visits.shape[1], model.visits.shape[2], bool)
    total, atom = model.concentration.ravel(), np.full(model.rows.base.size, model.uniform)
    rewards = model.reward_mean.ravel(), model.reward_variance.ravel()
    pairs = Pairs(model.rows, *rewards, total, rule.propagate / (total + 1), atom)
    ring = value_ring(model.rows, values, 2)
    stages, mu, nu = _induct(pairs, rule, idling, objective.gamma, objective.sweeps, policy, ring)
    return policy[:stages], mu, nu


@fast_kernel
def _induct(
    pairs: Pairs,
    rule: Rule,
    idling: Idling,
    gamma: float,
    sweeps: int,
    policy: Bools,
    values: Floats,
) -> tuple[int, Floats, Floats]:
    _, n_actions, n = policy.shape
    width = n_actions * n
    mu, nu, index = np.empty((n_actions, n)), np.empty((n_actions, n)), np.empty((n_actions, n))
    flat_mu, flat_nu, flat_index = mu.reshape(width), nu.reshape(width), index.reshape(width)
    best, low, top = np.empty(n), 0.0, 0.0
    carried = gamma * gamma if rule.propagate else 0.0
    stationary = can_settle(pairs.rows, n_actions, n) and idling.rows.size == 0
    idle_states = idling.rows % np.uint32(n)
    for k in range(sweeps):
        (old_m, m), (old_w, w) = in_and_out(values[0], k), in_and_out(values[1], k)
        back_up(pairs, first_row(pairs.doubt.size, width, k), gamma, old_m, old_w, flat_mu, flat_nu)
        for i in range(idle_states.size):
            if uniform(idling.stream) < idling.chance:
                flat_mu[idling.rows[i]] = idling.reward + gamma * old_m[idle_states[i]]
                flat_nu[idling.rows[i]] = carried * old_w[idle_states[i]]
        for i in range(width):
            flat_index[i] = flat_mu[i] + rule.beta * math.sqrt(flat_nu[i])
        choose(index, best, policy[min(k, len(policy) - 1)])
        if rule.exact:
            _exact_maxima(mu, nu, m, w)
        else:
            _clark_maxima(mu, nu, m, w)
        low, top = rule.low + gamma * min(low, 0.0), rule.top + gamma * max(top, 0.0)
        for s in range(n):
            m[s] = top if m[s] > top else m[s]
            w[s] = min(w[s], max((top - m[s]) * (m[s] - low), 0.0))
        if stationary and settled(m, old_m, TOLERANCE) and settled(w, old_w, TOLERANCE):
            return k + 1, mu, nu
    return sweeps, mu, nu


@fast_kernel
def back_up(
    pairs: Pairs, first: int, gamma: float, m: Floats, w: Floats, mu: Floats, nu: Floats
) -> None:
    """Fill mu and nu for the pairs from `first` on. m and w have an entry for each outcome."""
    rows, base, atom = pairs.rows, pairs.rows.base, pairs.atom
    start, share = rows.start[first:], rows.share[first:]
    successor, probability = rows.successor, rows.probability
    reward, variance = pairs.reward_mean[first:], pairs.reward_variance[first:]
    total, doubt = pairs.concentration[first:], pairs.doubt[first:]
    base_m, base_w, base_spread, base_shared = dot(base, m), dot(base, w), 0.0, 0.0
    for t in range(base.size):
        base_spread += base[t] * (m[t] - base_m) * (m[t] - base_m)
        base_shared += base[t] * atom[t] * w[t]
    e = np.uint64(start[0])
    for i in range(mu.size):
        end = np.uint64(start[i + 1])
        centre = m[successor[e]] if e < end else base_m  # deviations from it keep their digits
        gap = base_m - centre
        mean, square = share[i] * gap, share[i] * (gap * gap + base_spread + base_w)
        shared = share[i] * share[i] * base_shared
        while e < end:
            t, p = successor[e], probability[e]
            gap = m[t] - centre
            mean += p * gap
            square += p * (gap * gap + w[t])
            shared += p * (p + 2 * share[i] * atom[t]) * w[t]
            e += np.uint64(1)
        spread = square - mean * mean + total[i] * shared
        mu[i] = reward[i] + gamma * (centre + mean)
        nu[i] = variance[i] + gamma * gamma * doubt[i] * (spread if spread > 0 else 0.0)


@fast_kernel
def _clark_maxima(mu: Floats, nu: Floats, m: Floats, w: Floats) -> None:
    """Fold the actions in one at a time, treating each running maximum as normal."""
    n_actions, n = mu.shape
    for s in range(n):
        m[s], w[s] = mu[0, s], nu[0, s]
    for a in range(1, n_actions):
        fold_in(mu[a], nu[a], m, w)


@fast_kernel
def _exact_maxima(mu: Floats, nu: Floats, m: Floats, w: Floats) -> None:
    n_actions, n = mu.shape
    mean, std, probability = np.empty(n_actions), np.empty(n_actions), np.empty(n_actions)
    for s in range(n):
        k = 0
        for a in range(n_actions):
            if mu[a, s] > -np.inf:
                mean[k], std[k] = mu[a, s], math.sqrt(nu[a, s])
                k += 1
        m[s], w[s] = exact_moments(mean[:k], std[:k], probability[:k])
