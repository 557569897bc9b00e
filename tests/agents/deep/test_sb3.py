"""An algorithm of Stable-Baselines3 learns as our agent just as it does by itself."""

import copy
import gc
import itertools
import random
import signal
import sys
import threading

import gymnasium as gym
import numpy as np
import pytest
import torch
from commands import episodes, scalars
from stable_baselines3 import A2C, DQN, PPO, SAC

import dmfp

pytestmark = pytest.mark.usefixtures("here")
SMALL = {"policy_kwargs": {"net_arch": [8], "activation_fn": torch.nn.ReLU}}


class Reseeded(gym.Wrapper):
    """Its episodes are the same whoever resets it."""

    count = 0

    def reset(self, *, seed=None, options=None):
        self.count += 1
        return self.env.reset(seed=self.count)


@pytest.mark.parametrize(
    ("algorithm", "env", "arguments"),
    [
        (PPO, "CartPole-v1", {"n_steps": 16, "batch_size": 8, "n_epochs": 1}),
        (DQN, "FrozenLake-v1", {"learning_starts": 8, "exploration_fraction": 0.9}),
        (SAC, "Pendulum-v1", {"learning_starts": 30, "train_freq": 4, "batch_size": 4}),
    ],
)
def test_the_weights_are_those_of_its_own_learn(algorithm, env, arguments):
    def make():
        return Reseeded(gym.make(env, max_episode_steps=8))

    arguments = arguments | SMALL | {"learning_rate": lambda left: 1e-2 * left, "buffer_size": 99}
    if algorithm is PPO:
        del arguments["buffer_size"]
    alone = algorithm("MlpPolicy", make(), seed=3, **copy.deepcopy(arguments)).learn(48)
    before, env = random.getstate(), make()
    agent = dmfp.make_agent(dmfp.from_sb3(algorithm, **arguments), env, seed=3)
    agent.expect_budget(None, 48)
    observation = env.reset()[0]
    for _ in range(48):
        arrived, *rest, _ = env.step(action := agent.act(observation))
        agent.observe(observation, action, rest[0], arrived, *rest[1:])
        observation = env.reset()[0] if any(rest[1:]) else arrived
    agent.act(observation)  # hands over the last transition
    torch.testing.assert_close(agent.model.policy.state_dict(), alone.policy.state_dict())
    assert random.getstate() == before


def test_a_schedule_spans_a_budget_of_episodes_and_a_longer_run_starts_again():
    agent = dmfp.from_sb3(DQN, exploration_fraction=0.5, exploration_final_eps=0.0, **SMALL)
    dmfp.train(agent, "FrozenLake-v1", 10, out="whole")
    rates = scalars("whole")["rollout/exploration_rate"]
    assert np.allclose(rates, [(n + 1, 1 - n / 5) for n in range(6)], atol=1e-6)
    dmfp.train(agent, "FrozenLake-v1", 4, out="parts")
    run = dmfp.train(resume="parts", episodes=10)
    assert episodes("parts") == episodes("whole")
    assert run.regret.sum() > 0
    assert [*map(dmfp.load_policy("parts"), range(16))] == [*map(run.agent.exploit, range(16))]


def test_it_is_compared_on_seeds_and_leaves_no_thread():
    agents = [dmfp.from_sb3(A2C, learning_rate=lambda _: 1e-3, **SMALL), "ce"]
    given = {"seeds": 2, "episodes": 6, "eval_every": 3, "eval_episodes": 1, "workers": 1}
    before = set(threading.enumerate())
    result = dmfp.compare(agents, "Blackjack-v1", out="out", **given)
    assert result.aggregate("A2C").set_index("agent").loc["A2C", "improvement"] == 0.5
    assert {"eval/return", "train/value_loss"} <= {*result.metrics.query("agent == 'A2C'")["tag"]}
    assert dmfp.evaluate("out/A2C/seed-0", episodes=2).steps.all()
    with pytest.raises(dmfp.InputError, match="learning_rate held an object"):
        dmfp.train(resume="out/A2C/seed-0", episodes=7)
    gc.collect()
    for thread in set(threading.enumerate()) - before:
        thread.join(5 * ("_run" in thread.name))
        assert "_run" not in thread.name or not thread.is_alive()


def test_an_interrupt_waits_for_the_update_and_learning_can_go_on():
    def rate(_):
        if threading.current_thread() is not threading.main_thread() and not interrupted:
            interrupted.append(signal.pthread_kill(threading.main_thread().ident, signal.SIGINT))
        return 1e-3

    interrupted, env = [], gym.make("CartPole-v1")
    agent = dmfp.make_agent(dmfp.from_sb3(A2C, learning_rate=rate, **SMALL), env, 0)
    with pytest.raises(KeyboardInterrupt):
        dmfp.train(agent, env, 3, 0)
    assert "train/value_loss" in agent.metrics()
    assert dmfp.train(agent, env, 2, 0).steps.size == 2


@pytest.mark.parametrize("steps_before", [0, 2])
def test_an_interrupt_after_any_call_within_act_leaves_the_agent_able_to_learn(steps_before):
    env, counted = gym.make("CartPole-v1"), []
    start, algorithm = env.reset(seed=0)[0], dmfp.from_sb3(A2C, **SMALL)

    def step(agent):
        agent.observe(start, agent.act(start), 1.0, start, False, False)

    def interrupt_at_each_call():
        for n in itertools.count():
            agent, calls = dmfp.make_agent(algorithm, env, 0), itertools.count(-n)

            def interrupt(frame, event, _, calls=calls):
                is_ours = frame.f_globals["__name__"].startswith("dmfp_agents")
                if event == "c_return" and is_ours and next(calls) == 0:
                    raise KeyboardInterrupt

            for _ in range(steps_before):
                step(agent)
            try:
                sys.setprofile(interrupt)
                agent.act(start)
                sys.setprofile(None)
                return counted.append("all")
            except KeyboardInterrupt:
                step(agent)
                before = agent.model.num_timesteps
                step(agent)
                counted.append(agent.model.num_timesteps - before)

    thread = threading.Thread(target=interrupt_at_each_call, daemon=True)  # so that a hang fails
    thread.start()
    thread.join(60)
    assert set(counted) == {1, "all"}


def test_mistakes_are_named():
    for algorithm, arguments, words in (
        (DQN, {}, "only supports"),
        (PPO, {"nsteps": 3}, "nsteps"),
        (PPO, {"seed": 3}, "takes no seed"),
        ("PPO", {}, "algorithm's class"),
    ):
        with pytest.raises(dmfp.InputError, match=words):
            dmfp.train(dmfp.from_sb3(algorithm, **arguments), "Pendulum-v1", 1)


class Busy(A2C):
    def learn(self, *arguments, **options):
        dmfp.make_agent("dqn", gym.make("CartPole-v1"), 0, shared_layers=(8,), replay_size=100)
        return super().learn(*arguments, **options)


def test_the_algorithm_may_use_what_runs_take_turns_at():
    agent = dmfp.make_agent(dmfp.from_sb3(Busy, **SMALL), gym.make("CartPole-v1"), 0)
    acting = threading.Thread(target=agent.act, args=(np.zeros(4, np.float32),), daemon=True)
    acting.start()
    acting.join(60)
    assert not acting.is_alive() and agent.model._last_obs is not None
