"""Old work goes only once new work has succeeded, and others' files never do."""

import json
import math
import os
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import gymnasium as gym
import pandas as pd
import pytest
from commands import dmfp as command
from commands import episodes, scalars, snapshot, table
from tensorboard.summary import Writer
from toy_envs import SelfTruncating

import dmfp
from dmfp_core.errors import RunError

RIVER = "dmfp/RiverSwim-v0"


class Remote(SelfTruncating):
    """Fails in the middle of the episode that DOWN names, for the seeds that it names."""

    def __init__(self, seed=0):
        super().__init__(limit=5, table=True, slip=0.5)
        self.seed, self.episodes = seed, 0

    def reset(self, **arguments):
        self.episodes += 1
        return super().reset(**arguments)

    def step(self, action):
        episode, *seeds = map(int, os.environ.get("DOWN", "0").split())
        if (self.episodes, self.clock) == (episode, 1) and self.seed in seeds:
            if os.environ.get("BY") != "signal":
                raise ConnectionError("the simulator is down")
            signal.raise_signal(signal.SIGINT)
        return super().step(action)


def compare(**given):
    usual = {"seeds": 2, "episodes": 6, "workers": 1, "task_seed": "seed", "out": "out"}
    return dmfp.compare("psrl", Remote, **usual | given)


@pytest.mark.filterwarnings("ignore:.* failed", "ignore:out keeps")
@pytest.mark.parametrize("failing", ["0 1", "1"])
@pytest.mark.parametrize("again", [{"episodes": 16}, {"episodes": 16, "horizon": 4, "seeds": 3}])
def test_a_longer_or_redone_comparison_that_fails_leaves_the_last(
    again, failing, monkeypatch, caplog
):
    first, summary = compare(), Path("out/summary.csv").read_bytes()
    again = again | {"on_change": "redo"}
    monkeypatch.setenv("DOWN", f"9 {failing} 2")
    if failing == "1":
        result = compare(**again)
        assert (result.runs.seed.tolist(), result.folder) == ([0], None)
    else:
        with pytest.raises(RunError):
            compare(**again)
    assert Path("out/summary.csv").read_bytes() == summary
    pd.testing.assert_frame_equal(dmfp.load_results("out").episodes, first.episodes)

    monkeypatch.delenv("DOWN")
    caplog.set_level("INFO", "dmfp")
    compare(**again)
    assert f"{int(failing == '1')} of {again.get('seeds', 2)} runs are already done" in caplog.text
    wanted = compare(**again, out=None).episodes
    pd.testing.assert_frame_equal(dmfp.load_results("out").episodes, wanted)
    assert not list(Path("out").rglob(".replacement"))
    assert len(scalars("out/psrl/seed-1")["return/episode"]) == 16


def test_a_replay_that_fails_changes_nothing(monkeypatch):
    compare()
    before = snapshot("out")
    monkeypatch.setenv("DOWN", "1 0 1")
    with pytest.raises(RunError, match=r"nothing was changed: ConnectionError"):
        compare(episodes=9)
    assert snapshot("out") == before


def test_a_summary_outlives_a_figure_that_cannot_be_drawn(monkeypatch):
    compare()
    before = {path: path.read_bytes() for path in Path("out").glob("*.*")}
    monkeypatch.setattr("dmfp.report.chart.Chart.save", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        compare(seeds=3, episodes=7)
    assert {path: path.read_bytes() for path in Path("out").glob("*.*")} == before


@pytest.mark.parametrize("by", ["error", "signal"])
def test_a_run_is_overwritten_only_by_a_whole_one(by, monkeypatch):
    dmfp.train("ce", RIVER, 5, out="run")
    before = snapshot("run")
    monkeypatch.setenv("BY", by)
    monkeypatch.setenv("DOWN", "4 0")
    with pytest.raises((ConnectionError, KeyboardInterrupt)):
        dmfp.train("ce", Remote, 9, out="run", overwrite=True)
    assert snapshot("run").items() >= before.items()
    monkeypatch.delenv("DOWN")
    assert dmfp.train(resume="run", episodes=6).steps.tolist() == [20] * 6
    run = dmfp.train(env=Remote, resume="run/.replacement")
    assert (run.folder, len(table("run/episodes.csv"))) == (Path("run"), 9)
    assert not Path("run/.replacement").exists()


def test_overwriting_that_fails_at_once_leaves_no_trace(monkeypatch):
    dmfp.train("ce", RIVER, 5, out="run")
    before = snapshot("run")
    monkeypatch.setenv("DOWN", "1 0")
    with pytest.raises(ConnectionError):
        dmfp.train("ce", Remote, 9, out="run", overwrite=True)
    assert snapshot("run") == before


@pytest.mark.parametrize("config", [None, '{"mine": 1}', '{"format": 1}', "[1]"])
def test_a_folder_that_is_no_run_is_not_overwritten(config, capsys):
    Path("project").mkdir()
    Path("project/episodes.csv").write_text("mine")
    if config:
        Path("project/config.json").write_text(config)
    before = sorted(Path("project").iterdir()), snapshot("project")
    assert command("train --episodes 2 --out project --overwrite") == 2
    assert "holds no run" in capsys.readouterr().err
    assert (sorted(Path("project").iterdir()), snapshot("project")) == before


@pytest.mark.filterwarnings("ignore:.* is not as dmfp wrote it")
def test_files_of_the_users_in_a_run_stay_whatever_their_names():
    dmfp.train("ce", RIVER, 3, out="run")
    ours, writer = snapshot("run"), Writer("run")
    writer.add_scalar("mine", 1.0, step=0)
    writer.close()
    Path("run/inspect").mkdir()
    for name in ("metrics.csv", "return.png", "inspect/q.csv"):
        Path("run", name).write_text("my,own\n")
    mine = snapshot("run").items() - ours.items()
    dmfp.train(resume="run", episodes=4)
    assert dmfp.inspect("run", method="mean-field").files[0].name == "q.dmfp-newer.csv"
    run = dmfp.train("ce", "Blackjack-v1", 2, out="run", overwrite=True)
    assert run.figure.name == "return.dmfp-newer.png" and not Path("run/regret.png").exists()
    with pytest.raises(dmfp.InputError, match=r"metrics\.csv was not written by dmfp"):
        dmfp.train("psrl", RIVER, 2, out="run", overwrite=True)
    assert len(mine) == 4 and mine <= snapshot("run").items()
    assert len(table("run/episodes.csv")) == 2


def test_files_of_the_users_in_a_comparison_stay():
    given = {"episodes": 2, "workers": 1, "out": "out"}
    dmfp.compare("ce", RIVER, seeds=1, **given)
    for name in ("return.png", "scores.csv", "summary.csv"):
        Path("out", name).write_text("mine")
    with pytest.warns(UserWarning, match="summary.csv is not as dmfp wrote it"):
        dmfp.compare("ce", RIVER, seeds=2, **given)
    assert {Path("out", x).read_text() for x in ("return.png", "scores.csv", "summary.csv")} == {
        "mine"
    }
    assert table("out/summary.dmfp-newer.csv")[0]["seeds"] == "2"


class Drifting(gym.Env):
    """Leaves its table in the fifth episode of a process."""

    observation_space = action_space = gym.spaces.Discrete(1)
    P, episodes = (([(1, 0, 0, True)],),), 0

    def reset(self, *, seed=None, options=None):
        self.episodes += 1
        return 0, {}

    def step(self, action):
        return 0, float(self.episodes >= 5), True, False, {}


@pytest.mark.filterwarnings("ignore:no regret")
def test_withdrawn_regret_leaves_a_tensorboard_that_is_open():
    given = {"seeds": 2, "workers": 1, "out": "logs/all"}
    dmfp.compare("ce", Drifting, episodes=3, **given)
    dmfp.train("ce", Drifting, 3, out="logs/one")
    line = "--logdir logs --host 127.0.0.1 --port 0 --reload_interval 1"
    board = subprocess.Popen(
        [sys.executable, "-m", "tensorboard.main", *line.split()], stderr=subprocess.PIPE, text=True
    )
    tags = {"one": "regret/cumulative", "all/ce/seed-1": "regret/episode"}
    tags["all/ce/mean"] = "over_seeds/cumulative_regret_mean"

    def shown(run):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"{url}data/plugin/scalars/scalars?run={run}&tag={tags[run]}") as page:
                return sum(math.isfinite(float(point[2])) for point in json.load(page))
        except urllib.error.HTTPError:
            return 0

    def comes_to_show(count):
        for _ in range(300):
            if {shown(run) for run in tags} == {count}:
                return True
            time.sleep(0.1)
        return False

    try:
        url = next(x for text in board.stderr for x in text.split() if x.startswith("http://127"))
        assert comes_to_show(3)
        dmfp.compare("ce", Drifting, episodes=20, **given)
        dmfp.train("ce", "Blackjack-v1", 3, out="logs/one", overwrite=True)
        assert comes_to_show(0)
    finally:
        board.terminate()
        board.communicate()
    assert episodes("logs/all/ce/seed-1").splitlines()[1].endswith(",,")
