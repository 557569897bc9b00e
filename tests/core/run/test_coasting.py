"""Compiled steps give the run that stepping gives."""

import gymnasium as gym
import numpy as np
import pytest
from commands import episodes

import dmfp
from dmfp_core.run import coasting
from dmfp_core.storage.checkpoints import read_checkpoint

pytestmark = pytest.mark.usefixtures("here")
MAZE = "dmfp/FiveRooms-v0"


class Stepped(gym.Wrapper):
    """It changes nothing, but only Python can take its steps."""

    def step(self, action):
        return self.env.step(action)


@pytest.fixture
def stretches(monkeypatch):
    lengths, observe = [], coasting.observe_stretch

    def counting(self, evidence, *rest):
        lengths.append(len(evidence) // 3)
        observe(self, evidence, *rest)

    monkeypatch.setattr(coasting, "observe_stretch", counting)
    return lengths


@pytest.mark.parametrize(
    ("agent", "options", "env", "arguments"),
    [
        ("dmfp", {}, MAZE, {}),
        ("psrl", {}, MAZE, {}),
        ("dmfp", {}, MAZE, {"horizon": 400, "episodes": 12}),  # patches, and new random numbers
        ("dmfp", {"gamma": 0.9, "replan_every": 7}, "dmfp/RiverSwim-v0", {}),
        ("beb", {"stage_dependent": True}, "dmfp/RiverSwim-v0", {}),
        ("ce", {"fixed_policy": True}, "dmfp/DeepSea-v0", {}),  # it ends, and has noise
        ("psrl", {}, "dmfp/DirichletMDP-v0", {"env_kwargs": {"noise": 0}}),
    ],
)
def test_the_rows_and_the_agent_are_those_of_stepping(agent, options, env, arguments, stretches):
    given = {"episodes": 90, "options": options, "seed": 3} | arguments
    slow = dmfp.train(agent, env, out="slow", wrapper=Stepped, trust_wrappers="Stepped", **given)
    assert not stretches
    dmfp.train(agent, env, out="fast", **given | {"episodes": 5})
    fast = dmfp.train(resume="fast", episodes=given["episodes"])
    assert sum(stretches) > fast.steps.sum() / 10
    assert episodes("fast") == episodes("slow")
    states = (read_checkpoint(run.folder / "checkpoint.npz")["state"] for run in (fast, slow))
    np.testing.assert_equal(*states)


def test_a_subclass_with_steps_of_its_own_gets_every_step(stretches):
    class Counting(dmfp.BonusAgent):
        seen = 0

        def bonus(self, model):
            return 0.0

        def observe(self, *transition):
            self.seen += 1
            super().observe(*transition)

    run = dmfp.train(Counting, "dmfp/RiverSwim-v0", 20, 0)
    assert run.agent.seen == run.steps.sum()
    assert not stretches
