"""A plan outlives its episode until there is news, and a checkpoint holds it."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path

from dmfp import train
from dmfp_agents import load_agent, make_agent, save_agent
from dmfp_agents.registry import MODEL_BASED
from dmfp_core import Belief, BonusAgent, Task
from dmfp_core.acting import news, on_news, patch
from dmfp_core.belief.rewards import KnownRewards
from dmfp_core.belief.textbook import FlatPrior
from dmfp_core.run.loop import Loop


def counting_plans(agent):
    """The rounds of its full plans from now on. Each begins by learning the prior."""
    calls, learn = [], agent.belief.learn_prior
    agent.belief.learn_prior = lambda: calls.append(agent.plans) or learn()
    return calls


def keeps_a_plan(agent):
    return "lasting_table" in agent.state_dict()


def settled_bandit(name="ce", **options):
    """Action 0 has paid 1 a thousand times, and action 1 has paid 0.9."""
    task = Task(Discrete(3), Discrete(2), 2)
    own = isinstance(name, type)
    agent = name(task, name.Options(), 0) if own else make_agent(name, task, 0, **options)
    for action, reward in [(0, 1.0), (1, 0.9)] * 1000:
        agent.observe(0, action, reward, 0, True, False)
    pull(agent)
    return agent


def pull(agent, reward=1.0):
    action = agent.act(0)
    agent.observe(0, action, reward, 0, True, False)
    return action


def test_a_plan_is_kept_for_as_long_as_the_rule_says():
    agent = settled_bandit()
    backups = 2 * (2 * 2 + 2)  # two stages; two states by two actions, and two transitions
    calls, paid = counting_plans(agent), 1 + 150_000 / backups
    kept = next(k for k in range(1, 100) if (4 * k / 1000) ** 2 * k * paid >= 1)
    for _ in range(kept):
        pull(agent)
    assert kept > 1
    assert calls == [kept + 1]


def test_a_fixed_policy_is_planned_in_every_episode():
    agent = settled_bandit(fixed_policy=True)
    calls = counting_plans(agent)
    assert [pull(agent) for _ in range(4)] == [0] * 4
    assert calls == [2, 3, 4, 5]


class Alternating(BonusAgent):
    """Favours each action in turn, and has names of its own that are close to the base's."""

    def bonus(self, model):
        self._last_plan = np.arange(2)[:, None] == self.plans % 2
        return self._last_plan * 1.0

    def state_dict(self):
        return super().state_dict() | {"plan": "its own", "news": "its own"}


def test_a_bonus_that_does_not_follow_from_the_counts_is_asked_for_in_every_episode():
    agent = settled_bandit(Alternating)
    assert [pull(agent) for _ in range(4)] == [0, 1, 0, 1]


def test_a_subclass_may_save_a_plan_and_news_of_its_own():
    agent = settled_bandit(type("Pointwise", (Alternating,), {"pointwise": True}))
    assert pull(agent) == 0
    agent.load_state_dict(agent.state_dict())
    assert [pull(agent) for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("told", ["in an episode", "with no act", "through the belief"])
def test_a_kept_plan_yields_to_a_surprise(told):
    agent = settled_bandit()
    if told == "in an episode":
        pull(agent, -500.0)
    elif told == "with no act":
        agent.observe(0, 0, -500.0, 0, True, False)
    else:
        agent.belief.add(0, 0, -500.0, None, 0)
    assert agent.act(0) == 1


@pytest.mark.parametrize("change", ["rewards", "mask", "evidence"])
def test_a_kept_plan_and_the_greedy_policy_yield_to_a_change_of_the_belief(change):
    agent = settled_bandit()
    for code in range(3):
        agent.belief.experience.admit(code)
    assert agent.exploit(0) == 0
    if change == "rewards":
        agent.belief.reward_model = KnownRewards(np.indices((2, 1, 2, 3))[2] * 1.0)
    elif change == "mask":
        agent.belief.restrict(0, [False, True])
    else:
        agent.belief.add(0, 0, -500.0, None, 0)
    assert (agent.act(0), agent.exploit(0)) == (1, 1)


def test_a_kept_plan_yields_to_another_transition_prior():
    agent = settled_bandit()
    calls = counting_plans(agent)
    agent.belief.transition_prior = FlatPrior()
    pull(agent)
    assert calls == [2]


def test_a_mask_that_changes_is_planned_for_in_the_next_episode_and_a_steady_one_is_no_news():
    agent = settled_bandit()
    calls, played = counting_plans(agent), []
    for mask in [[1, 1], [0, 1], [0, 1], [1, 1], [1, 1], [1, 1]]:
        played.append(agent.act(0, np.array(mask)))
        agent.observe(0, played[-1], [1.0, 0.9][played[-1]], 0, True, False)
    assert played == [0, 1, 1, 1, 0, 0]
    assert calls[-2:] == [4, 6]


def test_a_kept_plan_is_not_loaded_with_other_options(tmp_path):
    env = gym.make("dmfp/RiverSwim-v0", size=2, horizon=2)
    agent = make_agent("ce", env, 0)
    train(agent, env, 1000, 0)
    while not keeps_a_plan(agent):
        Loop(agent, env, 0).play(0)
    save_agent(agent, tmp_path / "agent")
    assert keeps_a_plan(load_agent(tmp_path / "agent", env))
    assert not keeps_a_plan(load_agent(tmp_path / "agent", env, prior_mass=5))


def test_a_sample_is_drawn_ever_more_often_than_the_root_of_the_episodes():
    """Keeping it for up to sqrt(t) / 20 episodes leaves 40 sqrt(t) - 400 draws."""
    agent = settled_bandit("psrl")
    calls = counting_plans(agent)
    for _ in range(3600):
        pull(agent)
    assert calls[:500] == list(range(2, 502))
    assert 40 * 60 - 400 <= len(calls) < 3300


@pytest.mark.parametrize("name", MODEL_BASED)
def test_a_saved_agent_goes_on_with_the_plan_that_it_had_kept(name, tmp_path, monkeypatch):
    monkeypatch.setattr(news, "WORK_PER_STEP", 30)
    monkeypatch.setattr(on_news, "SAMPLE_PACE", 1)
    env = gym.make("dmfp/RiverSwim-v0", size=3, horizon=6)
    agent = make_agent(name, env, 0)
    loop = Loop(agent, env, 0, regret="gaps")
    loop.history(60)
    kept = next((n for n in range(60, 100) if loop.play(n) and keeps_a_plan(agent)), None)
    assert (kept is None) == (name == "boss")
    save_agent(agent, tmp_path / "agent")
    again = Loop(load_agent(tmp_path / "agent", env), env, 0, regret="gaps")
    calls = [counting_plans(x.agent) for x in (loop, again)]
    assert [loop.play(n) for n in range(100, 130)] == [again.play(n) for n in range(100, 130)]
    assert calls[0] == calls[1]


def diffuse_task(states=60):
    """Any step may lead anywhere. One in eight ends the episode, and pays 0 or 1."""
    rng = np.random.default_rng(0)
    agent = make_agent("dmfp", Task(Discrete(states), Discrete(20), 500, (0, 1)), 0)

    def play(steps, act):
        state = 0
        for _ in range(steps):
            ends, arrived = rng.random() < 1 / 8, int(rng.integers(states))
            action = agent.act(state) if act else int(rng.integers(20))
            agent.observe(state, action, float(ends and rng.random() < 0.7), arrived, ends, False)
            state = arrived

    return agent, play


def test_luck_in_a_diffuse_task_calls_for_no_long_lookahead_and_few_plans(monkeypatch):
    monkeypatch.setattr(news, "WORK_PER_STEP", 10_000)
    agent, play = diffuse_task()
    play(4000, False)
    calls = counting_plans(agent)
    play(800, True)
    assert agent.objective.horizon < 40
    assert len(calls) < agent.plans / 3


def test_a_plan_whose_values_are_too_many_to_keep_still_learns(monkeypatch):
    monkeypatch.setattr(news, "WORK_PER_STEP", 2000)
    monkeypatch.setattr(patch, "MOST_VALUES", 0)
    env = gym.make("CliffWalking-v1", max_episode_steps=50)
    assert train(make_agent("dmfp", env, 0), env, 60, 0).returns[-5:].max() == -13


@given(seed=st.integers(0, 10**6))
def test_depth_is_the_longest_shortest_path_from_the_first_state(seed):
    rng, belief, state = np.random.default_rng(seed), Belief(12, 2), 0
    moves = np.zeros((12, 12))
    for arrived in rng.integers(12, size=15).tolist():
        belief.add(state, int(rng.integers(2)), 0, arrived, 0)
        belief.add(state, 0, 0, None, 0)
        moves[state, arrived], state = 1, arrived
    assert belief.experience.depth() == shortest_path(moves, indices=0)[belief.codes].max()
