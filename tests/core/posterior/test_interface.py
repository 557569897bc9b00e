from dataclasses import replace
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

from dmfp_core.belief import Belief
from dmfp_core.errors import InputError
from dmfp_core.posterior import mean_field_jacobian, q_posterior, spectral_radius

METHODS = "certainty-equivalent", "mean-field", "linear-response", "monte-carlo"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("horizon", [None, 200])
def test_a_certain_belief_gives_the_true_q(method, horizon):
    """Stay for nothing or switch for 1; from state 1 staying pays 2."""
    belief = Belief.from_arrays(np.eye(2)[[[0, 1], [1, 0]]], [[0, 1], [2, 1]], np.zeros((2, 2)))
    found = q_posterior(belief, 0.5, method, horizon=horizon, samples=2)
    found = found.at_stage(0) if horizon else found
    np.testing.assert_allclose(found.interval(), [[[1.5, 3], [4, 2.5]]] * 2, atol=1e-9)
    np.testing.assert_allclose(found.probability_best, [[0, 1], [1, 0]], atol=1e-12)


def test_a_belief_learned_from_frozen_lake_holds_the_truth():
    table = gym.make("FrozenLake-v1").unwrapped.P
    belief, rng = Belief(16, 4), np.random.default_rng(0)
    rows, reward = np.zeros((16, 4, 16)), np.zeros((16, 4))
    for s, a in np.ndindex(16, 4):
        for p, t, r, ends in table[s][a]:
            rows[s, a, t] += p * (not ends)
            reward[s, a] += p * r
        for i in rng.integers(len(table[s][a]), size=150):
            _, t, r, ends = table[s][a][i]
            belief.add(s, a, r, None if ends else t, 0)
    q = np.zeros((16, 4))
    for _ in range(200):
        q = reward + 0.9 * rows @ q.max(axis=1)
    found = q_posterior(belief, 0.9)
    assert found.states == list(range(16))
    assert (np.abs(found.mean - q) < 4 * found.std).all() and found.std.max() < 0.08
    with pytest.raises(InputError, match="maximum does not apply to method 'bracket'"):
        q_posterior(belief, 0.9, maximum="clark")


@pytest.mark.parametrize("method", METHODS)
def test_running_out_of_iterations_is_reported(learned, method):
    with pytest.warns(RuntimeWarning, match=f"'{method}' did not converge"):
        found = q_posterior(learned(n=20, seed=1), 0.99, method, max_iterations=1, samples=20)
    assert not found.converged


def test_values_that_run_away_are_reported():
    concentration = np.array([[[2, 0.02]] * 4, [[0, 1]] * 4])
    belief = Belief.from_arrays(concentration, [[1] * 4, [0] * 4], np.zeros((2, 4)))
    with pytest.warns(RuntimeWarning, match="did not converge"):
        found = q_posterior(belief, 0.999, "linear-response")
    assert not found.converged and np.isfinite(found.mean).all()
    with pytest.warns(RuntimeWarning, match="above what the rewards allow"):
        q_posterior(belief, method="linear-response", horizon=300)


@pytest.mark.filterwarnings("error")
def test_by_default_no_value_runs_away():
    """State 0 pays 1 and nearly always stays, so it is worth almost 1 / (1 - gamma)."""
    concentration = np.array([[[2, 0.02]] * 4, [[0, 1]] * 4])
    belief = Belief.from_arrays(concentration, [[1] * 4, [0] * 4], np.full((2, 4), 1e-12))
    found = q_posterior(belief, 0.999, samples=100)
    assert found.converged and 900 < found.mean[0, 0] < 1001


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"gamma": np.nan}, "gamma"),
        ({"gamma": -0.1}, "gamma"),
        ({"horizon": 0}, "horizon"),
        ({"horizon": 2.5}, "horizon"),
        ({"horizon": 10**12}, "horizon.*limit"),
        ({"method": "meanfield"}, "'meanfield'.*'mean-field'"),
        ({"maximum": "aven"}, "'aven' takes no covariances"),
        ({"method": "bracket"}, "needs a learned prior"),
        ({"stage": 0}, "only a posterior with a horizon"),
        ({"horizon": 2, "stage": 2}, "stage"),
        ({"method": "mean-field", "maximum": "gumbel"}, "'gumbel' holds only for identical"),
        ({"method": "monte-carlo", "maximum": "clark"}, "maximum does not apply"),
        ({"method": "monte-carlo", "samples": 1}, "samples"),
        ({"method": "monte-carlo", "samples": 10**10}, "samples.*limit"),
        ({"rewards": stats.beta(1, 1)}, "rewards does not apply"),
        ({"method": "mean-field", "rewards": stats.beta([1, 2], 1)}, "rewards.*shape"),
        ({"method": "mean-field", "rewards": stats.cauchy()}, "rewards.*finite variance"),
        ({"method": "mean-field", "rewards": stats.poisson(1)}, "rewards.*continuous"),
        ({"tolerance": 0}, "tolerance"),
        ({"belief": np.ones(3)}, "belief must be a Belief"),
    ],
)
def test_bad_arguments_are_named(learned, arguments, message):
    with pytest.raises(InputError, match=message):
        q_posterior(**{"belief": learned(), "gamma": 0.9, **arguments})


def test_other_refusals(learned):
    found = q_posterior(learned(), 0.9, "mean-field")
    for call, message in [
        (lambda: found.interval(90), "level"),
        (lambda: found.at_stage(0), "stage"),
        (lambda: q_posterior(learned(layers=3), 0.9), "horizon must be 3"),
        (lambda: mean_field_jacobian(learned(), 0.9, at=np.zeros(3)), "at must have shape"),
        (lambda: spectral_radius(np.ones((2, 3))), "matrix must be square"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_size_limits_are_stated():
    belief = Belief(6000, 2)
    with pytest.raises(InputError, match=r"'linear-response' takes at most 2,000 states"):
        q_posterior(belief, 0.9, "linear-response")
    with pytest.raises(InputError, match=r"'monte-carlo'.*limit"):
        q_posterior(belief, 0.9, "monte-carlo")
    with pytest.raises(InputError, match="Jacobian's limit"):
        mean_field_jacobian(belief, 0.9)


@pytest.mark.parametrize("method", METHODS)
def test_a_masked_action_has_no_influence(learned, method):
    tables = learned().tables()
    richer = replace(tables, reward_mean=np.where(tables.allowed, tables.reward_mean, 100))
    plain, tempted = (
        q_posterior(SimpleNamespace(tables=lambda t=t: t), 0.8, method, samples=5)
        for t in (tables, richer)
    )
    np.testing.assert_allclose(tempted.interval(), plain.interval(), atol=1e-7)
    assert np.isneginf(plain.mean[~tables.allowed]).all()
    assert not plain.probability_best[~tables.allowed].any()


@pytest.mark.parametrize("neutral", [False, True])
def test_no_discount_is_refused_where_only_the_prior_ends_episodes(neutral):
    belief = Belief(2, 1)
    belief.add(0, 0, 1.0, 1, 0)
    with pytest.raises(InputError, match="gamma must be below 1 without a horizon"):
        q_posterior(belief.neutral(1.0) if neutral else belief, 1.0)


def test_known_rewards_go_to_monte_carlo_beyond_the_limit_of_linear_response():
    n = 2001
    belief = Belief.from_arrays(np.eye(n)[:, None], np.ones((n, 1)), np.zeros((n, 1)))
    posterior = q_posterior(belief, 0.5, samples=2)
    assert posterior.method == "monte-carlo" and posterior.mean == pytest.approx(2)
