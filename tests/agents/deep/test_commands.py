"""The deep agents through the `dmfp` command."""

import gymnasium as gym
import imageio.v3 as iio
import numpy as np
import pytest
from commands import dmfp, scalars, table

from dmfp import load_policy
from dmfp_core.storage.checkpoints import read_checkpoint

SMALL = "--batch-size 8 --warmup-steps 8 --shared-layers 16 --replay-size 100"


def state(folder):
    return read_checkpoint(folder / "checkpoint.npz")["state"]


def assert_resuming_equals_not_stopping(train, steps, whole, broken):
    assert dmfp(f"{train} --steps {steps} --out {whole}") == 0
    assert dmfp(f"{train} --steps {steps // 2} --out {broken}") == 0
    assert dmfp(f"train --steps {steps} --resume {broken}") == 0
    assert table(broken / "episodes.csv") == table(whole / "episodes.csv")
    assert state(whole)["network.updates"] > 0
    np.testing.assert_equal(state(broken), state(whole))


def test_a_tabular_run_resumes_and_records_regret_and_metrics(tmp_path, capsys):
    train = f"train --agent bayes-ucbdqn --env dmfp/DeepSea-v0 --regret-every 2 {SMALL}"
    assert_resuming_equals_not_stopping(train, 200, tmp_path / "whole", tmp_path / "broken")

    episodes = table(tmp_path / "whole" / "episodes.csv")
    assert [bool(row["regret"]) for row in episodes] == [True, False] * 10
    totals = [float(row["regret"]) + float(row["return"]) for row in episodes[::2]]
    assert totals == pytest.approx([0.99] * 10)  # V*, since the sea is deterministic
    assert {"train/loss", "train/mean_q", "train/head_spread"} <= set(scalars(tmp_path / "whole"))
    assert dmfp(f"evaluate --episodes 2 {tmp_path / 'whole'}") == 0
    assert "mean steps    10" in capsys.readouterr().out


def test_pong_resumes(tmp_path):
    pytest.importorskip("ale_py")
    train = "train --agent bayes-ucbdqn --preset atari --env ALE/Pong-v5"
    train += f" --env-kwargs '{{\"max_episode_steps\":20}}' {SMALL}"
    assert_resuming_equals_not_stopping(train, 40, tmp_path / "whole", tmp_path / "broken")


def test_pong_in_ales_vector_environment_resumes_evaluates_and_is_filmed(tmp_path):
    pytest.importorskip("ale_py")
    train = f"train --agent dqn --preset atari --env ALE/Pong-v5 --num-envs 2 {SMALL}"
    train += " --env-kwargs '{\"max_episode_steps\":5}'"
    assert dmfp(f"{train} --episodes 2 --out {tmp_path / 'run'}") == 0
    assert dmfp(f"train --episodes 4 --resume {tmp_path / 'run'}") == 0
    assert [row["steps"] for row in table(tmp_path / "run" / "episodes.csv")] == ["5"] * 4
    assert dmfp(f"evaluate {tmp_path / 'run'} --episodes 1 --video {tmp_path / 'pong.gif'}") == 0
    assert iio.imread(tmp_path / "pong.gif").shape[1:] == (210, 160, 3)


class Explodes(gym.Env):
    """Episodes of one step. The 21st pays so much that its squared error overflows."""

    observation_space = action_space = gym.spaces.Discrete(2)
    steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        self.steps += 1
        return 1, 1e29 if self.steps == 21 else 0.0, True, False, {}


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_checkpoint(tmp_path, capsys):
    gym.register("Explodes-v0", Explodes, max_episode_steps=1)
    train = (
        f"train --agent bayes-ucbdqn --env Explodes-v0 --checkpoint-seconds 0 --no-rescale {SMALL}"
    )
    try:
        assert dmfp(f"{train} --steps 100 --out {tmp_path}") == 1
        assert "the loss is" in capsys.readouterr().err
        saved = state(tmp_path)
        assert 0 < saved["replay.counters"][1] <= 21
        assert np.isfinite(saved["network.online.split.weight"]).all()
        assert dmfp(f"evaluate --episodes 1 {tmp_path}") == 0
    finally:
        del gym.registry["Explodes-v0"]


def test_compare_normalises_scores_over_minatar_games(tmp_path):
    references, out = tmp_path / "references.csv", tmp_path / "out"
    references.write_text("game,random,reference\nbreakout,-1,1\nspace_invaders,-2,2\n")
    games = "MinAtar/Breakout-v1 MinAtar/SpaceInvaders-v1"
    compare = f"compare --agents dqn --preset minatar --env {games} --episodes 1 --seeds 1 {SMALL}"
    assert dmfp(f"{compare} --workers 1 --reference-scores {references} --out {out}") == 0
    breakout, invaders = (
        float(table(path)[0]["return"]) for path in sorted(out.rglob("episodes.csv"))
    )
    (scores,) = table(out / "scores.csv")
    assert float(scores["median"]) == pytest.approx(((breakout + 1) / 2 + (invaders + 2) / 4) / 2)
    policy = load_policy(sorted(out.rglob("episodes.csv"))[0].parent)
    assert policy(np.zeros((10, 10, 4), bool)) in range(3)


def test_the_benchmark_reports_the_returns_of_its_runs(tmp_path, capsys):
    benchmark = "benchmark deep --agents dqn --seeds 3 --steps 150 --workers 1 --tasks"
    assert dmfp(f"{benchmark} CartPole-v1 --out {tmp_path}") == 0
    (row,) = (line for line in capsys.readouterr().out.splitlines() if "| dqn" in line)
    evaluation, training = (float(cell.split()[0]) for cell in row.split("|")[2:4])
    (run,) = tmp_path.rglob("seed-3")
    last = table(run / "episodes.csv")[-1]
    assert training == float(last["return"]) == int(last["steps"]) and 8 <= evaluation <= 500
    assert (tmp_path / "curves.png").is_file()
    assert dmfp(f"{benchmark} Pong --out {tmp_path}") == 2


def test_the_benchmark_marks_runs_that_are_cut_and_counts_steps_a_second(tmp_path, capsys):
    tasks = "--tasks stochastic-deep-sea-10 speed-CartPole --episodes 3 --steps 10"
    assert dmfp(f"benchmark deep {tasks} --agents dqn --seeds 0 --workers 1 --out {tmp_path}") == 0
    lines = capsys.readouterr().out.splitlines()
    sea, pace = (line.replace("|", " ").split()[1:] for line in lines if "| dqn" in line)
    assert sea == [">3", ">3", "0"] and float(pace[0]) > 1
