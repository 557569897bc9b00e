"""Exploring does not depend on how a task is written down."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from gymnasium.wrappers import TransformObservation, TransformReward

from dmfp import train
from dmfp_agents import make_agent
from dmfp_agents.registry import MODEL_BASED
from dmfp_core import Task
from dmfp_envs import from_arrays


def actions(env, episodes, name="dmfp", **told):
    """Those of a run in which the agent is told only the spaces, and what `told` says."""
    task = Task(env.observation_space, env.action_space, **told)
    agent, taken = make_agent(name, task, 0), []
    for episode in range(episodes):
        observation, over = env.reset(seed=episode)[0], False
        while not over:
            taken.append(agent.act(observation))
            arrived, reward, *flags, _ = env.step(taken[-1])
            agent.observe(observation, taken[-1], reward, arrived, *flags)
            observation, over = arrived, any(flags)
    return taken


@pytest.mark.parametrize("name", MODEL_BASED)
def test_the_unit_of_rewards_changes_no_action(name):
    env = gym.make("CliffWalkingSlippery-v1", max_episode_steps=40)
    scaled = TransformReward(env, lambda reward: reward / 1024)
    assert actions(scaled, 15, name)[1:] == actions(env, 15, name)[1:]


@pytest.mark.parametrize("name", ["dmfp", "psrl", "vbrb"])
@pytest.mark.parametrize("shift", [-100, 5])
def test_with_a_declared_range_a_shift_of_endless_rewards_changes_no_action(name, shift):
    env = gym.make("dmfp/RiverSwim-v0")
    shifted = TransformReward(env, lambda reward: reward + shift)
    moved = actions(shifted, 40, name, time_limit=20, reward_range=(shift, shift + 1))
    assert moved == actions(env, 40, name, time_limit=20, reward_range=(0, 1))


@pytest.mark.parametrize("name", ["dmfp", "vbrb"])
def test_one_spare_declared_state_is_as_good_as_a_billion(name):
    env = gym.make("dmfp/RiverSwim-v0")
    small, huge = (TransformObservation(env, lambda s: s, Discrete(n)) for n in (7, 10**9))
    assert actions(huge, 60, name, time_limit=20) == actions(small, 60, name, time_limit=20)


def test_with_a_billion_declared_states_exploring_ends():
    env = gym.make("FrozenLake-v1", is_slippery=False)
    agent = make_agent("dmfp", Task(Discrete(10**9), env.action_space, 100), 0)
    assert train(agent, env, 60, 0).steps[-30:].mean() < 6.5


def test_an_undeclared_prize_is_found_behind_costs():
    env = gym.make("dmfp/DeepSea-v0", size=12)
    agent = make_agent("dmfp", Task(env.observation_space, env.action_space, 12), 0)
    assert train(agent, env, 150, 0).returns[-30:].mean() > 0.9


@pytest.mark.filterwarnings("ignore:no regret")
def test_a_score_that_falls_with_the_hidden_clock_is_collected_at_once():
    """As in MiniGrid: most actions do nothing, and the goal pays 1 - 0.9 steps / limit."""

    class Timed(gym.Wrapper):
        def reset(self, **kwargs):
            self.steps = 0
            return super().reset(**kwargs)

        def step(self, action):
            observation, reward, *rest = super().step(action)
            self.steps += 1
            return observation, reward * (1 - 0.009 * self.steps), *rest

    ahead = np.minimum(np.arange(9)[:, None] + (np.arange(7) == 2), 8)
    env = Timed(
        from_arrays(np.eye(9)[ahead], ahead == 8, horizon=100, terminal=[8], terminal_pays=False)
    )
    history = train(make_agent("dmfp", env, 0), env, 30, 0)
    assert history.steps[-20:].mean() < 10


def test_an_undeclared_prize_is_found_behind_a_decoy_and_a_current():
    env = gym.make("dmfp/RiverSwim-v0", size=10)
    agent = make_agent("dmfp", Task(env.observation_space, env.action_space, 33), 0)
    assert train(agent, env, 200, 0).regret[-20:].mean() < 0.1 * env.unwrapped.mdp.optimal_value(33)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", MODEL_BASED)
@pytest.mark.parametrize("unit", [1e-250, 1e50])
def test_rewards_of_any_size_are_taken(name, unit):
    env = gym.make("CliffWalkingSlippery-v1", max_episode_steps=20)
    taken = actions(TransformReward(env, lambda reward: unit * reward), 4, name, time_limit=20)
    assert len(set(taken)) == 4


@pytest.mark.parametrize("name", MODEL_BASED)
def test_every_explorer_crosses_a_river_that_declares_no_range(name):
    env = gym.make("dmfp/RiverSwim-v0")
    agent = make_agent(name, Task(env.observation_space, env.action_space, 20), 0)
    assert train(agent, env, 400, 0).returns[-100:].mean() > 1
