"""When agents plan again, how far they look, and what they take the limit to be."""

import gymnasium as gym
import numpy as np
import pytest
import toy_envs
from gymnasium.spaces import Discrete
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from twins import random_belief

import dmfp
from dmfp import evaluate, train
from dmfp_agents import make_agent
from dmfp_agents.registry import MODEL_BASED
from dmfp_core import BonusAgent, Task
from dmfp_core.acting import news
from dmfp_core.acting.clock import Clock
from dmfp_core.acting.patch import PlanValues
from dmfp_core.planning.backward import Pass
from dmfp_core.planning.objective import Objective
from dmfp_core.planning.sure import NO_SURE_ACTION, sure_actions
from dmfp_envs import from_arrays

OPTIMISTS = [name for name in MODEL_BASED if name not in ("psrl", "rlsvi", "opsrl", "boss")]


class Counting(BonusAgent):
    calls = 0

    def bonus(self, model):
        self.calls += 1
        return 1 / (1 + model.visits)


def costly_bandit():
    """One state, in which action 5 is free and the others cost 1."""
    return from_arrays(np.ones((1, 6, 1)), [[-1] * 5 + [0]], horizon=14)


@pytest.mark.parametrize("name", OPTIMISTS)
@pytest.mark.parametrize("patched", [False, True])
def test_an_optimist_does_not_repeat_what_it_has_just_found_costly(name, patched, monkeypatch):
    if patched:  # no full plan is ever affordable
        monkeypatch.setattr(news, "WORK_PER_STEP", 1e-3)
    env = costly_bandit()
    firsts = [train(make_agent(name, env, s), env, 1, s).returns[0] for s in range(5)]
    fixed = [train(make_agent(name, env, s, fixed_policy=True), env, 1, s) for s in range(5)]
    assert (
        np.mean(firsts)
        >= (-10 if patched else -8)
        > np.mean([history.returns[0] for history in fixed])
    )


def test_a_surprising_reward_is_acted_on_however_often_the_pair_was_tried():
    agent = make_agent("ce", Task(Discrete(1), Discrete(2), 10), 0)
    for _ in range(100):
        agent.observe(0, 0, 1.0, 0, True, False)
        agent.observe(0, 1, 0.9, 0, True, False)
    assert agent.act(0) == 0
    agent.observe(0, 0, -50.0, 0, False, False)
    assert agent.act(0) == 1


def test_who_plans_once_an_episode():
    env = costly_bandit()

    def plans(cls, **options):
        agent = cls(Task.of(env), cls.Options(**options), 0)
        kind = train(agent, env, 3, 0).regret_kind
        return agent.calls, kind

    assert plans(Counting, fixed_policy=True) == (3, "policy")
    assert plans(Counting)[0] > 10
    for name in ("psrl", "rlsvi"):
        agent = make_agent(name, env, 0)
        assert (train(agent, env, 3, 0).regret_kind, agent.plans) == ("policy", 3)


@given(seed=st.integers(0, 10**6), name=st.sampled_from(["dmfp", "ucbvi"]), masks=st.booleans())
def test_a_patch_of_an_unchanged_belief_gives_the_plans_own_values(seed, name, masks):
    agent, objective = make_agent(name, Task(Discrete(7), Discrete(3), 6), 0), Objective(6, 0.9)
    agent.belief, agent.plans = random_belief(seed, masks=masks), 5

    def plan(model, values):
        agent.pending_pass = Pass(objective, values)
        return agent.plan(model)

    model, states = agent.belief.model(), np.array([2, 0])
    kept = PlanValues(model, agent.value_moments, 6)
    table = plan(model, kept.array)
    local, values = kept.around(agent.belief.fitted.excerpt(states), states, 6)
    values[1:, :, :2] = np.nan
    assert plan(local, values)[-1].tolist() == table[-1][:, states].tolist()
    np.testing.assert_allclose(values[..., :2], kept.array[..., states], 1e-7, 1e-9)


def test_patches_explore_about_as_well_as_full_plans(monkeypatch):
    def regret():
        env = gym.make("CliffWalking-v1", max_episode_steps=50)
        return sum(train(make_agent("dmfp", env, s), env, 60, s).regret.sum() for s in range(2))

    full = regret()
    monkeypatch.setattr(news, "WORK_PER_STEP", 1e-3)
    assert full != regret() < 1.3 * full


def limit_after(episodes, stated=None, firm=False):
    """Each episode is its length, negative if it terminated."""
    clock = Clock(stated, firm)
    for length in episodes:
        for step in range(1, abs(length) + 1):
            clock.tick(step == -length, step == length)
    return clock.limit


def test_the_limit_is_learned_from_truncations():
    assert limit_after([-5, -9]) is None
    assert limit_after([-5, 30, -9, 12]) == 30
    assert limit_after([12, -20]) is None
    assert limit_after([12, 30]) == 30
    assert limit_after([30] * 4, stated=200) == limit_after([30] * 9, 200, firm=True) == 200
    assert limit_after([30] * 5, stated=200) == 30
    assert limit_after([200] + [30] * 5, stated=200) == 200


@pytest.mark.parametrize("options", [{}, {"fixed_policy": True}, {"stage_dependent": True}])
def test_a_learned_limit_is_planned_for(options):
    """Waiting pays 0.1 a step and leaving pays 1, so it is best to leave at the last step."""

    class Waiting(toy_envs.SelfTruncating):
        def step(self, action):
            self.clock += 1
            return 0, 1.0 if action else 0.1, bool(action), self.clock == 8, {}

    env = Waiting()
    agent = make_agent("dmfp", env, 0, **options)
    train(agent, env, 150, 0)
    assert evaluate(agent, env, 1, 0).returns[0] == pytest.approx(1.7)


def test_without_the_step_exploit_does_not_wait_for_a_deadline():
    env = from_arrays(
        np.eye(2)[[[0, 1], [1, 1]]],
        [[0.001, 1], [0, 0]],
        horizon=50,
        terminal=[1],
        layout="state-first",
    )
    agent = make_agent("dmfp", env, 0)
    train(agent, env, 50, 0)
    assert [agent.exploit(0, 0), agent.exploit(0, 49), agent.exploit(0)] == [0, 1, 1]


def test_the_lookahead_grows_until_it_loses_nothing():
    """0.9 can be had at once. Trying for 1 succeeds once in 30 steps."""
    transitions = np.array([[[0, 1], [29 / 30, 1 / 30]], [[0, 1], [0, 1]]])
    rewards = np.array([[[0, 0.9], [0, 1]], [[0, 0], [0, 0]]])
    env = from_arrays(transitions, rewards, horizon=5000, terminal=[1], layout="state-first")
    agent = make_agent("ce", env, 0, known_rewards=env.mdp.mean_reward[0], prior_mass=1e-6)
    for n in range(3000):
        agent.observe(0, int(n > 29), 0, int(n < 30 or n % 30 == 0), n < 30 or n % 30 == 0, False)
    assert train(agent, env, 3, 0).regret.sum() == 0
    assert 270 < agent.objective.horizon < 1000


def test_an_unknown_limit_cuts_nothing_short():
    class Long(toy_envs.SelfTruncating):
        def step(self, action):
            return super().step(0)

    for limit, steps in (3000, 3000), (None, 10_000):
        env = Long(limit)
        assert train(make_agent("ce", env, 0), env, 1, 0).steps.tolist() == [steps]


@pytest.mark.parametrize("objective", [Objective(10_000, 1.0), Objective(None, 0.999)])
def test_dmfps_values_stay_within_what_the_rewards_allow(objective):
    env = gym.make("FrozenLake-v1")
    agent = make_agent("dmfp", env, 0, reward_range=(0, 1), beta=3)
    train(agent, env, 5, 0)
    model, values = agent.belief.model(), np.zeros((2, 2, len(agent.belief.codes) + 2))
    agent.pending_pass = Pass(objective, values)
    agent.plan(model)
    assert 0 <= values.min() <= values.max() <= objective.length


def test_the_last_steps_before_a_deadline_do_not_call_for_a_long_lookahead():
    env = gym.make("dmfp/StrensChain-v0")
    agent = make_agent("dmfp", env, 0)
    train(agent, env, 3, 0)
    assert agent.objective.horizon < 100


@pytest.mark.parametrize("name", ["dmfp", "psrl", "k-learning", "boss", "ucb-q"])
def test_numpy_numbers_give_the_same_run_as_plain_ones_which_take_a_shorter_way(name):
    class AsNumpy(gym.Wrapper):
        def reset(self, **arguments):
            return np.int64(self.env.reset(**arguments)[0]), {}

        def step(self, action):
            observation, *rest = self.env.step(action)
            return np.int64(observation), *rest

    plain = gym.make("dmfp/RiverSwim-v0")
    runs = [
        dmfp.train(name, plain, 40, 0),
        dmfp.train(name, AsNumpy(plain), 40, 0, trust_wrappers="AsNumpy"),
    ]
    assert runs[0].returns.tolist() == runs[1].returns.tolist()
    assert runs[0].regret.tolist() == runs[1].regret.tolist()


@given(arrays(bool, array_shapes(min_dims=3, max_dims=3, max_side=6)), st.booleans())
def test_an_action_is_sure_where_the_table_allows_no_other(table, reverse):
    table = table[::-1] if reverse else table
    expected = np.where(table.sum(axis=1) == 1, table.argmax(axis=1), NO_SURE_ACTION)
    np.testing.assert_array_equal(sure_actions(table), expected)
    assert not sure_actions(table * 0.5).size


@pytest.mark.parametrize("is_real", [False, True])
def test_short_episodes_need_no_horizon_to_be_planned_for_as_short(is_real):
    class Five(gym.Env):
        action_space = gym.spaces.Discrete(2)
        observation_space = gym.spaces.Box(0, 30, ()) if is_real else Discrete(30)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.steps = -1
            return self.step(0)[0], {}

        def step(self, action):
            self.steps += 1
            shown = self.observation_space.dtype.type(self.np_random.integers(30))
            return shown, float(action), self.steps == 5, False, {}

    run = dmfp.train("dmfp", Five, 60, 0)
    assert run.agent.objective.horizon <= 10
    assert dmfp.evaluate(run.agent, Five, 5, 0).returns.mean() > 4
