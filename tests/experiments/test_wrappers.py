"""Wrappers and environments that keep statistics, repeat actions, record, or reuse an array."""

import copy
import sys
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from commands import snapshot
from gymnasium import spaces
from gymnasium import wrappers as stock
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from toy_envs import Corridor, Placed

import dmfp

RIVER, POLE = "dmfp/RiverSwim-v0", "CartPole-v1"
DQN = "dqn", {"warmup_steps": 10**4, "shared_layers": (4,)}
SCALED = {"wrapper": "NormalizeObservation", "bins": 3, "bounds": (-2, 2)}


def scaled_pole():
    return stock.ClipReward(stock.NormalizeReward(gym.make(POLE)), -0.3, 0.3)


@pytest.mark.parametrize(
    "train",
    [
        lambda: dmfp.train(DQN, scaled_pole, 4),
        lambda: dmfp.train(DQN, scaled_pole, 4, num_envs=2),
        lambda: dmfp.train(DQN, SyncVectorEnv([scaled_pole] * 2), 4),
        lambda: dmfp.train(DQN, stock.vector.NormalizeReward(gym.make_vec(POLE, 2)), 4),
    ],
)
def test_returns_are_the_tasks_scores_while_the_agent_learns_from_scaled_rewards(train):
    run = train()
    assert run.returns.tolist() == run.steps.tolist()
    assert run.agent.replay.columns["reward"][5] != 1
    played = dmfp.evaluate(run.agent, scaled_pole, 2)
    assert played.returns.tolist() == played.steps.tolist()


def test_scores_that_other_processes_hide_are_refused():
    envs = gym.make_vec(POLE, 2, "async", wrappers=[stock.NormalizeReward])
    with pytest.raises(dmfp.InputError, match=r"vector\.NormalizeReward instead"):
        dmfp.train(DQN, envs, 2)
    envs.close()


def statistics(env):
    running = (env.get_wrapper_attr(name) for name in ("obs_rms", "return_rms"))
    return copy.deepcopy([*map(vars, running), env.get_wrapper_attr("update_running_mean")])


def test_an_agent_plays_by_its_own_statistics_and_evaluating_changes_none():
    given = SCALED | {"wrapper": ["NormalizeReward", "NormalizeObservation"]}
    env = dmfp.make_env(POLE, **given)
    agent = dmfp.train("ce", env, 30, out="run").agent
    dmfp.save_agent(agent, "agent.npz")
    learned, fresh = statistics(env), dmfp.make_env(POLE, **given)
    unused = statistics(fresh)
    pairs = (agent, env), (agent, fresh), ("run", None), ("run", fresh)
    assert len({tuple(dmfp.evaluate(*pair, 5, seed=0).returns) for pair in pairs}) == 1
    np.testing.assert_equal([statistics(env), statistics(fresh)], [learned, unused])
    for path in ("run", "agent.npz"):
        dmfp.load_agent(path, fresh := dmfp.make_env(POLE, **given))
        np.testing.assert_equal(statistics(fresh), learned)
    assert dmfp.train(env=env, resume="run", episodes=30).steps.size == 30
    steps = dmfp.train(agent, fresh := dmfp.make_env(POLE, **given), 1).steps.sum()
    assert statistics(fresh)[1]["count"] == pytest.approx(learned[1]["count"] + steps)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"bounds": (-3, 3)}, "its bounds were"),
        ({"bounds": [(-2, 2), (-2, 2), (-8, 8)]}, "its bounds were"),
        ({"bins": 4}, "other spaces|its counts"),
        ({"wrapper": ["NormalizeObservation", "RescaleAction(-1, 1)"]}, "its action bounds"),
        ({"wrapper": []}, "needs that wrapper again"),
    ],
)
def test_other_bins_or_no_normaliser_are_refused(other, message):
    given = SCALED | {"action_bins": 3, "horizon": 5}
    agent = dmfp.train("ce", "Pendulum-v1", 1, out="run", **given).agent
    env = dmfp.make_env("Pendulum-v1", **given | other)
    for call in (dmfp.load_agent, "run"), (dmfp.evaluate, agent), (dmfp.train, agent):
        with pytest.raises(dmfp.InputError, match=message):
            call[0](call[1], env)


@pytest.fixture
def films(monkeypatch):
    """In the place of MoviePy, a video is a file with a number of its own."""
    numbers = iter(range(99))

    def clip(frames, fps):
        return SimpleNamespace(
            write_videofile=lambda x, **_: Path(x).write_text(f"{next(numbers)}")
        )

    for name in ("moviepy", "moviepy.video.io.ImageSequenceClip"):
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(ImageSequenceClip=clip))
    return lambda: stock.RecordVideo(
        gym.make(RIVER, render_mode="rgb_array"), "films", lambda _: True, gc_trigger=None
    )


@pytest.mark.filterwarnings("ignore:.*Overwriting existing videos")
def test_no_video_is_written_over(films):
    run = dmfp.train("ce", films, 2, out="run")
    assert np.isfinite(run.regret).all()
    before = snapshot("films")
    dmfp.train(env=films, resume="run", episodes=3)
    for _ in range(2):
        dmfp.evaluate(run.agent, films, 1)
    dmfp.evaluate("run", films, 1)
    assert snapshot("films").items() > before.items()
    assert (len(before), len(snapshot("films"))) == (2, 6)


class Skip(gym.Wrapper):
    def step(self, action):
        first = self.env.step(action)
        second = first if first[3] else self.env.step(action)
        return second[0], first[1] + second[1], *second[2:]


@pytest.mark.filterwarnings("ignore:no regret")
def test_repeated_actions_change_the_limit_and_the_range():
    task = dmfp.Task.of(stock.RepeatAction(gym.make(RIVER), 3))
    assert (task.time_limit, task.reward_range) == (7, (0, 3))
    run = dmfp.train("dmfp", RIVER, 2, wrapper="RepeatAction(3)")
    assert (run.steps.tolist(), run.agent.horizon) == ([7, 7], 7)
    run = dmfp.train("dmfp", RIVER, 2, wrapper="RepeatAction(3)", horizon=12)
    assert (run.steps.tolist(), run.agent.horizon) == ([12, 12], 12)

    task = dmfp.Task.of(Skip(gym.make(RIVER)))
    assert (task.time_limit, task.reward_range) == (None, None)
    assert dmfp.train("dmfp", RIVER, 1, wrapper=Skip).agent.horizon == 10
    assert dmfp.train("dmfp", RIVER, 5, wrapper=Skip, horizon=12).agent.horizon == 6
    task = dmfp.Task.of(stock.FrameStackObservation(gym.make(RIVER), 2))
    assert (task.time_limit, task.reward_range) == (20, (0, 1))


@pytest.mark.parametrize("mode", AutoresetMode)
def test_reset_options_reach_every_reset_of_a_vector_environment_or_are_refused(mode):
    starts = []

    class Watched(Placed):
        def reset(self, **arguments):
            starts.append((result := super().reset(**arguments))[0])
            return result

    envs = SyncVectorEnv([Watched] * 2, autoreset_mode=mode)
    if mode != AutoresetMode.DISABLED:
        with pytest.raises(dmfp.InputError, match="without `reset_options`"):
            dmfp.train(DQN, envs, 9, reset_options={"cell": 2})
        dmfp.train(DQN, Watched, 9, reset_options={"cell": 2}, num_envs=2)
        dmfp.train("ce", Watched(), 9, reset_options={"cell": 2}, out="run")
    else:
        dmfp.train(DQN, envs, 9, reset_options={"cell": 2})
    assert len(starts) > 9 and set(starts) == {2}


BOX = spaces.Box(0, 3, (1,), np.int64)
SHOWN = {
    "array": (BOX, lambda array: array),
    "view": (BOX, lambda array: array[:]),
    "number": (spaces.Discrete(4), lambda array: array.reshape(())),
    "dictionary": (spaces.Dict(a=BOX, b=spaces.Discrete(2)), lambda array: {"a": array, "b": 1}),
}


def corridor(kind, overwrites):
    (space, form), array = SHOWN[kind], np.zeros(1, np.int64)

    def show(cell):
        array[0] = cell
        return form(array if overwrites else array.copy())

    return Corridor(space, show)


def own_loop(agent, env, choose):
    seen = env.reset()[0]
    for _ in range(40):
        action = choose(seen)
        arrived, reward, terminated, *_ = env.step(action)
        agent.observe(seen, action, reward, arrived, terminated, False)
        seen = env.reset()[0] if terminated else arrived


@pytest.mark.parametrize("kind", SHOWN)
@pytest.mark.parametrize(("name", "options"), [("dmfp", {}), ("q-learning", {}), DQN])
def test_an_overwritten_observation_teaches_what_a_fresh_one_does(kind, name, options):
    states = []
    for env in corridor(kind, True), corridor(kind, False):
        own_loop(agent := dmfp.make_agent(name, env, 0, **options), env, agent.act)
        dmfp.train(agent, env, 2, seed=0)
        states.append(agent.state_dict())
    np.testing.assert_equal(*states)
    with pytest.raises(dmfp.InputError, match="overwrites its observations"):
        own_loop(agent, corridor(kind, True), lambda _: 1)
