"""The heads against the Bayesian bootstrap's closed forms and against the tabular agent."""

from itertools import pairwise

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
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


def test_heads_have_the_bayesian_bootstraps_mean_and_variance():
    samples = [np.array([0.0, 0.2, 0.3, 1.0, 2.0]), np.linspace(-1, 1, 20) ** 3]
    transitions = [(s, 0, y, s, True) for s, sample in enumerate(samples) for y in sample]
    heads = 1000
    agent = fitted(Task(Discrete(2), Discrete(1)), transitions, heads=heads, pseudo_weight=0)

    weights, start = agent.replay.columns["weights"], 0
    for q, sample in zip(agent.q_values([0, 1])[..., 0], samples, strict=True):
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
    values = table.solve(table.belief.model(1))[1]
    expected = [values[table.belief.index[state]] for state in range(3)]

    agent = fitted(
        task, transitions, gamma=gamma, kappa=kappa, heads=1000,
        pseudo_weight=1, pseudo_target=reward + gamma / (1 - gamma),
    )  # fmt: skip
    assert np.ptp(expected) > 0.8
    np.testing.assert_allclose(
        agent.scores(agent.q_values(range(3))).max(axis=1), expected, rtol=0.05
    )


def test_an_untried_action_takes_the_pseudo_target_and_a_tried_one_its_beta_quantile():
    task = Task(Discrete(1), Discrete(2), reward_range=(0, 1))
    agent = fitted(task, [(0, 0, 0.0, 0, True)] * 4, gamma=0.5, heads=1000, pseudo_weight=1)
    tried, untried = agent.scores(agent.q_values([0]))[0]
    assert untried == pytest.approx(2, abs=0.02)
    assert tried == pytest.approx(2 * stats.beta(1, 4).ppf(0.85), rel=0.1)
    assert agent.act(0) == 1


def test_a_forbidden_action_gets_no_pseudo_target():
    agent = make_agent("bayes-ucbdqn", Task(Discrete(1), Discrete(3)), 0, warmup_steps=NEVER)
    agent.observe(0, agent.act(0, [1, 1, 0]), 0.0, 0, True, False)
    zeros = np.zeros((1, 10, 3), np.float32)
    _, slope = agent.loss(zeros, zeros[:, :1, 0], np.array([0]))
    assert (slope[..., :2] < 0).all()
    assert (slope[..., 2] == 0).all()


def test_visits_count_what_the_replay_still_holds():
    task = Task(Discrete(5), Discrete(2))
    states = np.random.default_rng(0).integers(5, size=200).tolist()
    steps = [(s, 0, 0.0, t, False) for s, t in pairwise(states)]
    agent = fitted(task, steps, updates=0, replay_size=30)
    kept = [step[0] for step in steps[-len(agent.replay) :]]
    counted = [agent.visits[agent.cells(agent.layout.pack(s))] for s in range(5)]
    assert counted == np.bincount(kept).tolist()


def test_continuous_states_share_cells_so_their_optimism_fades():
    task = Task(Box(-1, 1, (2,)), Discrete(2))
    points = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    agent = fitted(task, [(x, 0, 0.0, x, True) for x in points], updates=0)
    assert 10 < np.count_nonzero(agent.visits) <= 1 + 16 + 16 * 15 // 2  # regions of 16 lines


def test_the_ceiling_follows_the_largest_reward_seen_unless_one_is_declared():
    step = [(0, 0, 5.0, 0, False)]
    spaces = Discrete(1), Discrete(1)
    assert fitted(Task(*spaces), step, 0, gamma=0.9).ceiling == pytest.approx(50)
    assert fitted(Task(*spaces, None, (0, 2)), step, 0, gamma=0.9).ceiling == pytest.approx(20)
    assert fitted(Task(*spaces, 7, (0, 2)), step, 0, gamma=1).ceiling == 14
    assert fitted(Task(*spaces, None, (-9, -1)), [], 0).ceiling == -1
