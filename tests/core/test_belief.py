import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from twins import dense, random_belief

from dmfp_core import Belief, InputError
from dmfp_core.belief import BeliefOptions
from dmfp_core.belief.rewards import RewardModel
from dmfp_core.belief.transitions import Base, TransitionPrior

TRANSITIONS = st.lists(
    st.tuples(
        st.integers(0, 4),
        st.integers(0, 1),
        st.integers(-12, 12).map(lambda x: x / 4),
        st.none() | st.integers(0, 4),
    ),
    min_size=1,
    max_size=60,
)


def fed(transitions, n_states=7, **options):
    belief = Belief(n_states, 2, BeliefOptions(**options))
    for transition in transitions:
        belief.add(*transition, 0)
    belief.learn_prior()
    return belief


@given(TRANSITIONS, st.sampled_from([1e-6, 1e3]), st.sampled_from([-40, 0, 7]), st.booleans())
def test_the_belief_moves_and_stretches_with_the_rewards(transitions, unit, shift, declared):
    plain = [(0, 0, -3.0, 1), (0, 1, 3.0, 1)] + [(*t[:3], t[3] or 0) for t in transitions]
    other = [(s, a, unit * (r + shift), t) for s, a, r, t in plain]
    ranges = [(-4, 4), (unit * (shift - 4), unit * (shift + 4))] if declared else [None] * 2
    (alpha, mean, variance), moved = (
        dense(fed(x, reward_range=y)) for x, y in zip((plain, other), ranges, strict=True)
    )
    np.testing.assert_allclose(moved[0], alpha, rtol=1e-6, atol=1e-12)
    np.testing.assert_allclose(moved[1] / unit - shift, mean, atol=1e-9)
    np.testing.assert_allclose(moved[2] / unit**2, variance, atol=1e-9)


@given(TRANSITIONS)
def test_the_declared_space_changes_nothing(transitions):
    first, second = (fed(transitions, n).model() for n in (6, 10**400))
    np.testing.assert_equal(tuple(first.rows), tuple(second.rows))


def test_an_arm_that_never_paid_is_doubted_roughly_as_a_beta_belief_would():
    belief = Belief(1, 2)
    for step in range(400):
        belief.add(0, step % 2, float(step % 40 == 0), 0, 0)
    deviation = np.sqrt(belief.tables().reward_variance.ravel())
    assert deviation[0] == pytest.approx(stats.beta(11, 191).std(), rel=0.2)
    assert 1 / 3 < deviation[1] / stats.beta(1, 201).std() < 2


def test_the_parts_can_be_exchanged():
    class Ending(TransitionPrior):
        mass = 3.0

        def base(self, census):
            return Base(self.mass, state=0.0, unseen=0.0, end=1.0)

    class Counting(RewardModel):
        def moments(self, seen, states, pairs):
            return np.where(pairs < 0, 0, seen.visits[pairs]), np.ones(pairs.shape)

    belief = fed([(0, 0, 0.5, 1)] * 2, 3)
    belief.transition_prior, belief.reward_model = Ending(), Counting()
    alpha, mean, _ = dense(belief)
    assert [*alpha[0, 0, 0], *mean[0, 0]] == pytest.approx([0, 2, 0, 3, 2, 0])


def test_fixed_priors_stay_fixed():
    belief = Belief(3, 1, BeliefOptions(prior_mass=8, reward_prior=(1, 2), reward_noise=2))
    for _ in range(3):
        belief.add(0, 0, 5.0, 1, 0)
        belief.learn_prior()
    alpha, mean, variance = dense(belief)
    assert alpha[0, 0, 0].tolist() == pytest.approx([2, 5, 2, 2])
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
        belief.experience.ended_in(code)
    assert dense(belief)[0][0, 0, 0].tolist() == pytest.approx([1, 0, 0, 1, 4])
    belief.add(0, 0, 0.0, 2, 0)
    restored = Belief(4, 1, belief.options)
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
    np.testing.assert_allclose(found[0][0], np.pad(alpha, [(0, 0), (0, 0), (0, 1)]))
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


def test_tables_count_only_what_was_seen():
    belief = random_belief(0)
    counts = belief.tables().counts[0]
    assert (counts.sum(), (counts.data % 1).any(), counts.data.min()) == (25, False, 1)


def test_termination_keeps_its_worth_where_its_prior_share_underflows():
    belief = fed([(0, 0, -1.0, 0), (0, 1, -2.0, None)], 10**400, prior_mass=1)
    assert belief.model().origin == 0


@pytest.mark.parametrize("declared", [None, (0, 10)])
def test_known_rewards_leave_no_larger_one_to_hope_for(declared):
    belief = Belief(1, 2, declared_range=declared)
    belief.fix_rewards([[0.2, 0.5]])
    scale = belief.model().scale
    assert (scale.declared, scale.low + scale.span, scale.unpaid) == (True, 0.5, 0)


@pytest.mark.parametrize(("reward", "edge"), [(-0.5, 0), (1.5, 1)])
def test_a_few_rewards_beyond_the_range_are_luck_and_many_overrule_it(reward, edge):
    def mean_after(times):
        belief = Belief(1, 1, BeliefOptions(reward_range=(0, 1)))
        for noise in (-1, 1) * times:
            belief.add(0, 0, reward + noise, 0, 0)
        return dense(belief)[1].item()

    assert mean_after(2) == edge
    assert mean_after(10_000) == pytest.approx(reward, abs=0.03)


def test_a_fixed_reward_prior_learns_its_noise():
    rewards, belief = [1.0, 5.0, 3.0], Belief(1, 1, BeliefOptions(reward_prior=(0, 2)))
    for reward in rewards:
        belief.add(0, 0, reward, 0, 0)
    noise = (2**2 + 8) / 3  # half the range, and the squared deviations
    variance = 1 / (1 / 4 + 3 / noise)
    assert [x.item() for x in dense(belief)[1:]] == pytest.approx([variance * 9 / noise, variance])
