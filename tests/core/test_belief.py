import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from twins import dense, random_belief

from dmfp_core import Belief, InputError
from dmfp_core.belief import BeliefOptions

TRANSITIONS = st.lists(
    st.tuples(
        st.integers(0, 4),
        st.integers(0, 1),
        st.floats(-3, 3),
        st.none() | st.integers(0, 4),
    ),
    min_size=1,
    max_size=60,
)


@given(TRANSITIONS)
def test_posterior_and_learned_priors_follow_their_formulas(transitions):
    belief, counts, rewards = Belief(6, 2), np.zeros((6, 2, 7)), {}
    for state, action, reward, successor in transitions:
        belief.add(state, action, reward, successor, 0)
        counts[state, action, 6 if successor is None else successor] += 1
        rewards.setdefault((state, action), []).append(reward)
    belief.learn_prior()

    n = counts.sum(axis=2)
    often = n > 1
    distinct = (counts > 0).sum(axis=2)
    c = (1 + (distinct[often] - 1).sum()) / (1 + np.log((n[often] + 0.5) / 1.5).sum())
    everything = [0, 1, *(t[2] for t in transitions)]
    s0, m0 = np.ptp(everything) / 2, max(everything) / 4
    variances = [np.var(x, ddof=1) for x in rewards.values() if len(x) > 1]
    pooled = (s0**2 + sum(variances)) / (1 + len(variances))
    mean, variance = np.full((6, 2), m0), np.full((6, 2), s0**2)
    for pair, x in rewards.items():
        noise = (2 * pooled + len(x) * np.var(x)) / (len(x) + 1)
        variance[pair] = 1 / (1 / s0**2 + len(x) / noise)
        mean[pair] = variance[pair] * (m0 / s0**2 + sum(x) / noise)

    for found, wanted in zip(dense(belief), (counts + c / 7, mean, variance), strict=True):
        np.testing.assert_allclose(found[0], wanted, atol=1e-12)


def test_a_reward_outside_the_declared_range_counts_as_noise():
    belief = Belief(1, 1, BeliefOptions(reward_range=(0, 1)))
    belief.add(0, 0, -2.0, 0, 0)
    noise = (2 * 0.25 + 2**2) / 3
    assert dense(belief)[2].item() == pytest.approx(1 / (1 / 0.25 + 1 / noise))


def after(rewards, **options):
    belief = Belief(1, 1, BeliefOptions(reward_range=(0, 1), reward_noise=1, **options))
    for reward in rewards:
        belief.add(0, 0, reward, 0, 0)
    return tuple(x.item() for x in dense(belief)[1:])


@given(st.lists(st.floats(-4, 4), min_size=1, max_size=30), st.floats(0, 1))
def test_the_range_moves_a_mean_reward_towards_every_value_that_it_allows(rewards, truth):
    mean, variance = after(rewards)
    conjugate, same_variance = after(rewards, reward_prior=(0.25, 0.5))
    assert conjugate == pytest.approx((1 + sum(rewards)) / (4 + len(rewards)))
    assert variance == same_variance
    assert abs(mean - truth) <= abs(conjugate - truth)
    assert mean == conjugate or not 0 <= conjugate <= 1


@pytest.mark.parametrize(("reward", "edge"), [(-1.5, 0), (2.5, 1)])
def test_a_few_rewards_beyond_the_range_are_luck_and_many_overrule_it(reward, edge):
    assert after([reward] * 4)[0] == edge
    assert after([reward] * 10_000)[0] == pytest.approx(reward, abs=0.04)


def test_fixed_priors_stay_fixed():
    belief = Belief(3, 1, BeliefOptions(prior_mass=8, reward_prior=(1, 2), reward_noise=2))
    for _ in range(3):
        belief.add(0, 0, 5.0, 1, 0)
        belief.learn_prior()
    alpha, mean, variance = dense(belief)
    assert alpha[0, 0, 0].tolist() == [2, 5, 2, 2]
    assert (mean[0, 0, 0], variance[0, 0, 0]) == pytest.approx((4, 1))


def test_transition_variance_is_the_dirichlets():
    belief = random_belief(0)
    alpha = dense(belief)[0][0]
    total = alpha.sum(axis=2, keepdims=True)
    wanted = (alpha * (total - alpha) / (total**2 * (total + 1))).sum(axis=2)
    found = belief.model().transition_variance()[0].T[: len(belief.codes)]
    np.testing.assert_allclose(found, wanted[belief.codes])


def test_an_observation_met_only_at_the_end_gives_its_prior_mass_to_termination():
    belief = Belief(4, 1, BeliefOptions(prior_mass=5))
    belief.add(0, 0, 0.0, None, 0)
    for code in (0, 1, 2, 2):
        belief.ended_in(code)
    assert dense(belief)[0][0, 0, 0].tolist() == pytest.approx([1, 0, 0, 1, 4])
    belief.add(0, 0, 0.0, 2, 0)
    restored = Belief(4, 1)
    restored.load_state_dict(belief.state_dict())
    assert dense(restored)[0][0, 0, 0].tolist() == pytest.approx([1, 0, 2, 1, 3])


def test_a_huge_space_costs_what_was_seen_and_has_a_cap():
    belief = Belief(10**30, 2, BeliefOptions(max_states=2))
    belief.add(10**29, 0, 0.0, 7, 0)
    assert belief.model().visits.shape == (1, 2, 3)
    assert belief.model().rows.base.sum() == pytest.approx(1)
    assert belief.tables().states[:3] == [10**29, 7, -1]
    with pytest.raises(InputError, match="more than 2 distinct states"):
        belief.add(7, 0, 0.0, 8, 0)
    assert belief.model().visits.sum() == 1


def test_from_arrays_keeps_its_arrays():
    rng = np.random.default_rng(0)
    alpha = rng.random((4, 2, 4)) * (rng.random((4, 2, 4)) < 0.5) + np.eye(4)[:, None]
    mean, variance = rng.normal(size=(4, 2)), rng.random((4, 2))
    found = dense(Belief.from_arrays(alpha, mean, variance))
    np.testing.assert_array_equal(found[0][0], np.pad(alpha, [(0, 0), (0, 0), (0, 1)]))
    np.testing.assert_array_equal(np.concatenate(found[1:]), [mean, variance])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("concentration", -np.ones((2, 1, 2))),
        ("concentration", np.zeros((2, 1, 2))),
        ("concentration", np.ones((2, 1, 3))),
        ("concentration", np.full((2, 1, 2), np.nan)),
        ("reward_mean", np.ones((3, 1))),
        ("reward_mean", [["a"], ["b"]]),
        ("reward_variance", -np.ones((2, 1))),
    ],
)
def test_from_arrays_names_the_bad_argument(name, value):
    good = {
        "concentration": np.ones((2, 1, 2)),
        "reward_mean": np.ones((2, 1)),
        "reward_variance": np.ones((2, 1)),
    }
    with pytest.raises(InputError, match=name):
        Belief.from_arrays(**good | {name: value})


@pytest.mark.parametrize(
    ("transition", "name"),
    [
        ((3, 0, 0.0, 0, 0), "code"),
        ((-1, 0, 0.0, 0, 0), "code"),
        ((0, 2, 0.0, 0, 0), "action"),
        ((0, -1, 0.0, 0, 0), "action"),
        ((0, 0.5, 0.0, 0, 0), "action"),
        ((0, 0, np.nan, 0, 0), "reward"),
        ((0, 0, 0.0, 3, 0), "next_code"),
        ((0, 0, 0.0, 0, 1), "layer"),
    ],
)
def test_add_checks_its_indices_before_it_changes_anything(transition, name):
    belief = Belief(3, 2)
    with pytest.raises(InputError, match=name):
        belief.add(*transition)
    assert belief.codes == []
