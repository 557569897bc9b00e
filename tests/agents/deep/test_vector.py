"""Several environments side by side."""

import gymnasium as gym
import numpy as np
import pytest
from commands import dmfp as command
from commands import table
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import dmfp
from dmfp_agents.deep.dqn import Dqn
from dmfp_core.agent import Task
from dmfp_core.errors import InputError

pytestmark = pytest.mark.usefixtures("here")
SMALL = {"batch_size": 8, "warmup_steps": 8, "shared_layers": (8,)}


class Counter(gym.Env):
    """Shows (length, step) and pays the step. Odd lengths terminate and even ones are truncated."""

    observation_space, action_space = Box(-np.inf, np.inf, (2,)), Discrete(3)

    def __init__(self, length=3):
        self.length = length

    def reset(self, *, seed=None, options=None):
        assert seed is None or seed < 2**31
        super().reset(seed=seed)
        self.t = 0
        return self.shown(), self.info()

    def step(self, action):
        self.t += 1
        over, is_odd = self.t == self.length, self.length % 2 == 1
        return self.shown(), self.t, over and is_odd, over and not is_odd, self.info()

    def shown(self):
        return np.float32([self.length, self.t])

    def info(self):
        return {"action_mask": np.int8(np.arange(3) == self.t % 3)}


def assert_only_real_steps(agent):
    replay = agent.replay
    slots = replay.slots()
    before, after = (agent.layout.unpack(x(slots)).numbers for x in (replay.before, replay.after))
    stored = {name: column[slots] for name, column in replay.columns.items()}
    np.testing.assert_array_equal(after - before, [[0, 1]] * len(slots))
    np.testing.assert_array_equal(stored["reward"], after[:, 1])
    ends = (after[:, 0] == after[:, 1]) & (after[:, 0] % 2 == 1)
    np.testing.assert_array_equal(stored["terminated"], ends)
    np.testing.assert_array_equal(stored["action"], before[:, 1] % 3)
    np.testing.assert_array_equal(stored["next_mask"].argmax(1)[~ends], after[~ends, 1] % 3)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_no_reset_is_learned_from(name, mode):
    makers = [lambda n=n: Counter(n) for n in (1, 2, 5, 8)]
    envs = SyncVectorEnv(makers, copy=False, autoreset_mode=mode)
    run = dmfp.train(dmfp.make_agent(name, envs, 0, **SMALL), envs, 40, 1, action_masks=True)
    assert_only_real_steps(run.agent)
    assert set(run.steps) == {1, 2, 5, 8}
    np.testing.assert_array_equal(run.returns, run.steps * (run.steps + 1) / 2)
    assert 0 <= len(run.agent.replay) - run.steps.sum() <= 1 + 2 + 5 + 8


def test_num_envs_makes_copies_that_are_cut_at_the_horizon():
    run = dmfp.train(
        ("dqn", SMALL), Counter, 9, 0, True, num_envs=3, env_kwargs={"length": 99}, horizon=4
    )
    assert_only_real_steps(run.agent)
    assert (run.steps.tolist(), len(run.agent.replay)) == ([4] * 9, 36)


@pytest.mark.parametrize("mode", ["async", "vector_entry_point"])
def test_gymnasiums_other_vector_environments_train_into_a_folder(mode):
    envs = gym.make_vec("CartPole-v1", 2, mode)
    run = dmfp.train(("boot-dqn", SMALL), envs, 6, out="run")
    assert (run.agent.replay.columns["reward"][: len(run.agent.replay)] == 1).all()
    assert dmfp.train(env=envs, episodes=9, resume="run").steps.size == 9
    envs.close()
    assert dmfp.evaluate("run", "CartPole-v1", 2).steps.size == 2


def test_the_flag_trains_resumes_and_repeats_with_its_seed():
    pytest.importorskip("minigrid")
    train = "train --agent bayes-ucbdqn --env minigrid:MiniGrid-Empty-5x5-v0 --num-envs 3"
    for out in "ab":
        assert command(f"{train} --batch-size 8 --episodes 3 --out {out}") == 0
    assert table("a/episodes.csv") == table("b/episodes.csv")
    assert command("train --resume a --episodes 4") == 0
    assert table("a/episodes.csv")[:-1] == table("b/episodes.csv")
    assert command("evaluate a --episodes 1") == 0


def test_streams_in_one_state_try_different_actions():
    agent = dmfp.make_agent("bayes-ucbdqn", Task(Discrete(2), Discrete(4)), 0)
    assert sorted(agent.act_many([1] * 4)) == [0, 1, 2, 3]


def test_each_stream_keeps_its_own_head_for_its_episode():
    agent = dmfp.make_agent("boot-dqn", Task(Discrete(2), Discrete(9)), 0)
    actions = agent.act_many([0] * 12)
    with agent.attending(3):
        agent.observe(0, actions[3], 0.0, 1, True, False)
    again = agent.act_many([0] * 12)
    assert len(set(actions)) > 3
    assert again[:3] + again[4:] == actions[:3] + actions[4:]


def test_a_subclasss_own_act_is_used():
    class Left(Dqn):
        def act(self, observation, action_mask=None):
            return 0

    run = dmfp.train((Left, SMALL), "CartPole-v1", 4, num_envs=2)
    assert not run.agent.replay.columns["action"].any()


def test_copies_share_one_normaliser():
    with dmfp.experiments.runs.new_loop(
        dmfp.experiments.settings.Settings(
            "dqn", "CartPole-v1", wrapper=("NormalizeObservation",), num_envs=3
        )
    ) as loop:
        loop.play(0)
        assert loop.env.obs_rms.count > len(loop.agent.replay)


@pytest.mark.parametrize(
    ("agent", "env", "num_envs", "cause"),
    [
        ("dmfp", "FrozenLake-v1", 2, "only the deep agents"),
        ("dqn", "FrozenLake-v1", 0, "from 1 to 1,024"),
        ("dqn", Counter(), 2, "not an instance"),
        ("dqn", lambda env=Counter(): env, 2, "a new environment"),  # noqa: B008
    ],
)
def test_what_cannot_run_side_by_side_is_refused(agent, env, num_envs, cause):
    with pytest.raises(InputError, match=cause):
        dmfp.train(agent, env, 1, num_envs=num_envs)


@pytest.mark.parametrize("out", [None, "run"])
def test_episodes_that_end_together_are_all_recorded(out):
    run = dmfp.train(("dqn", SMALL), Counter, steps=3, num_envs=4, out=out)
    assert (run.steps.tolist(), len(run.agent.replay)) == ([3] * 4, 12)


class Choosy(Counter):
    def reset(self, *, seed=None, options=None):
        self.length = (options or {"length": 3})["length"]
        return super().reset()


class Misshapen(Choosy):
    def shown(self):
        return np.zeros(2 + self.t, np.float32)


class OldStep(Choosy):
    def step(self, action):
        return super().step(action)[:4]


@pytest.mark.parametrize("num_envs", [1, 2])
@pytest.mark.parametrize(
    ("env", "cause"),
    [(Misshapen, "does not fit its space"), (OldStep, "four values"), (Choosy, "reset failed")],
)
def test_an_environments_mistakes_are_named_as_for_a_single_one(env, cause, num_envs):
    options = {"size": 3} if env is Choosy else None
    with pytest.raises(InputError, match=cause):
        dmfp.train("dqn", env, 1, num_envs=num_envs, reset_options=options)


class Chatty(Counter):
    """Gymnasium could stack neither its info nor its observations, which come in one list."""

    def reset(self, *, seed=None, options=None):
        self.length, self.list = 2 + seed % 4, []
        return super().reset()

    def shown(self):
        self.list[:] = self.length, self.t
        return self.list

    def info(self):
        mixed = [1, "text", None, {"a": 1}][(self.length + self.t) % 4]
        return {"path": np.arange(self.length), "mixed": mixed, "legal_actions": [self.t % 3]}


def test_copies_may_give_any_info():
    run = dmfp.train(("dqn", SMALL), Chatty, 12, 0, True, num_envs=3)
    assert_only_real_steps(run.agent)
    assert set(run.steps) == {2, 3, 4, 5}


class TwoHanded(Counter):
    """Allows one action, which its state decides, and pays only for that."""

    action_space = Dict(left=Discrete(3), right=Dict(up=Discrete(2)))

    def reset(self, *, seed=None, options=None):
        return super().reset()

    def allowed(self):
        return {"left": (self.length + self.t) % 3, "right": {"up": self.t % 2}}

    def step(self, action):
        is_allowed = action == self.allowed()
        shown, _, *rest = super().step(action)
        return shown, float(is_allowed), *rest

    def info(self):
        left, right = self.allowed().values()
        right = {"up": np.eye(2, dtype=np.int8)[right["up"]]}
        return {"action_mask": {"right": right, "left": np.eye(3, dtype=np.int8)[left]}}


@pytest.mark.parametrize("mode", ["alone", "copies", *AutoresetMode])
def test_masks_in_dictionaries_are_obeyed(mode):
    env = TwoHanded
    if isinstance(mode, AutoresetMode):
        env = SyncVectorEnv([lambda n=n: TwoHanded(n) for n in (2, 3, 4)], autoreset_mode=mode)
    run = dmfp.train(("dqn", SMALL), env, 8, 0, True, num_envs=3 if mode == "copies" else 1)
    np.testing.assert_array_equal(run.returns, run.steps)


def test_masks_that_are_out_of_reach_are_refused_with_the_reason():
    envs = gym.wrappers.vector.DictInfoToList(SyncVectorEnv([Counter] * 2))
    with pytest.raises(InputError, match="DictInfoToList"):
        dmfp.train("dqn", envs, 1, action_masks=True)
    with pytest.raises(InputError, match="within reach of `num_envs`"):
        dmfp.train("dqn", gym.make_vec("CartPole-v1", 2), 1, action_masks=True)
