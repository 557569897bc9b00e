import math
from statistics import NormalDist

import numpy as np
import pytest
from gymnasium.spaces import Discrete
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax
from twins import assert_plays_best, backward, dense, greedy_q, padded, random_belief

from dmfp import Task, make_agent
from dmfp_agents.tabular.dmfp import loop
from dmfp_agents.tabular.dmfp_plain import plan_plain
from dmfp_core import max_moments
from dmfp_core.maxima.clark import clark_maxima
from dmfp_core.numerics.draws import new_stream
from dmfp_core.planning.backward import Pass
from dmfp_core.planning.greedy import plan_greedy
from dmfp_core.planning.objective import Objective
from dmfp_core.planning.quantile import plan_quantile, top_up
from dmfp_core.planning.soft import plan_soft

NORMAL = NormalDist()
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
    extras = (np.full(model.visits.shape, 0.3),) if bernstein else ()
    table, value = plan_greedy(model.rows, model.reward_mean, Pass(objective), *extras)
    p = alpha / alpha.sum(axis=-1, keepdims=True)
    q = greedy_q(p, reward, objective.gamma, objective.horizon or 80, 0.3 * bernstein)
    np.testing.assert_allclose(value[: model.n_seen], q[-1].max(axis=1)[belief.codes], atol=1e-6)
    assert_plays_best(table, belief, stages(objective, q))


def test_a_pass_that_has_converged_stops_with_the_same_values():
    belief = random_belief(0)
    model, (alpha, reward, _) = belief.model(), dense(belief)
    table, value = plan_greedy(model.rows, model.reward_mean, Pass(Objective(400, 0.5)))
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
    table, value = plan_soft(model.rows, *terms, tau, Pass(objective))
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
    model = belief.model().as_seen()
    weights, drawn = np.zeros((model.edge.size + 1, 2, 20)), np.zeros(model.edge.size + 1)
    top_up(
        model.rows.start,
        model.edge,
        model.counts,
        weights,
        drawn,
        0.7,
        new_stream(np.random.default_rng(seed)),
    )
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
    table, value = plan_quantile(model, weights, reward, 1.0, kappa, Pass(objective))
    np.testing.assert_allclose(value, q[-1].max(axis=0), atol=1e-6)
    assert (q[-1].max(axis=0) - q[-1])[table[-1]].max() < 1e-6


def clark(mean, variance):
    """E max of independent normals, from Clark's raw moments."""
    m, w = mean[0], variance[0]
    for m2, w2 in zip(mean[1:], variance[1:], strict=True):
        theta = math.sqrt(max(w + w2, 1e-300))
        p, f = NORMAL.cdf((m - m2) / theta), NORMAL.pdf((m - m2) / theta)
        second = (m * m + w) * p + (m2 * m2 + w2) * (1 - p) + (m + m2) * theta * f
        m = m * p + m2 * (1 - p) + theta * f
        w = max(second - m * m, 0)
    return m


@CASES
@given(seed=st.integers(0, 10**6), masks=st.booleans(), exact=st.booleans())
def test_the_papers_dmfp_matches_its_twin(objective, layers, seed, masks, exact):
    belief, gamma = random_belief(seed, layers=layers, masks=masks), objective.gamma
    model, (alpha, reward, variance) = belief.model(), dense(belief)
    p = alpha / alpha.sum(axis=-1, keepdims=True)

    def backup(previous, layer, k):
        mu, m = reward[layer] + gamma * p[layer] @ padded(previous[0]), np.empty(7)
        for s, exists in enumerate(np.isfinite(mu)):
            mean, v = mu[s, exists], variance[layer, s, exists]
            m[s] = max_moments(mean, np.sqrt(v))[0] if exact else clark(mean, v)
        return m, mu + 1.3 * np.sqrt(variance[layer])

    found = backward(backup, objective.horizon or 40, layers, [np.zeros(7)])
    table, m = plan_plain(
        model.rows, model.reward_mean, model.reward_variance, 1.3, exact, Pass(objective)
    )
    np.testing.assert_allclose(m[:-1], found[-1][0][belief.codes], atol=1e-6)
    assert_plays_best(table, belief, stages(objective, [x[1] for x in found]))


@np.vectorize
def solved_index(uses):
    return brentq(lambda z: z - uses * (NORMAL.pdf(z) - z * NORMAL.cdf(-z)), 0, 9)


@CASES
@given(seed=st.integers(0, 10**6), masks=st.booleans())
def test_dmfp_matches_its_twin(objective, layers, seed, masks):
    """The twin takes the variance of the tied reward and next value from the tables."""
    belief, gamma = random_belief(seed, layers=layers, masks=masks), objective.gamma
    model, tables, (alpha, reward, variance) = belief.model(), belief.tables(), dense(belief)
    visits = np.reshape([x.sum(axis=1) for x in tables.counts], reward.shape)
    uses = np.maximum(visits.sum(axis=2, keepdims=True), visits.sum() / layers / len(belief.codes))
    z, mass = solved_index((uses + 1) / (visits + 1)), np.ones((layers, 7, 1))
    mass[:, belief.codes, 0] = model.mass[:, 0, :-1]

    def backup(previous, layer, k):
        m, o = gamma * padded(previous[0]), gamma * padded(previous[1])
        a0, paid, entries = alpha[layer].sum(axis=-1), tables.payoffs[layer], tables.weights[layer]
        p, own = alpha[layer] / a0[..., None], entries.copy()
        own.data *= paid.mean
        own = own.toarray() + np.outer(tables.row_weights(layer), tables.prior) * paid.base_mean
        own = own.reshape(p.shape) / a0[..., None]
        spread = p @ m**2 - (p @ m) ** 2 + 2 * (own @ m - own.sum(axis=-1) * (p @ m))
        nu = (spread + variance[layer] * (a0 + 1)) / (visits[layer] + mass[layer] + 1)
        mu = reward[layer] - model.origin + p @ m
        index = mu + p @ o + 0.7 * z[layer] * np.sqrt(nu.clip(0))
        best = mu[range(7), index.argmax(axis=1)]
        return best, index.max(axis=1) - best, index

    found = backward(backup, objective.horizon or 40, layers, np.zeros((2, 7)))
    terms = make_agent("dmfp", Task(Discrete(7), Discrete(3)), beta=0.7).terms(model)
    table, m = Pass(objective).run(loop, terms, model.rows, model.visits.shape, moments=2)
    np.testing.assert_allclose(m[:-1], found[-1][0][belief.codes], atol=1e-3)
    chosen, index = table[-1].T[:-1], found[-1][2][belief.codes]
    assert (index.max(axis=1, keepdims=True) - index)[chosen].max() < 1e-3


@pytest.mark.parametrize(("actions", "error"), [(2, 0.02), (4, 0.08)])
def test_the_expected_maximum_against_monte_carlo(actions, error):
    """Clark's rule is exact for two actions. For more that are close, its variance is low."""
    rng = np.random.default_rng(0)
    q = 0.5 + rng.random((2, actions, 6))
    draws = (q[0] + np.sqrt(q[1]) * rng.normal(size=(100_000, actions, 1))).max(axis=1)
    m, w = np.empty((2, 6))
    clark_maxima(*q, m, w)
    np.testing.assert_allclose(m, draws.mean(axis=0), rtol=0.01)
    np.testing.assert_allclose(w, draws.var(axis=0), rtol=error)
