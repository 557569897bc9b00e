import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy import sparse, stats

from dmfp_core import InputError, Task
from dmfp_envs import from_arrays
from dmfp_envs.tasks.deep_sea import solved_at

IDS = [name for name in gym.registry if name.startswith("dmfp/")]


def arrays(env):
    mdp = env.unwrapped.mdp
    p = sparse.coo_array(
        (mdp.probability, (mdp.pair, mdp.successor)), (mdp.mean_reward.size, mdp.n_states)
    )
    return p.toarray().reshape(mdp.n_states, mdp.n_actions, -1), mdp.mean_reward[0]


@pytest.mark.parametrize("name", IDS)
@pytest.mark.filterwarnings("error", "ignore:.*SixArms-v0 is out of date")
def test_passes_check_env_renders_and_keeps_its_limit(name):
    env = gym.make(f"dmfp_envs:{name}", render_mode="rgb_array")
    check_env(env.unwrapped)
    task, steps, done = Task.of(env), 0, False
    env.reset(seed=0)
    assert env.render().dtype == np.uint8
    while not done:
        steps, done = steps + 1, any(env.step(0)[2:4])
    assert steps == task.time_limit
    mean = env.unwrapped.mdp.mean_reward
    assert task.reward_range[0] <= mean.min() <= mean.max() <= task.reward_range[1]


def test_steps_follow_the_table():
    env = gym.make("dmfp/DirichletMDP-v0", states=4, noise=0.5).unwrapped
    (p, reward), results = arrays(env), []
    env.reset(seed=0)
    for _ in range(5000):
        env.state = 2
        results.append(env.step(1)[:2])
    states, rewards = np.array(results).T
    assert stats.chisquare(np.bincount(states.astype(int)), 5000 * p[2, 1]).pvalue > 1e-3
    assert stats.kstest((rewards - reward[2, 1]) / 0.5, "norm").pvalue > 1e-3


def test_river_swim_is_as_defined():
    p, reward = arrays(gym.make("dmfp/RiverSwim-v0", size=3))
    np.testing.assert_allclose(p[:, 1], [[0.4, 0.6, 0], [0.05, 0.6, 0.35], [0, 0.4, 0.6]])
    np.testing.assert_allclose(p[:, 0], [[1, 0, 0], [1, 0, 0], [0, 1, 0]])
    np.testing.assert_allclose(reward, [[0.005, 0], [0, 0], [0, 1]])


def test_stochastic_deep_sea_needs_every_move_to_succeed():
    mdp = gym.make("dmfp/DeepSea-v0", size=5, stochastic=True).unwrapped.mdp
    assert mdp.optimal_value(5) == pytest.approx(0.8**4 - 0.002 * sum(0.8**k for k in range(5)))
    assert set(mdp.pair[mdp.noise > 0] // 2) == {20, 24}


def test_the_rule_for_solving_deep_sea():
    assert solved_at([True] * 18 + [False] * 9) == 21
    assert solved_at([False] * 200, stochastic=True) == 100
    assert solved_at([True] * 20_000) is None


def test_dirichlet_rows_survive_a_tiny_alpha_and_depend_on_the_layout_seed_alone():
    first, again, other = (
        arrays(gym.make("dmfp/DirichletMDP-v0", alpha=1e-3, layout_seed=s))[0] for s in (0, 0, 1)
    )
    np.testing.assert_allclose(first.sum(axis=2), 1)
    assert first.tolist() == again.tolist() != other.tolist()


def test_terminal_and_absorbing_cells():
    for symbol, value in ("T", 1), ("G", 3):
        env = gym.make("dmfp/GridWorld-v0", map=f"S.{symbol}", success=1, render_mode="ansi")
        assert env.unwrapped.mdp.optimal_value(5) == value
        env.reset()
        env.step(1)
        assert env.render() == f"S@{symbol}\n"


@pytest.mark.parametrize(
    "text", ["S.#\r\n..G\r\n", "\ufeffS.#\n..G", "S.#  \n..G\t\n\n \n", "\n  S.#\n  ..G\n"]
)
def test_maps_as_people_type_them(text, tmp_path):
    (tmp_path / "map.txt").write_bytes(text.encode())
    clean = arrays(gym.make("dmfp/GridWorld-v0", map="S.#\n..G"))
    for source in ({"map": text}, {"map_file": tmp_path / "map.txt"}):
        np.testing.assert_equal(arrays(gym.make("dmfp/GridWorld-v0", **source)), clean)


@pytest.mark.parametrize(
    ("name", "kwargs", "message"),
    [
        ("GridWorld", {"map": "\nS..\n..\n..G"}, "line 3 of the map has 2 cells"),
        ("GridWorld", {"map": "S.\n.x"}, "line 2 of the map has the symbol 'x'"),
        ("GridWorld", {"map": "..G"}, "no start"),
        ("GridWorld", {"map_file": "absent.txt"}, "cannot read the map file"),
        ("DeepSea", {"size": 10**6}, "size must be"),
        ("DirichletMDP", {"states": 10**5}, "at most"),
        ("RiverSwim", {"size": "6"}, "size must be"),
    ],
)
def test_bad_arguments_are_named(name, kwargs, message):
    with pytest.raises(InputError, match=message):
        gym.make(f"dmfp/{name}-v0", **kwargs)


def test_dense_and_sparse_arrays_give_the_same_environment():
    p, reward = arrays(gym.make("dmfp/RiverSwim-v0"))
    per_action = [sparse.csr_array(p[:, a]) for a in range(2)]
    for transitions in (
        p,
        p.tolist(),
        sparse.coo_array(p),
        p.swapaxes(0, 1),
        per_action,
        list(p.swapaxes(0, 1)),
    ):
        for found, wanted in zip(
            arrays(from_arrays(transitions, reward)), (p, reward), strict=True
        ):
            np.testing.assert_allclose(found, wanted)
    with pytest.raises(InputError, match=r"state 0, action 0 sum to 0\.5"):
        from_arrays(p * np.where(np.arange(12) == 0, 0.5, 1).reshape(6, 2, 1), reward)
    with pytest.raises(InputError, match="transitions must have shape"):
        from_arrays(p.swapaxes(1, 2), reward)


@pytest.mark.parametrize(("asked", "limit"), [(None, 20), (7, 7), (50, 50), (-1, None)])
def test_max_episode_steps_replaces_a_tasks_own_limit(asked, limit):
    env = gym.make("dmfp/RiverSwim-v0", max_episode_steps=asked)
    env.reset(seed=0)
    assert next((n for n in range(1, 99) if env.step(0)[3]), None) == limit
    assert env.spec.max_episode_steps == Task.of(env).time_limit == limit
    assert Task.of(gym.make(env.spec)).time_limit == limit


@pytest.mark.parametrize(
    "row",
    [[0.33] * 3, [0.333] * 3, [0.67, 0.17, 0.17], np.float16([1 / 3] * 3), [0.9, 0.1, -3e-17]],
)
def test_probabilities_that_are_off_by_rounding_are_accepted(row):
    mdp = from_arrays(np.tile(row, (3, 3, 1)), np.ones((3, 3)), start=row).mdp
    assert mdp.optimal_value(4) == pytest.approx(4)
    assert mdp.evaluate(np.tile(row, (3, 1)), 4) == pytest.approx(4)


@pytest.mark.parametrize("row", [[0.3] * 3, [0.99, 0, 0], [0.331, 0.331, 0.331], [1.1, -0.1, 0]])
def test_probabilities_that_are_wrong_are_not(row):
    with pytest.raises(InputError, match="probabilities"):
        from_arrays(np.tile(row, (3, 1, 1)), np.ones((3, 1)))


def test_a_terminal_state_needs_no_action():
    mdp = from_arrays(np.array([[[0, 1]], [[0, 1]]]), [[1], [0]], terminal=[1]).mdp
    allowed = np.array([[True], [False]])
    assert mdp.optimal_value(5, 1.0, allowed) == mdp.optimal_value(None, 0.9, allowed) == 1


def test_strenss_tasks_have_their_published_optima():
    """Going forward, the Chain spends 0.8^4 of its steps at the end; the Loop pays 2 in five."""
    chain, loop = (gym.make(f"dmfp/Strens{x}-v0").unwrapped.mdp for x in ("Chain", "Loop"))
    rate = (chain.optimal_value(2000) - chain.optimal_value(1000)) / 1000
    assert rate == pytest.approx(0.2 * 2 + 0.8**5 * 10)
    assert loop.optimal_value(1000) == 400


@pytest.mark.filterwarnings("ignore:.*out of date")
def test_six_arms_has_five_paying_actions_in_its_first_room_from_version_1():
    (old_p, old_reward), (p, reward) = (arrays(gym.make(f"dmfp/SixArms-v{v}")) for v in (0, 1))
    assert (6000 * reward[1]).round(9).tolist() == [50, 50, 50, 50, 0, 50]
    assert p[1].argmax(axis=1).tolist() == [1, 1, 1, 1, 0, 1]
    assert (6000 * old_reward[1]).round(9).tolist() == [50, 0, 0, 0, 0, 0]
    assert old_p[1].argmax(axis=1).tolist() == [1, 0, 0, 0, 0, 0]
    assert p[0, range(6), range(1, 7)].tolist() == [1, 0.15, 0.1, 0.05, 0.03, 0.01]
    assert 6000 * reward[2:].sum(axis=1) == pytest.approx([133, 300, 800, 1660, 6000])
    others = np.arange(7) != 1
    np.testing.assert_equal((p[others], reward[others]), (old_p[others], old_reward[others]))
