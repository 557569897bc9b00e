import json
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import imageio.v3 as iio
import numpy as np
import pytest
from commands import dmfp as command
from commands import episodes, scalars, snapshot, table
from notebook import AGENT, cell
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from toy_envs import Corridor

import dmfp
from dmfp_core.run.history import Episode
from dmfp_core.storage.records import Records, read_episodes

RIVER = "dmfp/RiverSwim-v0"


def test_importing_registers_the_tasks_and_loads_nothing_heavy():
    code = """if True:
        import sys
        from dmfp_scripts.main import main
        main(["--help"])
        assert "numpy" not in sys.modules
        import dmfp, gymnasium
        assert "dmfp/DeepSea-v0" in gymnasium.registry
        assert not {"numba", "pandas", "scipy", "matplotlib", "torch"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
    assert all(callable(getattr(dmfp, name)) for name in dmfp.__all__)


def test_train_takes_a_budget_of_steps(capsys):
    env = gym.make("FrozenLake-v1")
    wanted = dmfp.train(dmfp.make_agent("psrl", env, 1), env, 30, 2)
    assert capsys.readouterr().err == ""
    budget = int(wanted.steps[:9].sum()) + 1
    cut = dmfp.train(dmfp.make_agent("psrl", env, 1), env, steps=budget, seed=2, progress=True)
    np.testing.assert_array_equal(cut.regret, wanted.regret[:10])
    assert "steps" in capsys.readouterr().err
    assert dmfp.train(cut.agent, env, 0).steps.size == 0
    by_name, by_instance = (dmfp.evaluate(cut.agent, x, 5, 0) for x in ("FrozenLake-v1", env))
    assert by_name.steps.tolist() == by_instance.steps.tolist()
    assert not list(Path().iterdir())


def test_an_agent_and_an_environment_from_python_leave_a_run_that_the_commands_open():
    env = dmfp.make_env("MountainCar-v0", bins=4, horizon=20)
    assert (env.observation_space.nvec.tolist(), dmfp.Task.of(env).time_limit) == ([4, 4], 20)
    run = dmfp.train(dmfp.make_agent("ce", env, 0), env, steps=50, out="car")
    assert (run.steps.tolist(), run.figure) == ([20] * 3, Path("car/return.png"))
    assert [path.name for path in Path("car").glob("*.png")] == ["return.png"]
    assert command("train --resume car --episodes 5") == command("evaluate car --episodes 1") == 0
    whole = dmfp.train(dmfp.make_agent("ce", env, 0), env, 5, out="whole")
    assert episodes("car") == episodes("whole")
    loaded = dmfp.load_results("car")
    assert loaded.episodes["return"].tolist() == whole.returns.tolist()
    assert loaded.summary[["agent", "metric", "seeds"]].values.tolist() == [["ce", "return", 1]]


def test_an_instance_is_recorded_by_name_only_if_the_name_gives_it_again(capsys):
    env = gym.make("FrozenLake-v1", is_slippery=False, max_episode_steps=7)
    dmfp.train("ce", env, 3, out="named")
    config = json.loads(Path("named/config.json").read_text())
    assert config["env_kwargs"] == {"is_slippery": False, "max_episode_steps": 7}
    assert dmfp.train(env=env, resume="named", episodes=4).steps.size == 4

    env.unwrapped.P[0][0] = [(1.0, 15, 1.0, True)]
    dmfp.train("ce", env, 3, out="edited")
    assert command("train --resume edited --episodes 5") == 2
    assert "pass that object again" in capsys.readouterr().err
    assert dmfp.train(env=env, resume="edited", episodes=30).returns[-1] == 1
    assert dmfp.evaluate("edited", env, 1).steps.tolist() == [1]
    with pytest.raises(dmfp.InputError, match="environment has changed"):
        dmfp.train(env=env, resume="named", episodes=5)


def test_a_notebooks_class_and_factory_resume():
    own = cell(AGENT)
    agent, given = (own["Counting"], {"scale": 2}), {"task_seed": "seed", "seed": 3}
    whole = dmfp.train(agent, own["bandit"], 20, out="whole", **given)
    dmfp.train(agent, own["bandit"], 8, out="parts", **given)
    own = cell(AGENT)  # as after a restart
    parts = dmfp.train(own["Counting"], own["bandit"], 20, resume="parts")
    np.testing.assert_array_equal(parts.regret, whole.regret)
    assert whole.optimal_value == np.random.default_rng(3).random(3).max()


def test_make_env_takes_what_the_flags_take():
    env = dmfp.make_env("dmfp/DeepSea-v0", size=4, wrapper=gym.wrappers.FlattenObservation)
    assert env.observation_space.shape == (16,)
    env = dmfp.make_env(
        "Pendulum-v1",
        bins=[2, 3, 4],
        bounds=[(-1, 1)] * 3,
        action_bins=5,
        wrapper="ClipReward(-1, 0)",
    )
    env.reset(seed=0)
    assert (env.observation_space.nvec.tolist(), env.action_space.nvec.tolist()) == ([2, 3, 4], [5])
    assert env.step(np.array([0]))[1] >= -1
    assert dmfp.Task.of(dmfp.make_env(Corridor, horizon=9)).time_limit == 9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dmfp.train("ucb-q", "MountainCar-v0", 1), "discretise them with `bins`"),
        (lambda: dmfp.train("dmfp", RIVER, beta=1), "own go in options"),
        (lambda: dmfp.train("dmfp", gym.make(RIVER), 1, bins=3), "not an instance"),
        (lambda: dmfp.train("dmfp", gym.make_vec("FrozenLake-v1", 2), 1), "vector environment"),
        (lambda: dmfp.train(Corridor, RIVER), "subclass of dmfp_core.Agent"),
        (lambda: dmfp.train("dmfp", RIVER, steps=0.5), "steps must be"),
        (lambda: dmfp.train("dmfp"), "needs an agent and an env"),
        (lambda: dmfp.make_env(RIVER, sise=3), "the nearest is 'size'"),
        (lambda: dmfp.compare("dmfp", RIVER, seeds=0), "`seeds` must be"),
        (lambda: dmfp.compare("dmfp", RIVER, env_grid={"size": 4}), "a list of values"),
        (lambda: dmfp.compare("dmfp", RIVER, env_grid={"size": [4, 4]}), "listed twice"),
        (lambda: dmfp.compare(("dmfp", {"beta": []}), RIVER), "has no values"),
        (lambda: dmfp.compare(("dmfp", {"betta": [1]}), RIVER), "the nearest is 'beta'"),
        (lambda: dmfp.compare(("dmfp", {"reward_range": [0, 1]}), RIVER), "reward_range must be"),
        (lambda: dmfp.compare(("dmfp", {"beta": range(10**12)}), RIVER), "the limit is 100,000"),
        (lambda: dmfp.compare("dmfp", RIVER, task_seed="seed"), "unknown argument"),
        (lambda: dmfp.compare("dmfp", RIVER, on_change="re-do"), "the nearest is 'redo'"),
        (lambda: dmfp.load_results("."), "holds no run"),
    ],
)
def test_a_mistake_names_its_argument_and_leaves_nothing(call, message):
    with pytest.raises(dmfp.InputError, match=message) as caught:
        call()
    assert "--" not in str(caught.value)
    assert not list(Path().iterdir())


def test_a_declared_range_is_refused_if_it_is_huge_and_passed_over_if_it_is_endless():
    env = Corridor()
    for bounds in (0, 1e308), (-1e308, 1e308), (np.nan, 1), (0, 10**400), 5:
        env.reward_range = bounds
        with pytest.raises(dmfp.InputError, match="environment's reward_range"):
            dmfp.train("ucb-q", env, 1)
    env.reward_range = -np.inf, np.inf
    assert dmfp.Task.of(env).reward_range is None
    env.reward_range = np.array([-1e100, 1e100])
    assert dmfp.train("dmfp", env, 3, 0).returns.sum() == 3


def test_an_open_tensorboard_follows_a_run_that_is_resumed_or_replaced():
    dmfp.train("ce", RIVER, 5, out="run")
    loader = EventAccumulator("run")
    for arguments in (
        {"resume": "run", "episodes": 5},
        {"resume": "run", "episodes": 9},
        {"agent": "ce", "env": RIVER, "out": "run", "overwrite": True, "episodes": 3},
        {"resume": "run", "episodes": 12},
    ):
        loader.Reload()
        dmfp.train(**arguments)
        shown = [event.step for event in loader.Reload().Tensors("regret/episode")]
        assert shown == list(range(1, arguments["episodes"] + 1))


def test_episodes_written_in_batches_are_all_kept_with_the_times_at_which_they_ended(tmp_path):
    played, records, times = [Episode(n, n / 3, n / 7) for n in range(600)], Records(tmp_path), []
    for episode in played:
        before = time.time()
        records.add(episode, {})
        times.append((before, time.time()))
    records.close()
    assert list(read_episodes(tmp_path)) == played
    loader = EventAccumulator(str(tmp_path), {"tensors": 0})  # 0 keeps all
    events = loader.Reload().Tensors("return/episode")
    assert [event.step for event in events] == list(range(1, 601))
    assert all(a <= event.wall_time <= b for event, (a, b) in zip(events, times, strict=True))
    Records(tmp_path, keep=300).close()
    assert list(read_episodes(tmp_path)) == played[:300]


def test_tags_stay_text_in_the_csv_and_themselves_in_tensorboard():
    tags = ["=1+1", "'=quoted", " @sum", "-x", 'plain,\r"tag']

    class Tagged(dmfp.BonusAgent):
        def bonus(self, model):
            return 0 * model.visits

        def metrics(self):
            return dict.fromkeys(tags, 1.0)

    dmfp.train(Tagged, RIVER, 1, out="run", regret="gaps")
    dmfp.train(Tagged, resume="run", episodes=2)
    written = [row["tag"] for row in table("run/metrics.csv") if "explore" not in row["tag"]]
    assert written == [*(f"'{tag}" for tag in tags[:4]), tags[4]] * 2
    assert all(len(scalars("run")[tag]) == 2 for tag in tags)


@pytest.mark.parametrize("name", ["sea.gif", "films/sea.MP4"])
def test_a_video_shows_the_learned_path(name, capsys):
    dmfp.train("dmfp", "dmfp/DeepSea-v0", 30, env_kwargs={"size": 5}, out="run")
    before = snapshot("run")
    assert command(f"evaluate run --episodes 1 --video {name}") == 0
    frames = iio.imread(name, index=None)[..., :3].astype(int)
    is_diver = np.abs(frames[:, 12::24, 12::24] - (213, 94, 0)).sum(axis=-1) < 40
    assert np.argwhere(is_diver)[:5].tolist() == [[k, k, k] for k in range(5)]
    assert "mean regret   0" in capsys.readouterr().out
    assert snapshot("run") == before


def test_rendering_prints_text_or_opens_the_environments_window(capsys, monkeypatch):
    dmfp.train("ce", "dmfp/GridWorld-v0", 20, env_kwargs={"map": "S.T", "success": 1}, out="run")
    assert command("evaluate run --episodes 1 --render") == 0
    assert capsys.readouterr().out.split()[:3] == ["@.T", "S@T", "S.@"]

    shown, env = [], gym.make("FrozenLake-v1", max_episode_steps=2)
    monkeypatch.setattr(gym.wrappers.HumanRendering, "_render_frame", lambda _: shown.append(1))
    history = dmfp.evaluate(dmfp.make_agent("ce", env, 0), env, seed=0, render=True)
    assert len(shown) == history.steps.sum() + 3
    assert (history.regret_kind is not None, env.render_mode) == (True, None)
    with pytest.raises(dmfp.InputError, match="draws no pictures"):
        dmfp.evaluate(dmfp.make_agent("ce", Corridor(), 0), Corridor(), video="x.gif")
