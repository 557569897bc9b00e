"""The parts of the neighbours' belief, each against something plainer."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

import dmfp
from dmfp_core.neighbours import memory
from dmfp_core.neighbours.cover import cover
from dmfp_core.neighbours.regression import chance_of, logistic, ridge
from dmfp_core.neighbours.tilting import tilt
from dmfp_core.neighbours.tree import Tree, all_nearest

seeds = st.integers(0, 10**6)


@given(seeds, st.integers(1, 400), st.integers(1, 6), st.integers(1, 9), st.booleans())
def test_the_tree_finds_points_nearly_as_near_as_the_nearest(seed, n, d, k, lattice):
    points, asked = np.split(np.random.default_rng(seed).normal(size=(n + 20, d)) * 3, [n])
    points, k = points.round() if lattice else points, min(k, n)
    found, squares = all_nearest(Tree.of(points), asked, k)
    exact = cdist(asked, points, "sqeuclidean")
    assert squares == pytest.approx(np.take_along_axis(exact, found, axis=1))
    assert (squares <= 1.5 * np.sort(exact)[:, :k] + 1e-9).all()
    assert all(len(set(row)) == k for row in found)


@given(seeds, st.integers(1, 200), st.floats(0.1, 2))
def test_a_cover_leaves_no_point_far_and_no_two_of_its_own_near(seed, n, least):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(n, 3))
    chosen = cover(points, n, least, rng.exponential(size=n) + 0.01)
    gaps = cdist(points, points[chosen])
    assert gaps.min(axis=1).max() <= least + 1e-5
    assert (gaps[chosen] + 9 * np.eye(chosen.size)).min() >= least - 1e-5


@given(seeds, st.integers(1, 5))
def test_a_tilt_is_exponential_and_brings_the_mean_home(seed, d):
    rng = np.random.default_rng(seed)
    gaps = rng.normal(size=(12 * d, d))
    gaps += 0.3 / np.sqrt(d) - gaps.mean(axis=0)
    tilt(weights := np.full(len(gaps), 1 / len(gaps)), gaps)
    assert weights.sum() == pytest.approx(1)
    assert np.linalg.norm(weights @ gaps) < 0.04
    assert np.linalg.lstsq(np.c_[gaps, np.ones(len(gaps))], np.log(weights))[1] < 1e-12


def test_a_ridge_keeps_an_exact_fit_and_shrinks_noise_away():
    rng = np.random.default_rng(0)
    terms, true = np.c_[np.full(300, 3.0), rng.normal(size=(300, 40))], rng.normal(size=41)
    exact, noise = ridge(terms, np.c_[terms @ true, 6 + rng.normal(size=300)]).T
    assert exact == pytest.approx(true, abs=1e-5)
    assert abs(terms @ noise - 6).max() < 0.3  # least squares would be off by over 1


def test_the_logistic_fit_is_near_scipys_optimum():
    rng = np.random.default_rng(0)
    terms = np.c_[np.ones(4000), rng.normal(size=(4000, 3))]
    events = rng.random(4000) < 1 / (1 + np.exp(-terms @ [-3, 2, 0, 1]))
    best = minimize(lambda x: (np.logaddexp(0, terms @ x) - events * (terms @ x)).sum(), [0] * 4)
    found = chance_of(terms @ logistic(terms, events, rng))
    assert found == pytest.approx(1 / (1 + np.exp(-terms @ best.x)), abs=0.03)


def shown(rule, steps, dimensions=1, actions=2, draw=lambda rng, d: rng.uniform(-1, 1, d)):
    """An agent that has seen `rule` from random points."""
    box, rng = gym.spaces.Box(-np.inf, np.inf, (dimensions,)), np.random.default_rng(0)
    agent = dmfp.make_agent("ce", dmfp.Task(box, gym.spaces.Discrete(actions), 50), 0)
    for _ in range(steps):
        x, action = draw(rng, dimensions), int(rng.integers(actions))
        arrived, reward, ends = rule(x, action, rng)
        agent.observe(x, action, float(reward), arrived, bool(ends), True)
    return agent


def model_and_places(agent):
    anchored = agent.belief.anchored(agent.belief.memory.size)
    assert anchored.hold == 1
    return agent.belief.model(), anchored.frame.vectors(anchored.anchors.points)


def test_a_row_has_the_mean_and_the_noise_of_a_linear_system():
    def rule(x, action, rng):
        return 0.5 * x + 0.2 * action + 0.15 * rng.normal(size=1), x[0] + rng.normal(), False

    model, places = model_and_places(shown(rule, 3000))
    x, inner = places[:, 0], abs(places[:, 0]) < 0.7
    mean, square = model.expect(x)[0], model.expect(x**2)[0]
    assert model.transitions().sum(axis=1) == pytest.approx(1)
    assert (mean - 0.5 * x - [[0], [0.2]])[:, inner] == pytest.approx(0, abs=0.025)
    assert np.sqrt((square - mean**2)[:, inner].mean()) == pytest.approx(0.15, rel=0.12)
    assert (model.reward_mean[0] - x)[:, inner] == pytest.approx(0, abs=0.12)


def test_two_outcomes_stay_two_and_a_rare_end_keeps_its_chance():
    def rule(x, action, rng):
        return 0.1 * x + rng.choice([-0.8, 0.8], p=[0.25, 0.75]), 1, rng.random() < 0.03

    model, places = model_and_places(shown(rule, 4000))
    low, middle, high = (
        model.expect(np.digitize(places[:, 0], [-0.6, 0.6]) == k) for k in range(3)
    )
    assert [low.mean(), high.mean()] == pytest.approx([0.97 * 0.25, 0.97 * 0.75], abs=0.03)
    assert middle.mean() < 0.01
    assert np.quantile(1 - low - middle - high, [0.1, 0.9]) == pytest.approx(0.03, abs=0.012)


def test_a_pairs_own_rewards_win_over_its_neighbours():
    def rule(x, action, rng):
        return x, rng.normal() + 3 * (x[0] == 7 and action), True

    def draw(rng, _):
        return np.array([7.0 if rng.random() < 0.1 else rng.uniform(0, 20)])

    agent = shown(rule, 3000, draw=draw)
    values = agent.by_neighbours.cautious().of_actions(np.array([[7.0]]), np.ones((2, 1), bool), 1)
    assert values[:, 0] == pytest.approx([0, 3], abs=0.3)


def test_only_the_dimensions_joined_to_the_task_count():
    def rule(x, action, rng):  # 0 pays and 1 drives it; 2 and 3 drive each other; 4 is noise
        return np.array([x[1], rng.normal(), x[3], -x[2], rng.normal()]), x[0] ** 2, False

    belief = shown(rule, 900, dimensions=5).belief
    assert belief.anchored(900).frame.columns.tolist() == [0, 1]


def test_a_small_effect_counts_beside_a_large_one_that_no_action_moves():
    def rule(x, action, rng):
        return rng.uniform(-1, 1, 2), 40 * x[0] + (action == (x[1] > 0)), False

    agent, asked = shown(rule, 1200, dimensions=2), np.random.default_rng(1).uniform(-1, 1, (40, 2))
    assert np.mean([agent.exploit(x) == (x[1] > 0) for x in asked]) > 0.9


def test_a_pair_that_always_repeats_itself_makes_no_other_seem_sure():
    def rule(x, action, rng):
        return x, action * rng.exponential(), True

    agent = shown(rule, 400)
    for _ in range(30):
        agent.observe([0.5], 0, 0.0, [0.5], True, False)
    assert agent.belief.model().reward_mean[0, 1] == pytest.approx(1, abs=0.3)


def test_a_full_memory_forgets_where_it_has_most(monkeypatch):
    monkeypatch.setattr(memory, "CAPACITY", 4000)
    kept, rng = memory.Memory(np.zeros(1, bool), 1, 128), np.random.default_rng(0)
    for step in range(9000):
        x = 100.0 + step if step < 10 else rng.random()
        kept.add(x, 0, 0.0, rng.random() < 0.3, x, False, False, True)
    assert 2000 <= kept.size <= 4000 < kept.added
    assert kept.steps.before[:10, 0].tolist() == list(range(100, 110))
    assert kept.steps.reward.mean() == pytest.approx(0.3, abs=0.03)
