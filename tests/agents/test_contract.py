"""What every tabular agent must do."""

import gymnasium as gym
import numpy as np
import pytest
import toy_envs
from gymnasium import spaces
from toy_envs import Corridor
from twins import dense

from dmfp_agents import load_agent, make_agent, save_agent
from dmfp_agents.registry import TABULAR
from dmfp_core import InputError, evaluate, train
from dmfp_envs import from_arrays

pytestmark = pytest.mark.parametrize("name", TABULAR)


def greedy_return(name, env, episodes=150, **options):
    agent = make_agent(name, env, 0, **options)
    train(agent, env, episodes, seed=0)
    return evaluate(agent, env, 1, seed=0).returns[0]


def test_same_seed_same_run(name):
    env = gym.make("dmfp/DirichletMDP-v0")
    first, again, other = (train(make_agent(name, env, s), env, 15, s).regret for s in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()


@pytest.mark.parametrize(
    "objective",
    [
        {"horizon": 5},
        {"gamma": 0.8},
        {"horizon": 5, "gamma": 0.8},
        {"horizon": 3, "stage_dependent": True},
    ],
)
def test_learns_a_corridor(name, objective):
    assert greedy_return(name, Corridor(), **objective) == 1


@pytest.mark.parametrize(
    ("space", "show"),
    [
        (spaces.MultiDiscrete([10**6, 10**6]), lambda c: np.array([999 * c, 5])),
        (
            spaces.Dict(x=spaces.Tuple([spaces.Box(-4, 4, (1,), int)]), y=spaces.MultiBinary(2)),
            lambda c: {"x": (np.array([-c]),), "y": np.array([c % 2, 1])},
        ),
    ],
)
def test_takes_composite_spaces_and_gives_valid_actions(name, space, show):
    actions = spaces.MultiDiscrete([2, 2], start=[3, 0])
    env = Corridor(space, show, actions, lambda action: action[0] == 4)
    assert greedy_return(name, env, horizon=4) == 1


def test_learns_with_negative_rewards_and_no_declared_range(name):
    env = Corridor(action_space=spaces.Discrete(2, start=-7), is_right=lambda action: action == -6)
    env = gym.wrappers.TransformReward(env, lambda reward: -10.0)
    assert greedy_return(name, env, horizon=8) == -30


@pytest.mark.parametrize(
    ("flags", "best"), [((True, False), 1), ((True, True), 1), ((False, True), 0)]
)
def test_termination_ends_the_value_and_truncation_does_not(name, flags, best):
    """Action 0 pays nothing and shows the rich state 1, which counts only if it goes on."""
    agent = make_agent(name, Corridor(), 0, horizon=3)
    for _ in range(200):
        agent.observe(0, 0, 0.0, 1, *flags)
        agent.observe(0, 1, 0.5, 0, True, False)
        agent.observe(1, 0, 1.0, 1, False, True)
        agent.observe(1, 1, 1.0, 1, False, True)
    assert agent.exploit(0) == best
    assert agent.act(0) == best


def test_masks_apply_in_acting_and_in_backups(name):
    agent, only_first = make_agent(name, Corridor(), 0, horizon=2), [1, 0]
    assert {agent.act(2, [0, 1]) for _ in range(20)} == {1}
    for _ in range(200):
        agent.observe(1, 1, 1.0, 1, True, False)
        agent.observe(1, 0, 0.0, 1, True, False)
        agent.observe(0, 1, 0.5, 0, True, False)
        agent.observe(0, 0, 0.0, 1, False, True, only_first)
    assert agent.act(0) == 1
    assert agent.act(1, only_first) == 0


@pytest.mark.parametrize("objective", [{"horizon": 4}, {"gamma": 0.9}])
def test_a_loop_that_never_ends_keeps_learning(name, objective):
    env = toy_envs.endless()
    agent, (observation, _), rewards = make_agent(name, env, 0, **objective), env.reset(), []
    for _ in range(1500):
        action = agent.act(observation)
        arrived, reward, *flags, _ = env.step(action)
        agent.observe(observation, action, reward, arrived, *flags)
        observation = arrived
        rewards.append(reward)
    assert np.mean(rewards[-300:]) > 0.8


def test_bad_transitions_leave_the_belief_unchanged(name):
    agent = make_agent(name, Corridor(), 0)
    agent.observe(0, 1, 0.0, 1, False, False)
    before = dense(agent.belief)
    for bad, cause in [
        ((2, 0, np.nan, 3), "reward is nan"),
        ((2, 0, -np.inf, 3), "reward is -inf"),
        ((2, 0, 0.0, 4), "observation 4"),
        ((2, 2, 0.0, 3), "action 2"),
    ]:
        with pytest.raises(InputError, match=cause):
            agent.observe(*bad, False, False)
    assert agent.belief.codes == [0, 1]
    np.testing.assert_equal(dense(agent.belief), before)


def test_known_rewards_are_used_from_the_first_step(name):
    rewards = np.array([[0.0, 0.0, 1.0]])
    env = from_arrays(np.ones((1, 3, 1)), rewards, horizon=1)
    agent = make_agent(name, env, 0, known_rewards=rewards)
    train(agent, env, 30, seed=0)
    np.testing.assert_array_equal(dense(agent.belief)[1:], [[rewards], [0 * rewards]])
    assert agent.exploit(0) == 2


def test_a_saved_agent_continues_exactly_and_evaluation_changes_nothing(name, tmp_path):
    env = gym.make("dmfp/DirichletMDP-v0", alpha=0.2)
    agent = make_agent(name, env, 0)
    train(agent, env, 10, seed=0)
    save_agent(agent, tmp_path / "agent.npz")
    evaluate(agent, env, 3, seed=0)
    loaded = load_agent(tmp_path / "agent.npz", env)
    assert train(loaded, env, 10, 1).regret.tolist() == train(agent, env, 10, 1).regret.tolist()


def test_learns_river_swim_at_its_defaults(name):
    env = gym.make("dmfp/RiverSwim-v0")
    regret = train(make_agent(name, env, 0), env, 3000, seed=0).regret
    best = env.unwrapped.mdp.optimal_value(20)
    assert regret[-300:].mean() < 0.1 * best or name == "ce"
    assert ((regret >= 0) & (regret <= best)).all()
