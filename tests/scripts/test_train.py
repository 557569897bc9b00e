import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from commands import ROOT, dmfp, episodes, scalars, snapshot, table

from dmfp_core import TabularAgent

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.figures
def test_the_main_job_fills_its_folder_and_repeats_in_a_fresh_process_without_torch(capsys):
    assert dmfp("train --agent dmfp --episodes 60") == 0
    folder = Path("runs/FiveRooms-v0/dmfp-seed-0")
    assert f"tensorboard --logdir {folder}" in capsys.readouterr().out
    rows, events = table(folder / "episodes.csv"), scalars(folder)
    assert list(rows[0]) == ["episode", "steps", "return", "regret", "cumulative_regret"]
    assert float(rows[-1]["cumulative_regret"]) == pytest.approx(
        sum(float(r["regret"]) for r in rows)
    )
    tags = {
        "length/episode": "steps",
        "return/episode": "return",
        "regret/episode": "regret",
        "regret/cumulative": "cumulative_regret",
    }
    for tag, column in tags.items():
        np.testing.assert_allclose(
            events[tag], [(int(r["episode"]), float(r[column])) for r in rows], 1e-6
        )
    config = json.loads((folder / "config.json").read_text())
    assert (config["format"], config["options"]["variance"]) == (3, "propagated")
    assert config["regret"] == "gaps"
    assert config["versions"]["numpy"] == np.__version__
    assert (folder / "regret.png").read_bytes().startswith(b"\x89PNG")

    Path("torch.py").write_text("raise SystemExit('torch was imported')")
    script = [sys.executable, ROOT / "scripts/train.py", "--agent", "dmfp", "--episodes", "60"]
    subprocess.run(script, check=True, env={"PYTHONPATH": ".", "HOME": str(Path.home())})
    assert episodes(f"{folder}-2") == episodes(folder)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trian", "'trian'; the nearest is 'train'"),
        ("train --agent pslr", "'pslr'; the nearest is 'psrl'"),
        ("train --env FrozenLak-v1", "'FrozenLak-v1'; the nearest is 'FrozenLake-v1'"),
        ("train --env Taxi-v3", "the nearest is 'Taxi-v4'"),
        ("train --episods 5", "'--episods'; the nearest is '--episodes'"),
        ("train --betta=1", "'--betta'; the nearest is '--beta'"),
        ("train --variance papr", "'papr'; the nearest is 'paper'"),
        ("train --reward-range 0 1e308", "--reward-range must be finite and at most 1e+100"),
        ("train --agent ucb-q --reward-range 0 1e308", "--reward-range must be finite"),
        ("train --reward-range nan 1", "--reward-range must be finite"),
        ("train --reward-range 0 1e-200", "--reward-range must be at least 1e-100 wide"),
        ("train --reward-prior 1e308 1", "the mean in --reward-prior must be"),
        ("train --reward-prior 0 1e-200", "the deviation in --reward-prior must be"),
        ("train --reward-noise inf", "--reward-noise must be"),
        ("train --env toy_envs:Faulty", "missing a required argument: 'fault'"),
        ("compare --agents dmfp 'ce --horizon 2'", "different horizons"),
        ("train --episodes 0", "--episodes must be"),
        ("train --env-kwargs '{size'", "JSON object"),
        ("""train --env dmfp/DeepSea-v0 --env-kwargs '{"sise": 3}'""", "the nearest is 'size'"),
        ("train --env absent:Thing", "cannot import 'absent'"),
        ("train --env MountainCar-v0 --agent ucb-q", "--bins, or use a model-based agent"),
        (
            "train --env CartPole-v1 --bins 5",
            "dimensions [1, 3] of the observations have no bounds",
        ),
        ("train --env toy_envs:continuous_actions", "choose some with --action-bins"),
        ("train --wrapper ClipRewrd", "the nearest is 'ClipReward'"),
        ("train --wrapper 'ClipReward(least=0)'", "unexpected keyword argument 'least'"),
        ("train --wrapper 'ClipReward(print(1))'", "cannot read the wrapper"),
        ("train --wrapper 'TransformReward(2)'", "its argument func must be a function"),
        ("train --wrapper 'TransformAction(1, null)'", "its argument func must be a function"),
        ("train --reset-options 3", "--reset-options must be a JSON object"),
        ("train --action-masks --wrapper 'TimeLimit(0)'", "cannot apply the wrapper TimeLimit"),
        ("train --env toy_envs:vector", "vector environment"),
        ("train --agent toy_envs:Corridor", "subclass of dmfp_core.Agent"),
        ("train --env Blackjack-v1 --known-rewards", "offers its table"),
        ("train --resume nowhere", "not a run folder"),
        ("compare --agents dmfp psrl --beta 1", "unknown option of psrl '--beta'"),
        ("compare --agents dmfp dmfp", "listed twice"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(line, message, capsys, here):
    assert dmfp(line) == 2
    error = capsys.readouterr().err
    assert message in error
    assert error.count("\n") == 1
    assert not list(here.iterdir())


def test_a_deep_agent_without_torch_gives_the_install_command(monkeypatch, capsys):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert dmfp("train --agent bayes-ucbdqn") == 2
    assert 'pip install "dmfp[deep]"' in capsys.readouterr().err


def test_a_used_folder_is_replaced_only_when_asked_and_other_files_stay(capsys):
    assert dmfp("train --episodes 5 --out run") == 0
    Path("run/notes.txt").write_text("mine")
    before = snapshot("run")
    assert dmfp("train --episodes 3 --out run") == 2
    assert "--overwrite" in capsys.readouterr().err
    assert dmfp("train --agent nobody --out run --overwrite") == 2
    assert snapshot("run") == before
    assert dmfp("train --episodes 3 --out run --overwrite") == 0
    assert len(table("run/episodes.csv")) == 3
    assert Path("run/notes.txt").exists()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("nan", "reward is nan"),
        ("inf", "reward is inf"),
        ("outside", "observation 4 is outside"),
        ("old", "four values"),
    ],
)
def test_a_faulty_environment_is_named_and_the_episodes_so_far_are_saved(fault, message, capsys):
    assert (
        dmfp(f"""train --env toy_envs:Faulty --env-kwargs '{{"fault": "{fault}"}}' --out run""")
        == 2
    )
    error = capsys.readouterr().err
    assert message in error and "--resume" not in error
    assert len(table("run/episodes.csv")) == 3
    assert dmfp("train --resume run --episodes 5") == 0
    assert len(table("run/episodes.csv")) == 5


@pytest.mark.figures
def test_a_contradicted_table_leaves_no_regret_at_all(capsys):
    assert dmfp("train --env toy_envs:doubled_rewards --episodes 80 --out run") == 0
    assert dmfp("train --resume run --episodes 90") == 0
    assert capsys.readouterr().err.count("no regret is recorded") == 1
    rows = table("run/episodes.csv")
    assert (len(rows), rows[0]["return"]) == (90, "0.0")
    assert {row["regret"] + row["cumulative_regret"] for row in rows} == {""}
    assert not [tag for tag in scalars("run") if "regret" in tag or "optimal" in tag]


def test_a_task_without_a_limit_prints_its_bound_and_ends(capsys):
    assert (
        dmfp("train --env toy_envs:endless --gamma 0.9 --replan-every 20 --episodes 2 --out run")
        == 0
    )
    assert "cut at 10,000 steps" in capsys.readouterr().out
    last = table("run/episodes.csv")[-1]
    assert last["steps"] == "10000"
    assert float(last["return"]) > 9900


def test_horizon_can_lengthen_a_limit_and_steps_can_be_the_budget():
    assert dmfp("train --env MountainCar-v0 --bins 4 6 --horizon 210 --steps 400 --out run") == 0
    assert [row["steps"] for row in table("run/episodes.csv")] == ["210", "210"]
    assert dmfp("train --env MountainCar-v0 --bins 4 --episodes 1 --out next") == 0
    assert table("next/episodes.csv")[0]["steps"] == "200"


def test_flags_as_people_type_them_give_the_same_run():
    clean = """--env FrozenLake-v1 --env-kwargs '{"is_slippery": false}' --reward-range -1 1"""
    typed = """--env=FrozenLake --env_kwargs "{'is_slippery': False}" --reward_range -1.0 1"""
    for name, flags in ("clean", clean), ("typed", typed):
        assert dmfp(f"train {flags} --episodes 20 --out {name}") == 0
    assert episodes("clean") == episodes("typed")


@pytest.mark.parametrize(
    "flags",
    [
        "--env CartPole-v1 --bins 3 --bounds -2 2",
        "--env Taxi-v4 --action-masks --horizon 20",
        "--env Taxi-v4 --action-masks --horizon 20 --agent q-learning",
        "--env Taxi-v4 --horizon 80",
        "--env dmfp/Chain-v0 --wrapper NormalizeReward",
        "--env CartPole-v1 --wrapper NormalizeObservation --bins 3 --bounds -2 2",
        "--env toy_envs:Corridor --horizon 9 --wrapper 'TimeAwareObservation(flatten=False)'",
        "--env CliffWalking-v1 --agent psrl",
        "--env Pendulum-v1 --bins 4 --action-bins 3 --wrapper 'TimeLimit(20)'",
        """--env toy_envs:SelfTruncating --env-kwargs '{"table":true, "slip":0.8, "limit":25}'""",
        "--env toy_envs:Corridor-v0 --regret-every 2",
        """--env dmfp/DirichletMDP-v0 --env-kwargs '{"stage_dependent": true}' """
        "--stage-dependent --known-rewards",
    ],
)
def test_settings_survive_a_resume(flags):
    assert dmfp(f"train {flags} --episodes 12 --out whole") == 0
    assert dmfp(f"train {flags} --episodes 5 --out parts") == 0
    assert dmfp("train --resume parts --episodes 12") == 0
    assert episodes("parts") == episodes("whole")


def test_evaluate_plays_the_learned_policy_and_changes_nothing(capsys):
    assert dmfp("train --env CliffWalking-v1 --horizon 30 --episodes 300 --out run") == 0
    before = snapshot("run")
    assert dmfp("evaluate run --episodes 3") == 0
    assert "mean return   -13 " in capsys.readouterr().out
    assert snapshot("run") == before


def test_equal_returns_have_no_standard_error(capsys):
    flags = "--env CliffWalking-v1 --wrapper 'ClipReward(-0.1, 0)' --horizon 1"
    assert dmfp(f"train {flags} --episodes 1 --out run") == 0
    assert dmfp("evaluate run --episodes 3") == 0
    assert "-0.1 (standard error 0)" in capsys.readouterr().out


def test_wrappers_as_people_type_them_apply_in_order():
    cliff = "train --env CliffWalking-v1 --episodes 3"
    spellings = [
        "--wrapper 'ClipReward(-2, 0)' 'TimeLimit(max_episode_steps=7)'",
        "--wrapper='gymnasium.wrappers.ClipReward( min_reward = -2, max_reward=null )' "
        """--seed 0 --wrapper 'gymnasium.wrappers:TimeLimit {"max_episode_steps": 7}'""",
    ]
    for i, flags in enumerate(spellings):
        assert dmfp(f"{cliff} {flags} --out run-{i}") == 0
    assert episodes("run-0") == episodes("run-1")
    assert all(r["steps"] == "7" and float(r["return"]) >= -14 for r in table("run-0/episodes.csv"))
    again = "--wrapper 'ClipReward(-2,0)' --wrapper 'TimeLimit(max_episode_steps = 7)'"
    assert dmfp(f"train --resume run-0 --episodes 4 {again}") == 0


def test_reset_options_apply_in_training_and_in_evaluation(capsys):
    flags = """--env toy_envs:Placed --reset-options '{"cell": 2}'"""
    assert dmfp(f"train {flags} --episodes 40 --out run") == 0
    assert table("run/episodes.csv")[-1]["steps"] == "1"
    assert dmfp("evaluate run --episodes 2") == 0
    assert "mean steps    1\n" in capsys.readouterr().out


def test_minigrid_needs_no_flag(capsys):
    assert dmfp("train --env minigrid:MiniGrid-Empty-5x5-v0 --steps 1500 --out run") == 0
    assert max(int(row["steps"]) for row in table("run/episodes.csv")) == 100
    capsys.readouterr()
    assert dmfp("evaluate run --episodes 1") == 0
    assert float(capsys.readouterr().out.split("mean return")[1].split()[0]) > 0.9


def test_evaluate_gives_no_regret_where_training_contradicted_the_table(capsys, monkeypatch):
    flags = "--env dmfp/RiverSwim-v0 --wrapper toy_envs:Doubled"
    assert dmfp(f"train {flags} --episodes 1 --known-rewards --out refused") == 2
    assert "add --trust-wrappers Doubled" in capsys.readouterr().err
    trusted = " --trust-wrappers Doubled"
    assert (
        dmfp(
            "train --env FrozenLake-v1 --wrapper toy_envs:Doubled --episodes 99 --out run" + trusted
        )
        == 0
    )
    monkeypatch.setattr(TabularAgent, "exploit", lambda *_: 0)  # never paid, so never found out
    assert dmfp("evaluate run --episodes 1") == 0
    assert "mean regret" not in capsys.readouterr().out


def test_reset_options_that_the_environment_refuses_are_bad_input(capsys):
    flags = """--env CartPole-v1 --bins 2 --bounds -1 1 --reset-options '{"low": "a"}'"""
    assert dmfp(f"train {flags} --out run") == 2
    assert "reset failed with the options" in capsys.readouterr().err


def test_a_flag_that_is_also_an_option_of_the_agent_is_refused(capsys):
    Path("chatty.py").write_text(
        "import dataclasses, dmfp\n"
        "class Chatty(dmfp.BonusAgent):\n"
        "    @dataclasses.dataclass(frozen=True)\n"
        "    class Options(dmfp.BonusAgent.Options):\n"
        "        log: bool = False\n"
        "        regret: float = 0.0\n"
        "    def bonus(self, model):\n"
        "        return 0.0\n"
    )
    assert dmfp("train --agent chatty:Chatty --regret gaps --episodes 1 --out run") == 2
    assert "--regret is both the command's flag and the agent's" in capsys.readouterr().err
    assert dmfp("train --agent chatty:Chatty --episodes 1 --out run") == 0
