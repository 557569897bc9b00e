"""A loaded policy plays on the bare task as the agent does through its wrappers."""

import shutil

import gymnasium as gym
import numpy as np
import pytest
from commands import ROOT
from gymnasium import spaces
from gymnasium.wrappers import NormalizeObservation

import dmfp
from dmfp_core.storage.literals import as_literal, from_literal
from dmfp_core.wrapping.taps import tapped


def normalised_pole():
    return NormalizeObservation(gym.make("CartPole-v1"))


@pytest.mark.parametrize(
    ("agent", "env", "arguments"),
    [
        ("dmfp", "FrozenLake-v1", {}),
        ("psrl", "Blackjack-v1", {"wrapper": "FlattenObservation"}),
        ("dmfp", normalised_pole, {}),
        ("dmfp", "Pendulum-v1", {"horizon": 30, "wrapper": "RescaleAction(0, 1)"}),
        ("q-learning", "Pendulum-v1", {"horizon": 30, "bins": 3, "action_bins": 4}),
        ("ce", "CartPole-v1", {"wrapper": "NormalizeObservation", "bins": 3, "bounds": [-2, 2]}),
        ("ce", "Taxi-v4", {"horizon": 30, "action_bins": 3}),
        ("dqn", "CartPole-v1", {"wrapper": ["TimeAwareObservation", "FrameStackObservation(2)"]}),
    ],
)
def test_raw_observations_give_the_raw_actions(agent, env, arguments, monkeypatch):
    run = dmfp.train(agent, env, 6, out="run", **arguments)
    wrapped, steps = dmfp.make_env(env, **arguments), []
    inner, reset = wrapped.unwrapped, wrapped.unwrapped.reset
    inner.reset = lambda **given: steps.append((None, first := reset(**given))) or first
    with tapped(inner, lambda *step: steps.append(step)):
        dmfp.evaluate(run.agent, wrapped, 1, seed=0, regret="gaps")
    monkeypatch.delattr(gym, "make")
    policy = dmfp.load_policy("run")
    played = [policy(result[0], step) for step, (_, result) in enumerate(steps[:-1])]
    np.testing.assert_array_equal(played, [action for action, _ in steps[1:]])
    assert (policy.observation_space, policy.action_space) == (
        inner.observation_space,
        inner.action_space,
    )


class Doubled(gym.ObservationWrapper):
    def observation(self, observation):
        return 2 * observation


def test_what_would_give_a_wrong_action_is_refused():
    run = dmfp.train("dmfp", lambda: Doubled(normalised_pole()), 4, out="own")
    with pytest.raises(dmfp.InputError, match="'Doubled': f"):
        dmfp.load_policy("own")
    with pytest.raises(dmfp.InputError, match="acts on what NormalizeObservation gave"):
        dmfp.load_policy("own", wrappers={"Doubled": None})
    policy = dmfp.load_policy("own", wrappers={"Doubled": Doubled})
    points, (seen,) = np.eye(4, dtype=np.float32) / 9, run.agent.task.view.observed
    shown = np.float32(2 * (points - seen.mean) / np.sqrt(seen.var + 1e-8))
    assert [*map(policy, points.tolist())] == [*map(run.agent.exploit, shown)]
    with pytest.raises(dmfp.InputError, match="is not of Box"):
        policy([0.0])
    dmfp.train("dmfp", "CartPole-v1", 1, out="stack", wrapper="FrameStackObservation(2)")
    with pytest.raises(dmfp.InputError, match="needs the `step`"):
        dmfp.load_policy("stack")(points[0])


def test_a_vector_environments_normaliser_is_applied_and_its_members_are_refused():
    vector = gym.wrappers.vector.NormalizeObservation(gym.make_vec("CartPole-v1", 2, "sync"))
    agent = dmfp.train("dqn", vector, 4, out="outer").agent
    points = np.random.default_rng(0).normal(0, 0.1, (40, 4))
    shown = np.float32((points - vector.obs_rms.mean) / np.sqrt(vector.obs_rms.var + 1e-8))
    assert [*map(dmfp.load_policy("outer"), points)] == [*map(agent.exploit, shown)]
    dmfp.train("dqn", gym.vector.SyncVectorEnv([normalised_pole]), 1, out="inner")
    with pytest.raises(dmfp.InputError, match="a normaliser of its own"):
        dmfp.load_policy("inner")


def test_the_folder_of_an_earlier_release_gives_its_policy():
    home = shutil.copytree(ROOT / "tests/data/format-2-comparison/q-learning/seed-0", "old")
    policy = dmfp.load_policy(home)
    agent = dmfp.load_agent(home, dmfp.make_env("dmfp/RiverSwim-v0"))
    assert [policy(s, 0) for s in range(6)] == [agent.exploit(s, 0) for s in range(6)]


def test_spaces_come_back_from_json():
    box = spaces.Box(np.float32([-np.inf, 0]), 2)
    parts = spaces.MultiDiscrete([2, 3], start=[1, -1]), spaces.MultiBinary([2, 2]), spaces.Text(5)
    space = spaces.Dict(
        [("z", spaces.Tuple((box, spaces.Discrete(3, start=2), *parts))), ("a", box)]
    )
    assert (back := from_literal(as_literal(space))) == space
    assert [*back] == ["z", "a"]
