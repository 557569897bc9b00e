"""What a user's planner can ask of its `Model`, against dense arrays and NumPy's own Dirichlet."""

import numpy as np
import pytest
from gymnasium.spaces import Discrete
from hypothesis import given
from hypothesis import strategies as st
from twins import assert_plays_best, dense, greedy_q, random_belief

import dmfp

SEEDS, LAYERS = st.integers(0, 10**6), st.sampled_from([1, 3])


def with_alpha(seed, layers=1, **options):
    """A model of all 7 states, and its Dirichlet parameters [L, A, 7, 8] in the model's order."""
    belief = random_belief(seed, layers=layers, endings=0, **options)
    order = [*belief.codes, *sorted(set(range(7)) - set(belief.codes))]
    return belief.model(7), dense(belief)[0][:, order][..., [*order, 7]].swapaxes(1, 2)


@given(seed=SEEDS, layers=LAYERS, prior_mass=st.sampled_from([None, 2.0]))
def test_expect_and_transitions_are_the_dirichlets_mean(seed, layers, prior_mass):
    model, alpha = with_alpha(seed, layers, prior_mass=prior_mass)
    p = (alpha / alpha.sum(axis=-1, keepdims=True))[..., :7]
    values = np.random.default_rng(seed).normal(size=7)
    np.testing.assert_allclose(model.expect(values), p @ values, atol=1e-12)
    np.testing.assert_allclose(model.transitions().toarray(), p.reshape(-1, 7), atol=1e-12)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_variance_is_that_of_the_mean_under_drawn_rows(offset):
    belief, rng = dmfp.Belief(4, 2), np.random.default_rng(0)
    for state, action, arrived in rng.integers((4, 2, 4 + (not offset)), size=(30, 3)).tolist():
        belief.add(state, action, 0.0, None if arrived == 4 else arrived, 0)
    belief.learn_prior()
    values, alpha = rng.normal(size=4), dense(belief)[0][0]
    wanted = [
        [(rng.dirichlet(row + 1e-12, 40_000)[:, :4] @ values).var() for row in alpha[code]]
        for code in belief.codes
    ]
    found = belief.model().variance(values[belief.codes] + offset)
    np.testing.assert_allclose(found[0].T, wanted, rtol=0.05)


@given(seed=SEEDS, layers=LAYERS)
def test_a_drawn_model_is_one_mdp_with_no_doubt_left(seed, layers):
    rng, (model, _) = np.random.default_rng(seed), with_alpha(seed, layers, masks=True)
    drawn, values = model.sample(rng), rng.normal(size=7)
    p = drawn.transitions()
    np.testing.assert_allclose(p @ values, drawn.expect(values).ravel(), atol=1e-12)
    assert p.min() >= 0 and p.sum(axis=1).max() <= 1 + 1e-12
    assert (p != model.transitions()).nnz
    assert (np.isinf(drawn.reward_mean) == np.isinf(model.reward_mean)).all()
    for doubt in drawn.variance(values), drawn.reward_variance, drawn.transition_variance():
        assert doubt.shape == model.visits.shape and not doubt.any()
    np.testing.assert_equal(drawn.sample(rng).expect(values), drawn.expect(values))


class Solving(dmfp.TabularAgent):
    def plan(self, model):
        return self.solve(model, np.cos(model.visits))


@given(seed=SEEDS, gamma=st.sampled_from([1.0, 0.7]))
def test_solve_is_value_iteration_within_the_masks(seed, gamma):
    agent = dmfp.make_agent(Solving, dmfp.Task(Discrete(7), Discrete(3)), horizon=4, gamma=gamma)
    belief = random_belief(seed, masks=True)
    (alpha, mean, _), counts = dense(belief), belief.tables().counts[0].sum(axis=1)
    reward = np.where(np.isinf(mean), mean, np.cos(counts).reshape(mean.shape))
    q = greedy_q(alpha / alpha.sum(axis=-1, keepdims=True), reward, gamma, 4)
    assert_plays_best(agent.plan(belief.model()), belief, q)


def test_start_is_where_episodes_have_begun_also_after_saving(tmp_path):
    env = dmfp.from_arrays(np.full((4, 1, 4), 0.25), np.zeros((4, 1)), horizon=2)
    agent = dmfp.make_agent("ce", env)
    assert agent.belief.model().start.tolist() == [1]
    for first in 2, 0, 2, 2:
        agent.observe(first, 0, 0.0, 1, False, False)
        agent.observe(1, 0, 0.0, 1, False, True)
    dmfp.save_agent(agent, tmp_path / "agent")
    for belief in agent.belief, dmfp.load_agent(tmp_path / "agent", env).belief:
        assert (belief.codes, belief.model().start.tolist()) == ([2, 1, 0], [0.75, 0, 0.25, 0])


@pytest.mark.parametrize("values", [np.zeros(8), np.zeros((3, 7)), 1.0, np.full(7, np.nan), "high"])
def test_values_that_are_not_one_number_a_state_are_refused(values):
    model, _ = with_alpha(0)
    for method in model.expect, model.variance:
        with pytest.raises(dmfp.InputError, match=r"values must (have the shape \[states\]|be)"):
            method(values)


def test_transitions_too_many_to_list_are_refused_where_expect_works():
    belief = dmfp.Belief(30_000, 1)
    belief.fix_rewards(np.zeros((30_000, 1)))
    assert belief.model().expect(np.ones(30_000)) == pytest.approx(1)
    with pytest.raises(dmfp.InputError, match="GiB"):
        belief.model().transitions()


def test_a_model_that_has_given_up_its_counts_cannot_be_drawn_from():
    model, _ = with_alpha(0)
    lean = model.without_counts()
    np.testing.assert_equal(lean.expect(np.arange(7)), model.expect(np.arange(7)))
    with pytest.raises(dmfp.InputError, match="reads_counts"):
        lean.sample(np.random.default_rng(0))
