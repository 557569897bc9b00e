"""Each way to write an MDP gives the arrays that were meant, or says what else it could mean."""

from itertools import product

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import dmfp
from dmfp_core import InputError
from dmfp_envs import from_arrays

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def drawn(seed, n, n_actions):
    rng = np.random.default_rng(seed)
    return rng.dirichlet(np.ones(n), (n, n_actions)), rng.normal(size=(n, n_actions, n))


def forms(array, layout):
    array = array if layout == "state-first" else array.swapaxes(0, 1)
    stacked, listed = array.reshape(-1, array.shape[2]), list(map(sparse.csr_matrix, array))
    cells = np.fromiter(listed, object)
    whole = array, array.tolist(), sparse.coo_array(array)
    return *whole, list(array), listed, cells, stacked, sparse.csc_array(stacked)


def two_steps(p, mean):
    return mean + p @ mean.max(axis=1)


def assert_is(env, p, mean):
    np.testing.assert_allclose(env.mdp.optimal_q(2)[0], two_steps(p, mean))


@pytest.mark.parametrize("layout", ["state-first", "action-first"])
@pytest.mark.parametrize(("n", "n_actions"), [(3, 3), (3, 2), (1, 2), (2, 1)])
def test_every_form_in_a_named_layout(layout, n, n_actions):
    p, pay = drawn(0, n, n_actions)
    mean = (p * pay).sum(axis=2)
    flat = (mean if layout == "state-first" else mean.T).ravel()
    for moves, rewards in zip(forms(p, layout), forms(pay, layout), strict=True):
        assert_is(from_arrays(moves, mean, layout=layout), p, mean)
        assert_is(from_arrays(moves, rewards, layout=layout), p, mean)
    for rewards in (*forms(pay, layout), flat, sparse.csr_array(mean)):
        assert_is(from_arrays(forms(p, layout)[4], rewards, layout=layout), p, mean)
    by_state = mean[:, :1].repeat(n_actions, axis=1)
    assert_is(from_arrays(forms(p, layout)[0], mean[:, 0], layout=layout), p, by_state)


def test_the_forest():
    wait, cut = [[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3
    p, rewards = np.array([wait, cut]), [[0, 0], [0, 1], [4, 2]]
    mdp = from_arrays(p, rewards, layout="action-first").mdp
    assert mdp.optimal_values(None, 0.9) == pytest.approx([26.244, 29.484, 33.484])
    with pytest.raises(InputError, match='fits `layout="action-first"`'):
        from_arrays(p, rewards)


def test_with_no_layout_a_shape_that_fits_both_warns():
    p, pay = drawn(1, 3, 3)
    mean, by_action = (p * pay).sum(axis=2), forms(p, "action-first")[4]
    for moves, rewards in (
        (p, mean),
        (sparse.csr_array(p.reshape(9, 3)), mean),
        (by_action, mean),
        (by_action, pay),
        (by_action, list(pay.swapaxes(0, 1))),
    ):
        with pytest.warns(UserWarning, match="fit both layouts") as caught:
            assert_is(from_arrays(moves, rewards), p, mean)
        assert [warning.filename for warning in caught] == [__file__]
    with pytest.raises(InputError, match="by state or by action"):
        from_arrays(list(p), mean)
    with pytest.warns(UserWarning, match="rewards as state-first"):
        from_arrays(np.full((3, 3, 3), 1 / 3), pay)


def test_with_no_layout_a_shape_that_fits_one_is_silent():
    p, pay = drawn(2, 3, 2)
    listed = (lambda x: x), list, lambda x: list(x.swapaxes(0, 1))
    for moves, rewards in product(listed, listed):
        assert_is(from_arrays(moves(p), rewards(pay)), p, (p * pay).sum(axis=2))


def test_tables_by_pair_are_state_first_in_either_layout():
    p, pay = drawn(3, 3, 2)
    with pytest.warns(UserWarning, match="is transposed"):
        env = from_arrays(p.swapaxes(0, 1), pay[..., 0].T, layout="action-first")
    assert_is(env, p, pay[..., 0])
    p, pay = drawn(3, 2, 2)
    with pytest.warns(UserWarning, match="lists vectors"):
        from_arrays(p, list(pay[..., 0]), layout="action-first")


@pytest.mark.parametrize(
    ("n", "terminal", "ends", "reading"),
    [
        (3, [0, 0, 1], [2], "flags"),
        (3, np.zeros(3), [], "flags"),
        (2, [0, 1], [0, 1], "a list"),
        (2, {0, 1}, [0, 1], None),
        (2, [False, True], [1], None),
        (3, [0, 1], [0, 1], None),
        (3, 2, [2], None),
    ],
)
def test_terminal_states_as_flags_or_a_list(n, terminal, ends, reading, recwarn):
    mdp = from_arrays(np.eye(n)[:, None], np.zeros(n), terminal=terminal).mdp
    assert np.flatnonzero(mdp.terminates).tolist() == ends
    assert [f"read as {reading}" in str(x.message) for x in recwarn] == [True] * bool(reading)


def test_flags_that_are_not_used_as_flags_warn():
    moves, rewards = drawn(0, 5, 2)
    with pytest.warns(UserWarning, match="looks like flags, but not for 5 states"):
        from_arrays(moves, rewards, terminal=[0, 0, 0, 1], start=2)
    with pytest.warns(UserWarning, match="mask of `rewards` is ignored"):
        from_arrays(moves, np.ma.masked_less(rewards, 0))
    with pytest.raises(InputError, match="`noise` must be one number"):
        from_arrays(moves, rewards, noise=np.ones((5, 2)))


def test_other_flags_that_could_be_lists_warn():
    p = np.full((2, 2, 2), 0.5)
    with pytest.warns(UserWarning, match="state 1 alone"):
        assert from_arrays(p, [0, 0], start=[0, 1]).mdp.start.tolist() == [0, 1]
    with pytest.warns(UserWarning, match="read as flags"):
        from_arrays(p, [0, 0], allowed=[[0, 1], [0, 1]])
    from_arrays(p, [0, 0], start=[0.0, 1.0], allowed=[[0, 1], [1, 1]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layout": "action_first"}, "the nearest is 'action-first'"),
        ({"layout": "action-first"}, 'fits `layout="state-first"`'),
        ({"transitions": [np.eye(3), np.eye(2)]}, "unlike shapes"),
        ({"transitions": [[[1], [0, 1]]]}, "real numbers"),
        ({"transitions": []}, "cannot have the shape"),
        ({"transitions": np.zeros((3, 2, 3))}, "say so in `allowed`"),
        ({"transitions": sparse.coo_array((10**10, 10**5))}, "GiB"),
        ({"transitions": np.broadcast_to(1, (10**5, 2, 10**5))}, "GiB"),
        ({"rewards": np.zeros((2, 3))}, "rewards must have shape"),
        ({"rewards": [0, np.inf, 0]}, "must be finite"),
        ({"rewards": [0, np.nan, 0]}, "must be finite"),
        ({"rewards": [0, -np.inf, 0]}, "state 1 has no action"),
        ({"allowed": [[0], [0, 1], [1]]}, "`allowed` must be"),
        ({"allowed": np.full((3, 2), 0.5)}, "`allowed` must be"),
        ({"start": [1, 1, 0]}, "several flags"),
        ({"terminal": [3]}, "states below 3"),
    ],
)
def test_bad_arrays_are_named(change, message):
    with pytest.raises(InputError, match=message):
        from_arrays(**{"transitions": drawn(0, 3, 2)[0], "rewards": np.zeros(3)} | change)


def with_missing(seed):
    """Every action that exists has a cost, so a missing one that paid 0 would be the best."""
    p, pay = drawn(seed, 4, 3)
    allowed = np.arange(3) != np.random.default_rng(seed).integers(3, size=(4, 1))
    return p, -1 - abs(pay[..., 0]), allowed


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.7, np.nan]))
def test_solvers_leave_out_missing_actions(seed, junk):
    p, mean, allowed = with_missing(seed)
    ruled_out, rows = np.where(allowed, mean, -np.inf), np.where(allowed[..., None], p, junk)
    value = np.zeros(4)
    for _ in range(50):
        value = (ruled_out + 0.5 * p @ value).max(axis=1)
    for env in (
        from_arrays(rows, ruled_out),
        from_arrays(rows, ruled_out[..., None].repeat(4, axis=2)),
        from_arrays(rows, np.where(allowed, mean, junk), allowed=allowed),
    ):
        assert_is(env, p, ruled_out)
        np.testing.assert_allclose(env.mdp.optimal_values(None, 0.5), value)
        np.testing.assert_allclose(env.mdp.optimal_values(50, 0.5, np.ones((4, 3), bool)), value)
        best = env.mdp.optimal_q(None, 0.5).argmax(axis=1)
        assert env.mdp.evaluate(best, None, 0.5) == pytest.approx(value[0])
        with pytest.raises(InputError, match="does not exist in state 0"):
            env.mdp.evaluate(allowed.argmin(axis=1), 3)


def test_minus_infinity_on_an_impossible_transition_rules_nothing_out():
    env = from_arrays(np.eye(2)[:, None], np.where(np.eye(2), 1, -np.inf)[:, None])
    assert (env.mdp.optimal_value(3), env.reset()[1]) == (3, {})


@pytest.mark.parametrize("name", ["dmfp", "psrl", "q-learning"])
@pytest.mark.parametrize("turned", [False, True])
def test_agents_keep_to_the_mask_unasked_and_regret_does_too(name, turned):
    _, mean, allowed = with_missing(0)
    p, ruled_out = np.eye(4)[np.arange(12).reshape(4, 3) % 4], np.where(allowed, mean, -np.inf)
    env, best = from_arrays(p, ruled_out, horizon=2), two_steps(p, ruled_out)[0].max()
    if turned:
        env = gym.wrappers.TransformAction(env, lambda a: (a + 1) % 3, env.action_space)
    agent = dmfp.make_agent(name, env, 0)
    for play in dmfp.train, dmfp.evaluate:
        history = play(agent, env, 20, 0, regret="gaps")
        np.testing.assert_allclose(history.regret, best - history.returns, atol=1e-12)


def test_the_environment_gives_its_mask_and_refuses_a_missing_action():
    env = from_arrays(np.ones((1, 2, 1)), [[1, -np.inf]])
    assert env.action_space.sample(env.reset(seed=0)[1]["action_mask"]) == 0
    assert env.step(0)[4]["action_mask"].tolist() == env.action_masks().tolist() == [1, 0]
    assert env.reward_range == (0, 1)
    with pytest.raises(InputError, match="action 1 does not exist in state 0"):
        env.step(1)


def test_sparse_entries_keep_their_order_and_repeats_and_may_each_have_their_noise():
    moves = sparse.coo_array(([1, 0.25, 0.5, 0.25], ([1, 0, 0, 0], [0, 1, 0, 1])), (2, 2))
    mdp = from_arrays(moves, [5, 6], noise=[1, 2, 3, 4]).mdp
    assert mdp.outcomes(0) == [(1, 5, False, 2), (0, 5, False, 3), (1, 5, False, 4)]
    assert mdp.outcomes(1) == [(0, 6, False, 1)]
