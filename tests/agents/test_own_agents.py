"""Agents that users write on the documented base classes, and the mistakes that they make."""

import copy
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Discrete

import dmfp

RIVER, TASK = "dmfp/RiverSwim-v0", dmfp.Task(Discrete(5), Discrete(3), 4)


def agent_with(base, task=TASK, **methods):
    """It has seen two states, so its model has three."""
    agent = dmfp.make_agent(type("Mine", (base,), methods), task, 0)
    agent.observe(0, 0, 1.0, 1, False, True)
    return agent


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (
            np.ones((3, 3)),
            r"\[T, actions, states\], which is now \(T, 3, 3\); got the shape",
        ),
        (np.ones((1, 2, 3)), r"got the shape \(1, 2, 3\)"),
        (np.ones((1, 3, 5)), r"got the shape \(1, 3, 5\)"),
        (np.ones((0, 3, 3)), r"got the shape \(0, 3, 3\)"),
        (None, "got None"),
        ((np.ones((1, 3, 3)), np.ones(3)), r"which is now \(T, 3, 3\); got \(array"),
        (np.full((1, 3, 3), np.nan), "finite and not negative; got nan for action 0 in state 0"),
        (np.full((1, 3, 3), [1, np.inf, 1]), "got inf for action 0 in state 1"),
        (np.full((1, 3, 3), -1), "got -1 for action 0"),
    ],
)
def test_a_bad_plan_is_named(returned, message):
    with pytest.raises(dmfp.InputError, match=f"Mine.plan must return weights.*{message}"):
        agent_with(dmfp.TabularAgent, plan=lambda *_: returned).act(0)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (
            np.ones(5),
            r"\[layers, actions, states\], which is now \(1, 3, 3\); got the shape",
        ),
        (np.ones((2, 3, 3)), r"got the shape \(2, 3, 3\)"),
        (None, "got None"),
        ("1", "got '1'"),
        (np.nan, "finite; got nan for action 0 in state 0"),
        (
            [[1], [np.inf], [1]],
            "got inf for action 1 in state 0 of the model, which has 0 visits",
        ),
    ],
)
def test_a_bad_bonus_or_reward_is_named(returned, message):
    with pytest.raises(dmfp.InputError, match=f"the bonus of Mine must be.*{message}"):
        agent_with(dmfp.BonusAgent, bonus=lambda *_: returned).act(0)
    if returned is not None:
        with pytest.raises(dmfp.InputError, match=f"the reward to solve for must be.*{message}"):
            agent_with(dmfp.TabularAgent, plan=lambda self, x: self.solve(x, returned)).act(0)


def test_what_a_bonus_makes_of_a_masked_action_does_not_count():
    """The masked action's mean reward is -inf, so its bonus is inf."""
    agent = agent_with(dmfp.BonusAgent, bonus=lambda _, model: -2 * model.reward_mean)
    for action, reward in (0, 1.0), (1, 5.0), (2, 3.0):
        agent.observe(1, action, reward, 1, True, False)
    agent.observe(0, 0, 1.0, 1, False, True, [0, 1, 1])
    assert agent.act(1) == 2


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (1, r"Mine.choose must return one weight for each action, in the shape \(3,\).*; got 1"),
        ([1, 0], r"got the shape \(2,\)"),
        ([0, 0, 0], "not all 0"),
        ([2, -1, 0], "not negative"),
        ([np.nan, 1, 1], "must be finite"),
    ],
)
@pytest.mark.parametrize("mask", [None, [1, 1, 0]])
def test_bad_weights_are_named(weights, message, mask):
    agent = agent_with(dmfp.ModelFreeAgent, choose=lambda *_: weights, update=lambda *_: None)
    if mask and weights == [0, 0, 0]:  # all that it wants may be ruled out
        assert agent.act(0, mask) in (0, 1)
        return
    with pytest.raises(dmfp.InputError, match=message):
        agent.act(0, mask)


def test_a_bonus_that_is_not_pointwise_after_all_is_told_so():
    class Looking(dmfp.BonusAgent):
        pointwise = True

        def bonus(self, model):
            return 20 / (1 + model.visits) + model.variance(model.visits[0].sum(axis=0))

    with pytest.raises(dmfp.InputError, match="leave pointwise False"):
        dmfp.train(Looking, "Taxi-v4", 30, 0)


def test_value_iteration_written_with_expect_plays_as_the_compiled_planner_does():
    class Plain(dmfp.TabularAgent):
        def plan(self, model):
            value, policy = np.zeros(model.visits.shape[2]), []
            for _ in range(self.objective.horizon):
                q = (model.reward_mean + 1 / (1 + model.visits) + model.expect(value))[0]
                value = q.max(axis=0)
                policy.append(np.isclose(q, value, 1e-13, 0))
            return policy

    class Compiled(dmfp.TabularAgent):
        def plan(self, model):
            return self.solve(model, model.reward_mean + 1 / (1 + model.visits))

    plain, compiled = (dmfp.train(cls, RIVER, 40, 0) for cls in (Plain, Compiled))
    assert plain.returns.tolist() == compiled.returns.tolist()
    assert plain.regret.tolist() == compiled.regret.tolist()


def test_solve_gives_every_stage_and_takes_rewards_by_stage():
    class Staged(dmfp.TabularAgent):
        def plan(self, model):
            settled = self.solve(model, 0)
            assert settled.shape == (4, 3, 3) and settled.all()
            return self.solve(model, 100 * np.eye(3)[[2, 0, 1, 1], :, None])

    agent, played = agent_with(Staged), []
    for _ in range(4):
        played.append(agent.act(0))
        agent.observe(0, played[-1], 0.0, 0, False, False)
    assert played == [2, 0, 1, 1]


def test_a_discount_that_a_subclass_sets_is_planned_for():
    agent = agent_with(dmfp.TabularAgent, plan=dmfp.TabularAgent.solve)
    agent.gamma = 0.5
    agent.act(0)
    assert agent.objective == (4, 0.5)


def test_the_fragments_of_a_log_are_no_starts():
    agent = dmfp.make_agent("ce", TASK)
    rows = {"episode": range(3), "state": [1, 2, 3], "action": 0, "reward": 0.0, "next_state": 0}
    dmfp.warm_start(agent, pd.DataFrame(rows | {"terminated": False}))
    agent.observe(0, 0, 0.0, 1, False, True)
    assert agent.belief.model().start[agent.belief.index[0]] == 1


def test_a_table_that_a_subclass_has_filled_itself_keeps_its_values():
    agent = agent_with(dmfp.ModelFreeAgent, choose=lambda *_: [1, 0, 0], update=lambda *_: None)
    agent.q = np.full((5, 3), 20.0)
    agent.observe(3, 0, 0.0, 4, False, False)
    assert (agent.q == 20).all()


class Ensemble(dmfp.ModelFreeAgent):
    @dataclass(frozen=True)
    class Options(dmfp.ModelFreeAgent.Options):
        heads: int = 4

    def __init__(self, task, options, seed):
        super().__init__(task, options, seed)
        shape = options.heads, task.action_space.n
        self.add_table("q", first=7)
        self.add_table("heads", shape, first=lambda rng: rng.normal(size=shape))
        self.add_table("value", (), first=-np.inf)
        self.add_table("lean", first=np.arange(shape[1]))

    def choose(self, state):
        return self.greedy(self.heads[state].max(axis=0), state)

    def update(self, state, action, reward, next_state):
        self.heads[state, :, action] += 0.1 * (reward - self.heads[state, :, action])
        self.value[state] = max(self.value[state], reward)


def test_tables_have_the_shapes_and_first_values_declared():
    agent = dmfp.make_agent(Ensemble, TASK, 0)
    for state in range(4):
        agent.observe(state, 0, 0.5, state + 1, False, False)
    assert (agent.q[:5] == 7).all() and agent.lean[:5].tolist() == [[0, 1, 2]] * 5
    assert agent.value[:5].tolist() == [0.5] * 4 + [-np.inf]
    twin = copy.deepcopy(fresh := dmfp.make_agent(Ensemble, TASK, 0))
    assert (twin.act(0), twin.heads[0].tolist()) == (fresh.act(0), fresh.heads[0].tolist())
    assert agent.heads.shape[1:] == (4, 3) and len(np.unique(agent.heads[:5])) == 60


def test_a_run_with_such_tables_resumes_exactly_and_not_with_another_shape(tmp_path):
    task = {"env": "Taxi-v4", "horizon": 10, "seed": 0}
    whole = dmfp.train(Ensemble, episodes=12, **task)
    dmfp.train(Ensemble, episodes=5, out=tmp_path, **task)
    resumed = dmfp.train(Ensemble, episodes=12, resume=tmp_path)
    np.testing.assert_equal(resumed.agent.state_dict(), whole.agent.state_dict())
    with pytest.raises(dmfp.InputError, match=r"saved with rows \(4, 6\), and not \(2, 6"):
        dmfp.load_agent(tmp_path, gym.make("Taxi-v4"), heads=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("rng",), "cannot be named 'rng'"),
        (("codes",), "cannot be named 'codes'"),
        (("visits", None, 1), "cannot be named 'visits'"),
        (("q", (2, 3)), r"a row of q has the shape \(3,\)"),
        (("x", (2, 0)), "each size of the table x"),
        (("x", 2.5), "each size of the table x"),
        (("x", (10**6, 10**6)), "GiB"),
        (("x", 2, [1, 2, 3]), r"fit the shape \(2,\)"),
        (("x", 2, None), "must be one number"),
        (("x", 2, np.nan), "must be one number"),
    ],
)
def test_a_bad_table_is_refused(arguments, message):
    with pytest.raises(dmfp.InputError, match=message):
        dmfp.make_agent(Ensemble, TASK).add_table(*arguments)
