"""Linear response against closed forms and Monte Carlo, and Monte Carlo against closed forms."""

import numpy as np
import pytest

from dmfp_core.belief import Belief
from dmfp_core.posterior import monte_carlo, q_posterior
from dmfp_core.posterior.control import reward_control
from dmfp_scripts.benchmarks.calibration import coverage, grid_belief
from dmfp_scripts.paper.report import standard_belief


@pytest.mark.parametrize("horizon", [None, 6])
def test_exact_for_a_known_chain_with_one_action(horizon):
    rng = np.random.default_rng(0)
    chain, mean, variance = (
        rng.dirichlet(np.ones(5), 5),
        rng.normal(size=(5, 1)),
        rng.random((5, 1)),
    )
    visits = sum(np.linalg.matrix_power(0.8 * chain, t) for t in range(horizon or 200))
    found = q_posterior(
        Belief.from_arrays(1e12 * chain[:, None], mean, variance), 0.8, horizon=horizon
    )
    found = found.at_stage(0) if horizon else found
    np.testing.assert_allclose(found.mean, visits @ mean, atol=1e-8)
    np.testing.assert_allclose(found.variance, visits**2 @ variance, atol=1e-8)


def test_the_shared_fluctuation_of_a_dense_belief():
    n, gain, var_max = 200, 0.95 / 0.05, 1 - 1 / np.pi
    found = q_posterior(standard_belief(n, 2, 1e6), 0.95)
    np.testing.assert_allclose(found.variance, 1 + gain**2 * var_max / n + gain / n, rtol=1e-6)


def test_a_long_horizon_tends_to_the_discounted_solution(learned):
    belief = learned(visits=2)
    staged = q_posterior(belief, 0.7, horizon=80, maximum="clark").at_stage(0)
    endless = q_posterior(belief, 0.7, maximum="clark")
    for name in ("mean", "variance", "probability_best", "feedback"):
        np.testing.assert_allclose(getattr(staged, name), getattr(endless, name), atol=1e-7)


@pytest.mark.parametrize(("horizon", "layers"), [(None, 1), (5, 1), (5, 5)])
def test_agrees_with_monte_carlo_under_masks_and_termination(learned, horizon, layers):
    belief = learned(layers=layers, visits=30)
    found = q_posterior(belief, 0.8, "linear-response", horizon=horizon)
    truth = q_posterior(belief, 0.8, "monte-carlo", horizon=horizon, samples=1200)
    np.testing.assert_allclose(found.mean, truth.mean, atol=0.12)
    np.testing.assert_allclose(found.std, truth.std, rtol=0.12)
    np.testing.assert_allclose(found.probability_best, truth.probability_best, atol=0.06)
    np.testing.assert_allclose(found.interval(0.5), truth.interval(0.5), atol=0.25)


@pytest.mark.parametrize("visits", [10, 100])
def test_calibrated_on_a_slippery_grid(visits):
    belief = grid_belief(visits, seed=0)
    draws = q_posterior(belief, 0.95, "monte-carlo", samples=600).samples
    assert 0.86 <= coverage(q_posterior(belief, 0.95, "linear-response"), draws) <= 0.94
    assert coverage(q_posterior(belief, 0.95, "mean-field"), draws) < 0.4


def test_calibrated_on_a_sparse_prior():
    """E Q* = 12.04 and Var Q* = 3.07 come from 5,000 exactly solved MDPs."""
    belief = standard_belief(200, 2, 0.01)
    found, paper = q_posterior(belief, 0.95), q_posterior(belief, 0.95, "mean-field")
    assert np.abs(found.mean - 12.04).max() < 0.1 * np.abs(paper.mean - 12.04).min()
    np.testing.assert_allclose(found.variance, 3.07, rtol=0.08)
    assert found.feedback.max() < 0.15


def test_feedback_flags_and_widens_a_very_sparse_prior():
    """Var Q* = 13.3 comes from 3,000 exactly solved MDPs; the plain method gives 4.7."""
    found = q_posterior(standard_belief(200, 2, 0.001), 0.95, "linear-response")
    assert found.feedback.min() > 0.3
    np.testing.assert_allclose(found.variance, 13.3, rtol=0.2)


def test_a_rare_outcome_hardly_inflates_the_values():
    """State 0 pays 1 and nearly always stays; its value cannot pass 1 / (1 - gamma) = 20."""
    concentration = np.array([[[2, 0.002]] * 4, [[0, 1]] * 4])
    belief = Belief.from_arrays(concentration, [[1] * 4, [0] * 4], np.zeros((2, 4)))
    assert q_posterior(belief, 0.95, "linear-response").mean[0, 0] == pytest.approx(20, rel=0.06)


@pytest.mark.parametrize(("visits", "known_rewards"), [(2, False), (10, True)])
def test_the_default_is_right_where_linear_response_is_not(visits, known_rewards):
    """Linear response's mean is off by 1.0 and 0.7 on these."""
    belief = grid_belief(visits, 0, known_rewards)
    truth = q_posterior(belief, 0.95, "monte-carlo", samples=300, seed=1)
    found = q_posterior(belief, 0.95, samples=300)
    assert np.abs(found.mean - truth.mean).mean() < 4 * truth.standard_error.mean()
    assert 0.86 <= coverage(found, truth.samples) <= 0.94


@pytest.mark.parametrize("total", [5, 0.003])
def test_dirichlet_draws_have_the_right_moments(total):
    p, n = np.array([0.6, 0.3, 0.1]), 40_000
    rng, starts = np.random.default_rng(0), 3 * np.arange(n + 1)
    draws = monte_carlo.dirichlet(rng, np.tile(total * p, n), starts).reshape(n, 3)
    np.testing.assert_allclose(draws.mean(axis=0), p, atol=0.01)
    np.testing.assert_allclose(
        np.cov(draws.T) * (total + 1), np.diag(p) - np.outer(p, p), atol=0.01
    )


def test_monte_carlo_matches_a_closed_form():
    """Pay -1 and stay with a uniform probability: E Q* = ln(1 - gamma) / gamma."""
    belief = Belief.from_arrays([[[1, 1]], [[0, 1]]], [[-1], [0]], [[0], [0]])
    found = q_posterior(belief, 0.9, "monte-carlo", samples=2000)
    assert abs(found.mean[0, 0] - np.log(0.1) / 0.9) < 3 * found.standard_error[0, 0] < 0.15
    assert found.interval(0.5)[1][0, 0] == pytest.approx(-1 / (1 - 0.9 / 4), abs=0.04)


def test_the_solvers_of_monte_carlo_agree_draw_by_draw(monkeypatch):
    rng = np.random.default_rng(0)
    counts = rng.multinomial(3, np.full(30, 1 / 30), (30, 2))
    belief = Belief.from_arrays(counts, rng.normal(size=(30, 2)), np.ones((30, 2)))
    swept = q_posterior(belief, 0.7, "monte-carlo", samples=4, horizon=80).at_stage(0).samples
    for dense_states in (400, 0):
        monkeypatch.setattr(monte_carlo, "DENSE_STATES", dense_states)
        solved = q_posterior(belief, 0.7, "monte-carlo", samples=4).samples
        np.testing.assert_allclose(solved, swept, atol=1e-9)


def test_the_control_variate_is_the_noise_of_a_fully_mixed_mdp():
    belief = standard_belief(5, 3, 1e12)
    q = q_posterior(belief, 0.9, "monte-carlo", horizon=8, samples=10).samples[:, ::-1]
    expected = q_posterior(belief, 0.9, "mean-field", horizon=8).iterates.mean(axis=(1, 2))
    controlled = q.mean(axis=(2, 3)) - reward_control(q[:, 0], 0.9, 8)
    np.testing.assert_allclose(controlled, np.tile(expected, (10, 1)), atol=1e-5)
