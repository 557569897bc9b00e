"""Deep agents that release 0.1.0 saved, and subclasses that were written against it.

`expected.npz` holds what that release computed from each saved agent.
"""

from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pytest
from commands import ROOT
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple

pytest.importorskip("torch")

import dmfp
from dmfp_agents import load_agent, make_agent, save_agent
from dmfp_agents.deep.base import DeepAgent
from dmfp_agents.deep.bayes_ucbdqn import BayesUcbDqn
from dmfp_agents.deep.boot_dqn import BootDqn
from dmfp_agents.deep.options import DeepOptions
from dmfp_core.agent import Task

DATA = ROOT / "tests/data/format-1-agents"
SPACES = {
    "parts": Dict(
        view=Box(0, 255, (5, 6, 2), np.uint8),
        rest=Tuple([Discrete(3), Box(-1, 3, (2,)), MultiDiscrete([2, 4])]),
    ),
    "stack": Box(0, 255, (2, 5, 5), np.uint8),
    "numbers": Box(-np.inf, np.inf, (3,)),
}
SMALL = {"batch_size": 8, "warmup_steps": 8, "shared_layers": (8,), "gamma": 0.9}


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("key", SPACES)
def test_values_replay_and_optimiser_are_as_they_were(key, saved_again, tmp_path):
    env = gym.Env()
    env.observation_space, env.action_space = SPACES[key], Discrete(3)
    agent = load_agent(DATA / f"{key}.npz", env)
    if saved_again:
        save_agent(agent, tmp_path / "new.npz")
        agent = load_agent(tmp_path / "new.npz", env)
    with np.load(DATA / "expected.npz") as file:
        expected = {x.partition(".")[2]: file[x] for x in file if x.startswith(key)}

    packed = agent.replay.observations(agent.replay.slots())
    assert agent.replay.dropped
    np.testing.assert_array_equal(packed, expected["observations"])
    np.testing.assert_allclose(agent._q(packed), expected["q"], atol=1e-5)
    np.testing.assert_allclose(agent._q(packed, True), expected["average"], atol=1e-5)
    if "later" in expected:  # five steps of Adam; Bayes-UCBDQN's loss has changed
        for _ in range(5):
            agent.update(agent.replay.slots())
        assert np.abs(expected["later"] - expected["q"]).max() > 0.005
        np.testing.assert_allclose(agent._q(packed), expected["later"], atol=1e-4)
    for _ in range(30):  # past the first fit of the inputs, which must leave them as they are
        x = SPACES[key].sample()
        agent.observe(x, agent.act(x), 50.0, x, False, False)
    assert (agent.return_scale.unit, agent.current_gamma) == (1, 0.99)
    assert not agent.learner.prepare.centre.any()


class Sarsa(DeepAgent):
    """Backs up the mean over actions, and halves each target in a loss of its own."""

    @dataclass(frozen=True)
    class Options(DeepOptions):
        factor: float = 0.5

    def __init__(self, task, options, seed=None):
        super().__init__(task, options, seed, heads=2, prior_scale=0)

    def draw_weights(self):
        return np.ones(2)

    def scores(self, q):
        return q.mean(axis=1)

    def backed_up(self, q):
        return np.broadcast_to(q.mean(axis=2, keepdims=True), q.shape)

    def loss(self, q, targets, slots):
        return super().loss(q, self.options.factor * targets, slots)


def test_hooks_in_numpy_decide_what_is_learned():
    agent = make_agent(Sarsa, Task(Discrete(1), Discrete(2)), 0, **SMALL, learning_rate=0.01)
    for step in range(600):
        agent.observe(0, step % 2, 22.0 * (step % 2), 0, False, False)
    # Q(a) = (r(a) + 0.9 m) / 2, whose mean m is 10.
    np.testing.assert_allclose(agent.q_values([0])[0], [[4.5, 15.5]] * 2, atol=0.2)


@pytest.mark.parametrize("base", [BayesUcbDqn, BootDqn])
def test_hooks_that_change_nothing_learn_as_the_torch_loss_does(base):
    class Same(base):
        def targets(self, *arguments):
            return super().targets(*arguments)

    runs = [dmfp.train((x, SMALL), "dmfp/RiverSwim-v0", 3, seed=0) for x in (base, Same)]
    first, second = (run.agent.q_values(range(6)) for run in runs)
    np.testing.assert_allclose(first, second, atol=1e-4)


def test_other_scores_are_both_acted_on_and_backed_up():
    class Gloomy(BayesUcbDqn):
        def scores(self, q):
            return q.mean(axis=1) - 1

    options = SMALL | {"gamma": 0.5, "learning_rate": 0.01, "pseudo_weight": 0}
    agent = make_agent(Gloomy, Task(Discrete(1), Discrete(1)), 0, **options)
    for _ in range(400):
        agent.observe(0, 0, 1.0, 0, False, False)
    np.testing.assert_allclose(agent.q_values([0]), 1, atol=0.05)  # Q = 1 + (Q - 1) / 2


def test_a_reward_that_store_changes_is_the_one_that_caps_the_values():
    class Bonus(BayesUcbDqn):
        def store(self, observation, next_observation, **values):
            assert self.visits[self.cells(observation)] == len(self.replay)
            super().store(observation, next_observation, **values | {"reward": 6.0})

    options = SMALL | {"gamma": 0.5, "learning_rate": 0.01}
    agent = make_agent(Bonus, Task(Discrete(1), Discrete(1)), 0, **options)
    for _ in range(400):
        agent.observe(0, 0, 1.0, 0, False, False)
    np.testing.assert_allclose(agent.q_values([0]), 12, atol=0.2)


def test_a_subclass_keeps_its_own_options_and_attributes_of_later_names():
    class Own(BayesUcbDqn):
        @dataclass(frozen=True)
        class Options(BayesUcbDqn.Options):
            n_steps: int = 300
            encoder: str = "one-hot"

        def __init__(self, task, options, seed=None):
            super().__init__(task, options, seed)
            self.pseudo_weight = self.pseudo_target = None

    with pytest.warns(UserWarning, match="is left to Own"):
        runs = [dmfp.train((x, SMALL), "dmfp/RiverSwim-v0", 2, seed=0) for x in (BayesUcbDqn, Own)]
    assert (runs[1].agent.options.n_steps, runs[1].agent.options.encoder) == (300, "one-hot")
    np.testing.assert_array_equal(*(run.agent.q_values(range(6)) for run in runs))


def test_a_subclasss_pseudo_weights_are_used():
    class Plain(BayesUcbDqn):
        def pseudo_weights(self, cells):
            return 0 * super().pseudo_weights(cells)

    pairs = (Plain, SMALL), (BayesUcbDqn, SMALL | {"pseudo_weight": 0})
    runs = [dmfp.train(pair, "dmfp/RiverSwim-v0", 2, seed=0) for pair in pairs]
    np.testing.assert_array_equal(*(run.agent.q_values(range(6)) for run in runs))
