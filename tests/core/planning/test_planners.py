import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp, softmax
from twins import assert_plays_best, backward, dense, greedy_q, padded, random_belief

from dmfp_core import max_moments
from dmfp_core.numerics.draws import new_stream
from dmfp_core.planning.greedy import plan_greedy
from dmfp_core.planning.idling import idling
from dmfp_core.planning.moments import Rule, plan_moments
from dmfp_core.planning.quantile import plan_quantile, top_up
from dmfp_core.planning.rows import Objective
from dmfp_core.planning.soft import plan_soft

CASES = pytest.mark.parametrize(
    ("objective", "layers"),
    [(Objective(5, 1.0), 1), (Objective(4, 0.9), 4), (Objective(None, 0.6), 1)],
)


def stages(objective, results):
    return results if objective.horizon else results[-1:]


@CASES
@given(seed=st.integers(0, 10**6), masks=st.booleans(), bernstein=st.booleans())
def test_greedy_planner_matches_its_twin(objective, layers, seed, masks, bernstein):
    belief = random_belief(seed, layers=layers, masks=masks)
    model, (alpha, reward, _) = belief.model(), dense(belief)
    extras = (np.full(model.visits.shape, 0.3), 0.9) if bernstein else ()
    table, value = plan_greedy(model.rows, model.reward_mean, objective, *extras)
    p = alpha / alpha.sum(axis=-1, keepdims=True)
    q = greedy_q(
        p, reward, objective.gamma, objective.horizon or 80, *((0.3, 0.9) if bernstein else ())
    )
    np.testing.assert_allclose(value[: model.n_seen], q[-1].max(axis=1)[belief.codes], atol=1e-6)
    assert_plays_best(table, belief, stages(objective, q))


def test_a_pass_that_has_converged_stops_with_the_same_values():
    belief = random_belief(0)
    model, (alpha, reward, _) = belief.model(), dense(belief)
    table, value = plan_greedy(model.rows, model.reward_mean, Objective(400, 0.5))
    q = greedy_q(alpha / alpha.sum(axis=-1, keepdims=True), reward, 0.5, 400)
    assert len(table) < 40
    np.testing.assert_allclose(value[:-1], q[-1].max(axis=1)[belief.codes], atol=1e-7)
    assert_plays_best(table, belief, q)


@CASES
@given(seed=st.integers(0, 10**6), masks=st.booleans())
def test_soft_planner_matches_its_twin(objective, layers, seed, masks):
    belief, tau, gamma = random_belief(seed, layers=layers, masks=masks), 0.7, objective.gamma
    model, (alpha, reward, variance) = belief.model(), dense(belief)
    p = alpha / alpha.sum(axis=-1, keepdims=True)

    def backup(previous, layer, k):
        h = sum(gamma**i for i in range(k)) if objective.horizon else 1 / (1 - gamma)
        bonus = variance[layer] * (1 + 0.1 * h**2) / (2 * tau)
        return (
            reward[layer]
            + bonus
            + gamma * p[layer] @ padded(tau * logsumexp(previous / tau, axis=1))
        )

    k_values = backward(
        backup, objective.horizon or 80, layers, np.full((7, 3), -tau * math.log(3))
    )
    terms = (model.reward_mean, model.reward_variance, 0.1 * model.reward_variance)
    table, value = plan_soft(model.rows, *terms, tau, objective)
    np.testing.assert_allclose(
        value[:-1], tau * logsumexp(k_values[-1] / tau, axis=1)[belief.codes], atol=1e-6
    )
    for weights, k in zip(table, stages(objective, k_values), strict=True):
        policy = (weights / weights.sum(axis=0)).T[:-1]
        np.testing.assert_allclose(policy, softmax(k / tau, axis=1)[belief.codes], atol=1e-6)


@CASES
@given(seed=st.integers(0, 10**6), masks=st.booleans(), kappa=st.sampled_from([0.3, 0.85, 0.99]))
def test_quantile_planner_matches_its_twin(objective, layers, seed, masks, kappa):
    belief, gamma = random_belief(seed, layers=layers, masks=masks), objective.gamma
    model = belief.model()
    weights, drawn = np.zeros((model.edge.size + 1, 2, 20)), np.zeros(model.edge.size + 1)
    top_up(model, weights, drawn, 0.7, new_stream(np.random.default_rng(seed)))
    reward, n = np.minimum(model.reward_mean, 1.0), model.visits.shape[2]

    w = np.zeros((reward.size, n + 2, 20))
    row = np.repeat(range(reward.size), np.diff(model.rows.start))
    w[row, model.rows.successor] = weights[model.edge, 0]
    np.add.at(w[:, -1], row, weights[model.edge, 1])
    w[model.visits.ravel() == 0, -1] = 1
    w = (w / w.sum(axis=1, keepdims=True)).reshape(*reward.shape, n + 2, 20)

    def backup(q, layer, k):
        value = np.append(q.max(axis=0), [0, sum(gamma**i for i in range(k))])
        samples = np.einsum("astb,t->asb", w[layer], value)
        return reward[layer] + gamma * np.quantile(samples, kappa, axis=-1, method="inverted_cdf")

    q = backward(backup, objective.horizon or 60, layers, np.zeros((3, n)))
    table, value = plan_quantile(model, weights, reward, 1.0, kappa, objective)
    np.testing.assert_allclose(value, q[-1].max(axis=0), atol=1e-6)
    assert (q[-1].max(axis=0) - q[-1])[table[-1]].max() < 1e-6


def clark(mean, variance):
    m, w = mean[0], variance[0]
    for m2, w2 in zip(mean[1:], variance[1:], strict=True):
        theta = math.sqrt(w + w2 + 1e-300)
        p, f = stats.norm._cdf((m - m2) / theta), stats.norm._pdf((m - m2) / theta)
        second = (m * m + w) * p + (m2 * m2 + w2) * (1 - p) + (m + m2) * theta * f
        m = m * p + m2 * (1 - p) + theta * f
        w = max(second - m * m, 0)
    return m, w


@CASES
@given(seed=st.integers(0, 10**6), switches=st.tuples(*[st.booleans()] * 4))
def test_dmfp_planner_matches_its_twin(objective, layers, seed, switches):
    masks, propagate, exact, always_idle = switches
    belief, gamma = random_belief(seed, layers=layers, masks=masks), objective.gamma
    alpha, reward, variance = dense(belief)
    maximum = (lambda m, v: max_moments(m, np.sqrt(v))[:2]) if exact else clark
    model = belief.model()
    idle = idling(model, objective.horizon, new_stream(np.random.default_rng(0)))
    idle = idle._replace(chance=float(always_idle))
    idle_pairs = [(belief.codes[row % 6], row // 6) for row in idle.rows if always_idle]

    def backup(previous, layer, k):
        m, w = np.zeros((2, 8))
        for s in range(7 if k else 0):
            m[s], w[s] = maximum(*(x[s, np.isfinite(reward[0, s])] for x in previous))
        a0 = alpha[layer].sum(axis=-1)
        p = alpha[layer] / a0[..., None]
        carried = (p @ m**2 - (p @ m) ** 2 + p @ w + a0 * (p**2 @ w)) / (a0 + 1)
        mu, nu = reward[layer] + gamma * p @ m, variance[layer] + propagate * gamma**2 * carried
        for s, a in idle_pairs:
            mu[s, a], nu[s, a] = idle.reward + gamma * m[s], propagate * gamma**2 * w[s]
        return mu, nu

    moments = backward(backup, objective.horizon or 50, layers, None)
    table, *found = plan_moments(model, Rule(1.3, propagate, exact), objective, idle)
    for ours, wanted in zip(found, moments[-1], strict=True):
        np.testing.assert_allclose(ours.T[:-1], wanted[belief.codes], atol=1e-6)
    assert_plays_best(
        table, belief, stages(objective, [mu + 1.3 * np.sqrt(nu) for mu, nu in moments])
    )
