"""What the commands and a user's loop rely on."""

import json
import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from dmfp import warm_start
from dmfp_agents import make_agent
from dmfp_core.agent import Task
from dmfp_core.errors import InputError

torch = pytest.importorskip("torch")

SMALL = {"batch_size": 8, "warmup_steps": 8, "replay_size": 50, "shared_layers": (16,)}


def play(agent, env, episodes, between=lambda: None):
    actions = []
    for seed in episodes:
        between()
        (observation, _), ended = env.reset(seed=seed), False
        while not ended:
            actions.append(agent.act(observation))
            following, reward, terminated, truncated, _ = env.step(actions[-1])
            agent.observe(observation, actions[-1], reward, following, terminated, truncated)
            observation, ended = following, terminated or truncated
    return actions


def frozen(state):
    """A copy, through the two forms that a checkpoint allows."""
    return {
        key: value.copy() if isinstance(value, np.ndarray) else json.loads(json.dumps(value))
        for key, value in state.items()
    }


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Blackjack-v1"])
def test_a_resumed_agent_continues_exactly_as_an_unbroken_one(name, env_id):
    env, half = gym.make(env_id), 8 if env_id == "CartPole-v1" else 30
    first, second = (make_agent(name, env, seed, **SMALL) for seed in (0, 1))
    play(first, env, range(half))
    assert first.replay.dropped  # the rings have wrapped
    second.load_state_dict(frozen(first.state_dict()))
    assert play(second, env, range(half, 2 * half)) == play(first, env, range(half, 2 * half))
    np.testing.assert_equal(second.state_dict(), first.state_dict())


def test_asking_for_the_policy_or_the_best_action_changes_nothing(name):
    env = gym.make("FrozenLake-v1")
    quiet, asked = (make_agent(name, env, 0, **SMALL) for _ in range(2))

    def ask():
        asked.action_probabilities(range(16)), asked.exploit(3), asked.metrics()

    assert play(asked, env, range(8), ask) == play(quiet, env, range(8))
    np.testing.assert_equal(asked.state_dict(), quiet.state_dict())


def test_no_global_generator_is_used(name):
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002

    env, before = gym.make("CartPole-v1"), states()
    play(make_agent(name, env, 0, **SMALL), env, range(2))
    assert states() == before


def test_actions_follow_the_stated_probabilities_and_the_mask(name):
    options = {"epsilon": 0.4, "epsilon_steps": 0} if name == "dqn" else {}
    agent = make_agent(name, Task(Discrete(2), Discrete(4, start=-1)), 0, **options)
    masks = np.ones((2, 4), bool)
    masks[1, agent.action_probabilities([1]).argmax()] = False
    for state, expected in enumerate(agent.action_probabilities([0, 1], masks)):
        counts = np.bincount([agent.act(state, masks[state]) + 1 for _ in range(400)], minlength=4)
        np.testing.assert_allclose(counts / 400, expected, atol=0.08)
        assert not counts[~masks[state]].any()
        assert masks[state, agent.exploit(state, action_mask=masks[state]) + 1]


def test_boot_dqn_keeps_one_head_for_an_episode():
    agent, heads = make_agent("boot-dqn", Task(Discrete(2), Discrete(2)), 0), set()
    for _ in range(20):
        head = agent.head
        agent.observe(0, 0, 0.0, 1, False, False)
        assert agent.head == head
        agent.observe(1, 0, 0.0, 1, False, True)
        heads.add(head)
    assert len(heads) > 5


def test_composite_actions_are_learned():
    task = Task(Discrete(1), MultiDiscrete([2, 3], start=[5, 0]))
    agent = make_agent("bayes-ucbdqn", task, 0, batch_size=16, warmup_steps=0, update_every=1)
    for _ in range(300):
        action = agent.act(0)
        assert action in task.action_space
        agent.observe(0, action, float(action.tolist() == [6, 1]), 0, True, False)
    assert agent.exploit(0).tolist() == [6, 1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"observation": [0.0]}, "shape"),
        ({"next_observation": [0.0, np.nan]}, "nan"),
        ({"next_observation": [0.0, 1e300]}, "does not fit"),
        ({"observation": "left"}, "does not fit"),
        ({"action": 2}, "action"),
        ({"reward": np.inf}, "reward"),
        ({"reward": 1e50}, "single precision"),
        ({"next_action_mask": [0, 0]}, "no action"),
        ({"next_action_mask": [1]}, "entries"),
    ],
)
def test_a_bad_transition_is_refused_and_changes_nothing(change, cause):
    agent = make_agent("bayes-ucbdqn", Task(Box(-1, 1, (2,)), Discrete(2)), 0)
    before = frozen(agent.state_dict())
    step = {"observation": [0, 0], "action": 0, "reward": 0, "next_observation": [0, 0]}
    with pytest.raises(InputError, match=cause):
        agent.observe(**step | change, terminated=False, truncated=False)
    np.testing.assert_equal(agent.state_dict(), before)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"device": "tpu"}, "device"),
        ({"device": "cuda:99"}, "not available"),
        ({"heads": 0}, "heads"),
        ({"kappa": 1.5}, "kappa"),
        ({"device": "meta"}, "not available"),
        ({"device": "GPU 0"}, "such as cpu"),
        ({"n_steps": 0}, "n_steps"),
        ({"shared_layers": ()}, "shared_layers"),
        ({"shared_layers": (10**6, 10**6)}, "memory"),
        ({"replay_size": 10**12}, "memory"),
        ({"batch_size": 10**9}, "memory"),
        ({"replay_size": 1}, "replay_size"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        make_agent("bayes-ucbdqn", Task(Discrete(2), Discrete(2)), **options)


@pytest.mark.parametrize("actions", [Box(-1, 1, (4,)), MultiDiscrete([100] * 10)])
def test_too_many_actions_are_refused(actions):
    with pytest.raises(InputError, match="`action_bins`"):
        make_agent("dqn", Task(Discrete(2), actions))


def test_the_state_of_another_agent_or_task_is_refused():
    task = Task(Discrete(2), Discrete(2))
    state = make_agent("boot-dqn", task).state_dict()
    with pytest.raises(InputError, match="another agent"):
        make_agent("bayes-ucbdqn", task, prior_scale=1).load_state_dict(state)
    with pytest.raises(InputError, match="does not fit"):
        make_agent("boot-dqn", Task(Discrete(3), Discrete(2))).load_state_dict(state)


def test_a_deep_agent_cannot_start_from_a_log():
    with pytest.raises(InputError, match="only a tabular agent"):
        warm_start(make_agent("dqn", gym.make("FrozenLake-v1"), 0), "log.csv")
