"""Deep agents that release 0.1.0 saved.

`expected.npz` holds what that release computed from each saved agent.
"""

import gymnasium as gym
import numpy as np
import pytest
from commands import ROOT
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple

pytest.importorskip("torch")

from dmfp_agents import load_agent, save_agent

DATA = ROOT / "tests/data/format-1-agents"
SPACES = {
    "parts": Dict(
        view=Box(0, 255, (5, 6, 2), np.uint8),
        rest=Tuple([Discrete(3), Box(-1, 3, (2,)), MultiDiscrete([2, 4])]),
    ),
    "stack": Box(0, 255, (2, 5, 5), np.uint8),
    "numbers": Box(-np.inf, np.inf, (3,)),
}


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

    packed = agent.replay.observations(agent.replay.slots(), agent.replay.slots())
    assert agent.replay.dropped
    np.testing.assert_array_equal(packed, expected["observations"])
    np.testing.assert_allclose(agent.packed_values(packed), expected["q"], atol=1e-5)
    np.testing.assert_allclose(agent.packed_values(packed, True), expected["average"], atol=1e-5)
    if "later" in expected:  # five steps of Adam; Bayes-UCBDQN's loss has changed
        for _ in range(5):
            agent.update(agent.replay.slots())
        assert np.abs(expected["later"] - expected["q"]).max() > 0.005
        np.testing.assert_allclose(agent.packed_values(packed), expected["later"], atol=1e-4)
    for _ in range(30):  # past the first fit of the inputs, which must leave them as they are
        x = SPACES[key].sample()
        agent.observe(x, agent.act(x), 50.0, x, False, False)
    assert (agent.return_scale.unit, agent.current_gamma) == (1, 0.99)
    assert not agent.learner.prepare.centre.any()
