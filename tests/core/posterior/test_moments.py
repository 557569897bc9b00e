"""Certainty equivalence and mean-field, against plain NumPy and closed forms."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from scipy.sparse import csr_array

from dmfp_core.belief import Belief
from dmfp_core.belief.tables import BeliefTables
from dmfp_core.maxima import distribution_expected_max, expected_max, max_moments
from dmfp_core.posterior import pair_matrix, q_posterior
from dmfp_core.posterior.layer import Layer
from dmfp_core.posterior.optimism import beb, k_learning, vbrb
from dmfp_core.posterior.problem import Problem

CHEAP = ["certainty-equivalent", "mean-field"]


def flat(n, k):
    return Belief.from_arrays(np.ones((n, k, n)), np.zeros((n, k)), np.ones((n, k)))


def twin(tables, gamma, method, sweeps):
    """Value iteration on dense arrays. Returns means, variances and probabilities by stage."""
    n, k = tables.allowed.shape
    m, stages = np.zeros(n + 1), []
    for stage in reversed(range(sweeps)):
        layer = stage % len(tables.counts)
        alpha = (tables.counts[layer].toarray() + tables.prior).reshape(n, k, n + 1)
        a0 = alpha.sum(axis=2)
        p = alpha / a0[..., None]
        mu = np.where(tables.allowed, tables.reward_mean[layer] + gamma * p @ m, -1e9)
        nu = tables.reward_variance[layer] * (method != "certainty-equivalent")
        m[:n], _, best = max_moments(mu, np.sqrt(nu))
        stages.append((np.where(tables.allowed, mu, -np.inf), nu * tables.allowed, best))
    return np.array(stages[::-1]).swapaxes(0, 1)


@pytest.mark.parametrize("method", CHEAP)
@pytest.mark.parametrize(("horizon", "layers"), [(None, 1), (4, 1), (4, 4)])
def test_agrees_with_a_numpy_twin(learned, method, horizon, layers):
    belief = learned(layers=layers)
    found = q_posterior(belief, 0.8, method, horizon=horizon)
    expected = twin(belief.tables(), 0.8, method, horizon or 150)
    ours = [found.mean, found.variance, found.probability_best]
    np.testing.assert_allclose(ours, expected if horizon else expected[:, 0], atol=1e-7)
    assert found.converged and found.states == belief.tables().states
    np.testing.assert_array_equal(found.iterates[-1], found.mean[0] if horizon else found.mean)


def test_third_moment_of_a_row(learned):
    tables, values = learned().tables(), np.arange(6.0) ** 2
    alpha = tables.counts[0].toarray() + tables.prior
    p, x = alpha / alpha.sum(axis=1, keepdims=True), np.append(values, 0)
    expected = (p * (x - (p @ x)[:, None]) ** 3).sum(axis=1)
    np.testing.assert_allclose(Layer(tables, 0).third_moment(values).ravel(), expected)


@pytest.mark.parametrize(
    ("k", "gamma", "maximum", "expected"),
    [
        (2, 0.7, "exact", 1.3164423616),
        (2, 0.7, "identical", 1.3164423616),
        (2, 0.7, "aven", 7 / 3),
        (2, 0.7, "bertsimas-tight", 7 / 3),
        (2, 0.95, "clark", 10.7196020874),
        (5, 0.7, "afonja", 2.7135837718),
    ],
)
def test_the_papers_fixed_points(k, gamma, maximum, expected):
    found = q_posterior(flat(10, k), gamma, "mean-field", maximum=maximum)
    np.testing.assert_allclose(found.mean, expected, rtol=0, atol=1e-10)
    np.testing.assert_allclose(found.probability_best, 1 / k)
    np.testing.assert_allclose(found.interval(0.95)[1], expected + 1.959963984540)


def test_the_iterates_of_a_horizon_are_the_sweeps():
    found = q_posterior(flat(5, 2), 0.7, "mean-field", horizon=30)
    expected = 0.7 / np.sqrt(np.pi) * (1 - 0.7 ** np.arange(30)) / 0.3
    np.testing.assert_allclose(found.iterates[:, 3, 1], expected, atol=1e-12)
    np.testing.assert_array_equal(found.at_stage(20).iterates, found.iterates[:10])
    np.testing.assert_array_equal(found.at_stage(20).mean, found.iterates[9])


def test_fixed_points_of_the_optimistic_baselines():
    problem = Problem(flat(200, 2), 0.7, None)
    for found, expected in [
        (beb(problem, 800, count_prior=False), 8000 / 3),
        (beb(problem, 800, count_prior=True), 13.266998),
        (vbrb(problem, 0.9), 118.879628),
        (k_learning(problem, 3, 0), 5.407586),
        (k_learning(problem, 3, 1 / 0.3), 11.580425),
        (k_learning(problem, 3, 20), 227.629808),
        (k_learning(problem, 3, 30), 505.407586),
    ]:
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("method", [*CHEAP, "linear-response"])
def test_a_discount_near_one_needs_few_more_steps(method):
    rng = np.random.default_rng(0)
    counts = rng.multinomial(20, rng.dirichlet(np.full(30, 0.1), (30, 2)))
    belief = Belief.from_arrays(counts + 1 / 30, rng.normal(size=(30, 2)), np.ones((30, 2)))
    near, far = (q_posterior(belief, gamma, method) for gamma in (0.9, 0.999))
    assert far.converged and len(far.iterates) <= 2 * len(near.iterates) <= 60


def ring(n, shortcuts):
    """Each pair has seen its neighbour, or a few states anywhere."""
    rng, pair = np.random.default_rng(0), np.arange(2 * n).repeat(3)
    successor = rng.integers(n, size=pair.size) if shortcuts else (pair // 2 + 1 + pair % 2) % n
    tables = BeliefTables(
        counts=[csr_array((np.full(pair.size, 30.0), (pair, successor)), (2 * n, n + 1))],
        prior=np.full(n + 1, 0.1 / n),
        reward_mean=rng.normal(size=(1, n, 2)),
        reward_variance=np.ones((1, n, 2)),
        allowed=np.ones((n, 2), bool),
        states=list(range(n)),
    )
    return SimpleNamespace(tables=lambda: tables)


@pytest.mark.parametrize("shortcuts", [False, True], ids=["factorised", "gmres"])
def test_sparse_solves_agree_with_dense_ones(shortcuts, monkeypatch):
    belief = ring(300, shortcuts)
    dense = q_posterior(belief, 0.99, "mean-field")
    monkeypatch.setattr(pair_matrix, "DENSE_STATES", 0)
    monkeypatch.delattr(pair_matrix.PairMatrix, "dense")
    sparse = q_posterior(belief, 0.99, "mean-field")
    np.testing.assert_allclose([sparse.mean, sparse.std], [dense.mean, dense.std], atol=1e-6)


def test_a_belief_too_large_to_be_dense():
    tables = ring(30_000, True).tables()
    found = q_posterior(SimpleNamespace(tables=lambda: tables), 0.95, "mean-field")
    value = np.append(expected_max(found.mean, 1), 0)
    future = (tables.counts[0] @ value + tables.prior @ value) / (90 + tables.prior.sum())
    np.testing.assert_allclose(
        found.mean, tables.reward_mean[0] + 0.95 * future.reshape(-1, 2), atol=1e-7
    )


def test_beta_rewards():
    a, b = np.array([[0.5, 2, 9], [1, 1, 30]]), np.array([[0.5, 5, 3], [1, 4, 10]])
    found = q_posterior(flat(2, 3), 0.9, "mean-field", rewards=stats.beta(a, b))
    shift = 9 * np.mean(
        [distribution_expected_max(list(map(stats.beta, a[s], b[s]))) for s in (0, 1)]
    )
    np.testing.assert_allclose(found.mean, a / (a + b) + shift, atol=1e-6)
    np.testing.assert_allclose(found.interval(0.8)[0], stats.beta.ppf(0.1, a, b) + shift, atol=1e-6)
    sampled = q_posterior(flat(2, 3), 0, "monte-carlo", rewards=stats.beta(a, b), samples=2000)
    np.testing.assert_allclose(found.probability_best, sampled.probability_best, atol=0.035)
    np.testing.assert_allclose(found.variance, sampled.variance, rtol=0.15)


@pytest.mark.parametrize("horizon", [None, 3])
def test_normal_laws_given_as_rewards_change_nothing(learned, horizon):
    belief = learned()
    laws = stats.norm(belief.tables().reward_mean[0], np.sqrt(belief.tables().reward_variance[0]))
    plain, given = (
        q_posterior(belief, 0.9, "mean-field", horizon=horizon, rewards=r) for r in (None, laws)
    )
    np.testing.assert_allclose(given.interval(), plain.interval(), atol=1e-8)
    np.testing.assert_allclose(given.probability_best, plain.probability_best, atol=1e-8)
