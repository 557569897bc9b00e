"""The heads against the Bayesian bootstrap's closed forms and against the tabular agent."""

from itertools import pairwise

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from dmfp_agents import make_agent
from dmfp_core.agent import Task

NEVER = 10**9


def fitted(task, transitions, updates=400, **options):
    """An agent that has stored the transitions and then descended on all of them at once."""
    options = {"warmup_steps": NEVER, "learning_rate": 0.003, "replay_size": 1000} | options
    agent = make_agent("bayes-ucbdqn", task, seed=0, **options)
    for state, action, reward, following, terminated in transitions:
        agent.observe(state, action, reward, following, terminated, False)
    for _ in range(updates):
        agent.update(agent.replay.slots())
    return agent


def believed(agent, states):
    packed = np.stack([agent.layout.pack(state) for state in states])
    return agent.scores(agent.believed(packed, agent.q_values(states)))


def cells_of(agent):
    return agent.replay.columns["cell"][agent.replay.slots()]


def test_heads_have_the_bayesian_bootstraps_mean_and_variance():
    samples = [np.array([0.0, 0.2, 0.3, 1.0, 2.0]), np.linspace(-1, 1, 20) ** 3]
    transitions = [(s, 0, y, s, True) for s, sample in enumerate(samples) for y in sample]
    heads = 1000
    agent = fitted(Task(Discrete(2), Discrete(1)), transitions, heads=heads, pseudo_weight=0)

    weights, start = agent.replay.columns["weights"], 0
    values = agent.q_values([0, 1], averaged=True)  # At a minimum, Adam jumps away now and then.
    for q, sample in zip(values[..., 0], samples, strict=True):
        variance = sample.var() / (len(sample) + 1)  # Rubin (1981)
        assert q.mean() == pytest.approx(sample.mean(), abs=4 * np.sqrt(variance / heads))
        assert q.var() == pytest.approx(variance, rel=0.15)
        own = weights[start : start + len(sample)]
        np.testing.assert_allclose(q, sample @ own / own.sum(axis=0), atol=0.01)
        start += len(sample)


@pytest.mark.parametrize("kappa", [0.6, 0.85])
def test_quantile_agrees_with_incremental_bayes_ucbvi(kappa):
    gamma, reward = 0.8, 0.25
    outcomes = {  # (state, action): the successors seen, None for termination
        (0, 0): [1, 1, 2, None],
        (0, 1): [2, 2, 2, 2, None, None],
        (1, 0): [None, None],
        (1, 1): [0, 2, None, None, None],
        (2, 0): [None] * 12,
        (2, 1): [2, None, None, None, None, None, None, None],
    }
    transitions = [
        (s, a, reward, t or 0, t is None) for (s, a), seen in outcomes.items() for t in seen
    ]
    task = Task(Discrete(3), Discrete(2), reward_range=(0, 1))
    known = np.full((3, 2), reward)
    table = make_agent(
        "incr-bayes-ucbvi", task, 0, known, gamma=gamma, kappa=kappa, pseudo_count=1, samples=20_000
    )
    for transition in transitions:
        table.observe(*transition, False)
    values = table.solution(table.belief.model(1)).value
    expected = [values[table.belief.index[state]] for state in range(3)]

    agent = fitted(
        task, transitions, gamma=gamma, kappa=kappa, heads=1000,
        pseudo_weight=1, pseudo_target=reward + gamma / (1 - gamma),
    )  # fmt: skip
    assert np.ptp(expected) > 0.8
    np.testing.assert_allclose(believed(agent, range(3)).max(axis=1), expected, rtol=0.05)


def test_an_untried_action_takes_the_pseudo_target_and_a_tried_one_its_beta_quantile():
    task = Task(Discrete(1), Discrete(2), reward_range=(0, 1))
    agent = fitted(task, [(0, 0, 0.0, 0, True)] * 4, heads=1000, pseudo_weight=1, pseudo_target=2)
    tried, untried = believed(agent, [0])[0]
    assert untried == pytest.approx(2, abs=0.02)
    assert tried == pytest.approx(2 * stats.beta(1, 4).ppf(0.85), rel=0.1)
    assert agent.act(0) == 1


def test_a_forbidden_action_lends_no_optimism():
    agent = fitted(Task(Discrete(1), Discrete(2)), [], 0, gamma=0.5, pseudo_target=9)
    for _ in range(50):
        agent.observe(0, agent.act(0, [1, 0]), 1.0, 0, False, False, [1, 0])
    for _ in range(200):
        agent.update(agent.replay.slots())
    np.testing.assert_allclose(agent.q_values([0])[..., 0], 2, atol=0.05)


def test_each_action_is_tried_before_the_network_has_learned_anything():
    agent, actions = fitted(Task(Box(0, 255, (7, 7, 3), np.uint8), Discrete(7)), [], 0), []
    view = np.ones((7, 7, 3), np.uint8)
    for _ in range(7):
        actions.append(agent.act(view))
        agent.observe(view, actions[-1], 0.0, view, False, False)
    assert sorted(actions) == list(range(7))


@settings(deadline=None, max_examples=15)
@given(st.integers(2, 40), st.lists(st.tuples(st.integers(0, 4), st.integers(0, 1)), max_size=90))
def test_visits_are_those_that_the_replay_still_holds(size, pairs):
    steps = [(s, a, 0.0, t, False) for (s, a), (t, _) in pairwise([*pairs, (0, 0), (1, 1)])]
    agent = fitted(Task(Discrete(5), Discrete(2)), steps, updates=0, replay_size=size, heads=3)
    slots, kept = agent.replay.slots(), steps[-len(agent.replay) :]
    weights = np.zeros((5, 3, 2))
    for (s, a, *_), z in zip(kept, agent.replay.columns["weights"][slots], strict=True):
        weights[s, :, a] += z
    cells = np.array([agent.visits.cells.find(agent.layout.pack(s)) for s in range(5)])
    pseudo = agent.visits.pseudo_weights(cells)
    shares = agent.visits.shares(cells, pseudo, 1, 0)
    np.testing.assert_allclose(shares, pseudo / (pseudo + weights), 1e-3)
    assert agent.visits.per_pair == len(kept) / len({x[:2] for x in kept})
    assert set(agent.visits.sample(50, agent.rng)) <= set(slots)


def test_half_of_a_batch_is_even_over_the_pairs():
    steps = [(0, 0, 0.0, 0, False)] * 499 + [(0, 1, 1.0, 0, True)]
    agent = fitted(Task(Discrete(1), Discrete(2)), steps, 0, batch_size=4000)
    slots = agent.sample_slots()
    assert np.mean(slots == 499) == pytest.approx(1 / 4, abs=0.03)
    assert len(set(slots)) > 480


def test_a_batch_is_even_over_the_transitions_where_cells_are_merged():
    states = np.random.default_rng(0).uniform(-1, 1, (513, 2)).astype(np.float32)
    steps = [(s, int(i == 0), 0.0, t, False) for i, (s, t) in enumerate(pairwise(states))]
    agent = fitted(Task(Box(-1, 1, (2,)), Discrete(2)), steps, 0, batch_size=20_000)
    assert agent.visits.cells.bits
    assert np.mean(agent.sample_slots() == 0) == pytest.approx(1 / 512, rel=0.5)


def test_observations_that_repeat_have_a_cell_each():
    states = np.random.default_rng(0).integers(60, size=300)
    steps = [(np.eye(60)[s], 0, 0.0, np.eye(60)[t], False) for s, t in pairwise(states)]
    cells = cells_of(fitted(Task(Box(0, 1, (60,)), Discrete(1)), steps, 0))
    np.testing.assert_array_equal(cells == cells[:, None], states[:-1] == states[:-1, None])


def test_frames_that_differ_in_a_few_pixels_fill_many_cells_of_similar_frames():
    rng = np.random.default_rng(0)
    places, frames = rng.integers(30, size=513), np.full((513, 1, 40, 40), 87, np.uint8)
    for frame, place in zip(frames, places, strict=True):
        frame[0, place : place + 8, 3:5] = 200  # a paddle
        frame[0, *rng.integers(40, size=2)] = 120  # a faint ball, so that no frame repeats
    steps = [(x, 0, 0.0, y, False) for x, y in pairwise(frames)]
    agent = fitted(Task(Box(0, 255, (1, 40, 40), np.uint8), Discrete(1)), steps, 0)
    cells, apart = cells_of(agent), np.abs(places[:-1] - places[:-1, None])
    assert 10 <= len(set(cells)) <= 512**0.5
    assert apart[cells == cells[:, None]].mean() < apart.mean() / 2


def test_the_pseudo_target_is_learned_from_the_returns():
    def hope(steps, reward_range=None):
        task = Task(Discrete(3), Discrete(1), None, reward_range)
        return fitted(task, steps, 0, gamma=0.9, replay_size=9000).current_pseudo_target

    free, cost, prize = (0, 0, 0.0, 1, False), (0, 0, -3.0, 1, False), (1, 0, 8.0, 2, True)
    assert hope([free, cost]) == 1
    assert hope([free, cost], (-3, 5)) == 5
    assert hope([cost, (1, 0, 0.0, 2, True)]) == 0
    assert hope([free, prize]) == 8 / 4
    assert hope([free, prize] * 100) == pytest.approx(8)
    assert hope([free, prize] * 400) == pytest.approx(16)
    assert hope([(0, 0, 1.0, 0, False)] * 400 + [(0, 0, 1.0, 0, True)]) == pytest.approx(10)


@pytest.mark.parametrize("rent", [0, 3])
def test_until_episodes_succeed_the_hope_outweighs_what_actions_cost_but_not_states(rent):
    def hope(push, successes=0, reward_range=None):
        steps = [(0, i % 2, -rent - push * (i % 2), 0, False) for i in range(64)]
        steps += [(0, 0, 0.001, 0, True)] * successes
        task = Task(Discrete(1), Discrete(2), None, reward_range)
        return fitted(task, steps, 0, gamma=0.9).current_pseudo_target

    assert hope(0) == (0 if rent else 1)
    assert hope(5) == pytest.approx(2 * 5 / 0.1)
    assert hope(5, 4) == pytest.approx(2 * 5 / 0.1 / (5 if rent else 4))
    assert hope(5, 0, (-8, 0.2)) == pytest.approx(0.2 / 0.1)


def test_the_pseudo_visit_grows_to_a_whole_one():
    def weight(visits, **options):
        steps = [(0, a, 0.0, 0, False) for a in (0, 1)] * visits
        return fitted(Task(Discrete(1), Discrete(2)), steps, 0, **options).current_pseudo_weight

    assert weight(30) == pytest.approx(0.03)
    assert weight(30, pseudo_weight=0.1) == 1
    assert weight(30, grow_pseudo_weight=False) == 0.001


def test_where_nothing_repeats_the_pseudo_visit_is_heavy_until_episodes_succeed():
    def weight(*episodes):
        rng, steps = np.random.default_rng(0), []
        for rewards in ([-1.0] * 64, *episodes):
            for i, reward in enumerate(rewards, 1):
                before, after = rng.uniform(-1, 1, (2, 2))
                steps.append((before, 0, reward, after, i == len(rewards) < 64))
        return fitted(Task(Box(-1, 1, (2,)), Discrete(1)), steps, 0).current_pseudo_weight

    assert weight() == pytest.approx(0.1)
    assert weight([0.0, 1.0], [-2.0, 1.0]) == pytest.approx(0.1 / 1.2)
    assert weight([0.0, 65.0], [-1.0, 2.0], [-2.0, 1.0]) == pytest.approx(0.1 / 3.3)
    assert weight([-1.0]) == pytest.approx(0.1 / 2.1)  # where every step costs, an end is a success
    assert weight(*[[1.0]] * 200) == 0.001


def test_a_decoy_is_left_for_a_prize_that_it_hides():
    """Action 0 ends the episode for 0.1. Five steps of action 1 in a row end it for 1."""
    agent = make_agent(
        "bayes-ucbdqn", Task(Discrete(6), Discrete(2)), 0, batch_size=32, update_every=4
    )
    state = 0
    for _ in range(3000):
        action = agent.act(state)
        reward = 0.1 if not action and not state else float(action and state == 4)
        ended = not action or state == 4
        agent.observe(state, action, reward, state + 1, ended, False)
        state = 0 if ended else state + 1
    assert agent.return_scale.best == pytest.approx(1)
    assert [agent.exploit(state) for state in range(5)] == [1] * 5
