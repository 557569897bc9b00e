"""The DMFP backup. With m and w the mean and variance of max_a Q(s', a) at the next stage,

    mu = reward mean + gamma P m
    nu = reward variance + gamma^2 [ Var_P m + P w + a0 P^2 w ] / (a0 + 1)

where P is the posterior mean row and a0 its concentration. The paper's nu is the reward variance
alone. The policy is greedy on mu + beta sqrt(nu).
"""

import math

import numpy as np

from ..arrays import Bools, Floats
from ..belief.model import Model
from ..maxima.exact import exact_moments
from ..numerics.draws import uniform
from ..numerics.jit import fast_kernel
from ..numerics.normal import pdf_cdf
from .idling import NO_IDLING, Idling
from .rows import TOLERANCE, Objective, choose, dot, first_row, settled


def plan_moments(
    model: Model,
    beta: float,
    objective: Objective,
    propagate: bool = True,
    exact: bool = False,
    idling: Idling = NO_IDLING,
) -> tuple[Bools, Floats, Floats]:
    """The policy [T, A, N], and mu and nu [A, N] at the first stage."""
    policy = objective.table(model.visits.shape[1], model.visits.shape[2], bool)
    gamma, sweeps = objective.gamma, objective.sweeps
    stages, mu, nu = _induct(model, beta, propagate, exact, idling, gamma, sweeps, policy)
    return policy[:stages], mu, nu


@fast_kernel
def _induct(
    model: Model,
    beta: float,
    propagate: bool,
    exact: bool,
    idling: Idling,
    gamma: float,
    sweeps: int,
    policy: Bools,
) -> tuple[int, Floats, Floats]:
    _, n_actions, n = policy.shape
    width = n_actions * n
    m, w, old_m, old_w = np.zeros(n + 1), np.zeros(n + 1), np.zeros(n + 1), np.zeros(n + 1)
    mu, nu, index = np.empty((n_actions, n)), np.empty((n_actions, n)), np.empty((n_actions, n))
    flat_mu, flat_nu, flat_index = mu.reshape(width), nu.reshape(width), index.reshape(width)
    best, second = np.empty(n), np.empty(n + 1)
    carried = gamma * gamma if propagate else 0.0
    doubt = carried / (model.visits.ravel() + model.prior_mass + 1)
    can_settle = doubt.size == width and idling.rows.size == 0
    idle_states = idling.rows % np.uint32(n)
    for k in range(sweeps):
        m, w, old_m, old_w = old_m, old_w, m, w
        for s in range(n + 1):
            second[s] = old_m[s] * old_m[s] + old_w[s]
        first = first_row(doubt.size, width, k)
        _backup(model, first, gamma, doubt, old_m, old_w, second, flat_mu, flat_nu)
        for i in range(idle_states.size):
            if uniform(idling.stream) < idling.chance:
                flat_mu[idling.rows[i]] = idling.reward + gamma * old_m[idle_states[i]]
                flat_nu[idling.rows[i]] = carried * old_w[idle_states[i]]
        for i in range(width):
            flat_index[i] = flat_mu[i] + beta * math.sqrt(flat_nu[i])
        choose(index, best, policy[min(k, len(policy) - 1)])
        if exact:
            _exact_maxima(mu, nu, m, w)
        else:
            _clark_maxima(mu, nu, m, w)
        if can_settle and settled(m, old_m, TOLERANCE) and settled(w, old_w, TOLERANCE):
            return k + 1, mu, nu
    return sweeps, mu, nu


@fast_kernel
def _backup(
    model: Model,
    first: int,
    gamma: float,
    doubt: Floats,
    m: Floats,
    w: Floats,
    second: Floats,
    mu: Floats,
    nu: Floats,
) -> None:
    """`second` is m^2 + w, and `doubt` is gamma^2 / (a0 + 1)."""
    rows = model.rows
    start, share, successor, probability = (
        rows.start[first:],
        rows.share[first:],
        rows.successor,
        rows.probability,
    )
    reward, variance = model.reward_mean.ravel()[first:], model.reward_variance.ravel()[first:]
    visits, doubt = model.visits.ravel()[first:], doubt[first:]
    base_m, base_w, base_second = dot(rows.base, m), dot(rows.base, w), dot(rows.base, second)
    e = np.uint64(start[0])
    for i in range(mu.size):
        lift = share[i] * model.uniform
        mean, square, shared = share[i] * base_m, share[i] * base_second, share[i] * lift * base_w
        end = np.uint64(start[i + 1])
        while e < end:
            t, p = successor[e], probability[e]
            mean += p * m[t]
            square += p * second[t]
            shared += p * (p + 2 * lift) * w[t]
            e += np.uint64(1)
        spread = square - mean * mean + (visits[i] + model.prior_mass) * shared
        mu[i] = reward[i] + gamma * mean
        nu[i] = variance[i] + doubt[i] * (spread if spread > 0 else 0.0)


@fast_kernel
def _clark_maxima(mu: Floats, nu: Floats, m: Floats, w: Floats) -> None:
    """Fold the actions in one at a time, treating each running maximum as normal."""
    n_actions, n = mu.shape
    for s in range(n):
        m[s], w[s] = mu[0, s], nu[0, s]
    for a in range(1, n_actions):
        _merge(mu[a], nu[a], m, w)


@fast_kernel
def _merge(mu: Floats, nu: Floats, m: Floats, w: Floats) -> None:
    for s in range(mu.size):
        mean_a, mean_b, var_a, var_b = m[s], mu[s], w[s], nu[s]
        high = mean_a if mean_a >= mean_b else mean_b
        high_var = var_a if mean_a >= mean_b else var_b
        total = var_a + var_b
        theta = math.sqrt(total + 1e-300)
        z = abs(mean_a - mean_b) / theta
        z = z if z < 40 else 40.0  # also when a mask has made a mean -inf
        density, upset = pdf_cdf(-z)
        gain = density - z * upset
        m[s] = high + theta * gain
        w[s] = high_var + (total - 2 * high_var) * upset - total * gain * (gain + z)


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
