"""The default intervals of a learned belief, against closed forms and true values."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dmfp import Belief, q_posterior
from dmfp_core.belief import BeliefOptions
from dmfp_core.belief.evidence import END
from dmfp_core.belief.ranges import RewardRanges
from dmfp_core.posterior import bracket, pair_matrix


def learned(state, action, reward, outcome, shape, declared=None, layers=1, layer=0):
    belief = Belief(*shape, BeliefOptions(reward_range=declared), layers)
    for code in range(shape[0]):
        belief.experience.admit(code)
    pairs = (np.asarray(state) * layers + layer) * shape[1] + action
    order = np.argsort(pairs, kind="stable")
    arrays = (x[order] for x in np.broadcast_arrays(pairs, outcome, np.asarray(reward, float)))
    belief.add_sorted(*arrays)
    return belief


def wandering(seed, n, actions, pay=0.0):
    """Every state is as likely to follow. The first action pays `pay` more than the others."""
    rng = np.random.default_rng(seed)
    s, a = rng.integers(n, size=len(actions) + 1), np.asarray(actions)
    return learned(s[:-1], a, pay * (a == 0) + rng.normal(size=len(a)), s[1:], (n, a.max() + 1))


@pytest.mark.parametrize(("horizon", "layers"), [(None, 1), (6, 1), (6, 6)])
def test_without_a_choice_it_is_the_textbook_interval(horizon, layers):
    """One state's error comes back at every step, unless each step has rows of its own."""
    reward = np.tile([0.0, 2.0], 1000 * layers)
    layer = np.arange(len(reward)) // 2000
    belief = learned(0 * layer, 0, reward, 0, (1, 1), None, layers, layer)
    found = q_posterior(belief, 0.5, horizon=horizon, stage=horizon and 0)
    weights = 0.5 ** np.arange(horizon or 60)
    reach = 1.645 * (weights.sum() if layers == 1 else np.linalg.norm(weights)) / 2000**0.5
    (low,), (high,) = np.reshape(found.interval(0.9), (2, 1)) - weights.sum()
    assert found.method == "bracket" and (low, high) == pytest.approx((-1.15 * reach, reach), 0.01)


def test_many_equal_actions_are_not_overrated():
    actions = np.arange(6000) % 6
    ends = [q_posterior(wandering(seed, 40, actions), 0.9).interval() for seed in range(20)]
    low, high = np.swapaxes(ends, 0, 1)
    assert np.mean((low < 0) & (high > 0)) > 0.85 and low.mean() > -2


def test_thin_actions_widen_only_the_upper_end():
    actions = np.where(np.arange(3000) % 20, 0, 1 + np.arange(3000) // 20 % 9)
    ends = [q_posterior(wandering(seed, 10, actions, 1), 0.95).interval() for seed in range(20)]
    low, high = np.swapaxes(ends, 0, 1)[..., 0]
    assert np.mean(low < 20) > 0.8 and low.mean() > 19 and high.min() > 25


def test_a_stage_is_the_same_alone_and_shared_probes_change_little(monkeypatch):
    belief = wandering(0, 60, np.arange(9000) % 3, 0.5)
    whole, alone = (q_posterior(belief, 0.9, horizon=5, stage=x) for x in (None, 2))
    np.testing.assert_allclose(alone.interval(), whole.at_stage(2).interval())
    np.testing.assert_allclose(alone.probability_best, whole.probability_best[2])
    exact = q_posterior(belief, 0.9).std
    monkeypatch.setattr(bracket, "_MOST_PROBES", 24)
    monkeypatch.setattr(pair_matrix, "DENSE_STATES", 0)
    assert q_posterior(belief, 0.9).std == pytest.approx(exact, rel=0.25)


def test_a_masked_action_has_no_influence():
    action = np.arange(400) % 2
    belief = learned(0 * action, action, 5 * action + np.arange(400) // 2 % 2, END, (1, 2))
    belief.restrict(0, np.array([True, False]))
    low, high = q_posterior(belief, 0.9).interval()
    assert 0.4 < low[0, 0] < 0.5 < high[0, 0] < 0.6 and low[0, 1] == high[0, 1] == -np.inf


@pytest.mark.parametrize(("declared", "top"), [(None, math.inf), ((0, 1), 10)])
def test_the_only_pay_ever_met_may_be_a_decoy(declared, top):
    """The second state has never tried to go on."""
    state, action = np.repeat([[0, 0, 1], [0, 1, 0]], [500, 5, 5], axis=1)
    belief = learned(state, action, 0.01 * (state + action == 0), action, (2, 2), declared)
    low, high = q_posterior(belief, 0.9).interval()
    assert low[0, 0] == pytest.approx(0.1, abs=0.01) and high[1, 1] == pytest.approx(top)


def test_a_goal_that_has_been_reached_is_the_top():
    state, reward, outcome = np.repeat([[0, 1], [-1, 5], [1, END]], 50, axis=1)
    high = q_posterior(learned(state, 0, reward, outcome, (2, 2)), 0.9).interval()[1]
    assert high.max() == 5


@given(st.integers(0, 10**6), st.sampled_from(["bracket", "linear-response", "monte-carlo"]))
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_nothing_leaves_the_range_of_the_rewards(seed, method):
    rng = np.random.default_rng(seed)
    s, reward = rng.integers(4, size=13), 2 + rng.permutation(12) % 2
    belief = learned(s[:-1], rng.integers(2, size=12), reward, s[1:], (4, 2), (2, 3))
    found = q_posterior(belief, 0.99, method, samples=20, max_iterations=30)
    values = np.array([found.mean, *found.interval(0.99)])
    assert values.min() >= 200 - 1e-9 and values.max() <= 300 + 1e-9


@given(st.lists(st.integers(-3, 3), min_size=4, max_size=4), st.sampled_from([0, 0.5, 1]))
def test_the_range_of_a_return_is_that_of_all_episodes(rewards, gamma):
    ranges = RewardRanges(sorted(rewards[:2]), sorted(rewards[2:]))
    ended = [[r] * n + [last] for n in range(4) for r in rewards[:2] for last in rewards[2:]]
    episodes = ended + [[r] * 4 for r in rewards[:2]]
    returns = [sum(r * gamma**t for t, r in enumerate(x)) for x in episodes]
    assert ranges.returns(gamma, 4) == pytest.approx((min(returns), max(returns)))
