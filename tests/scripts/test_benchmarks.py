import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from commands import dmfp, table

from dmfp import Task, train
from dmfp_agents.registry import options_class
from dmfp_scripts.benchmarks import ablations, log_coverage, tune
from dmfp_scripts.benchmarks.counting_tasks import CarRental, StockRoom
from dmfp_scripts.benchmarks.dense_psrl import dense_psrl_plan
from dmfp_scripts.benchmarks.families import FAMILIES
from dmfp_scripts.benchmarks.flags import Parallel
from dmfp_scripts.benchmarks.instances import instance
from dmfp_scripts.benchmarks.scores import regrets
from dmfp_scripts.benchmarks.solving import episodes_to_solve
from dmfp_scripts.benchmarks.suite import BY_NAME, SUITE
from dmfp_scripts.cli.flags import agent_entries

RANDOM = "q-learning", {"epsilon": 1}
HERE = Parallel(Path("out"), workers=1)


@pytest.fixture(autouse=True)
def _without_figures(here, monkeypatch):
    """Drawing them would take longer than these runs."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


@pytest.fixture
def short(monkeypatch):
    """The task cliff, with few episodes."""
    monkeypatch.setitem(BY_NAME, "cliff", BY_NAME["cliff"]._replace(episodes=10))


def gaps(agent, task, seed, episodes):
    """In the task's plain units."""
    drawn = instance(task, seed)
    run = train(agent, drawn.env, episodes, seed, regret="gaps", trust_wrappers=drawn.trusted)
    return run.regret / drawn.unit


def test_the_regret_benchmark_reports_what_training_gives_and_keeps_its_runs(short):
    line = "benchmark regret --agents ce --tasks cliff --seeds 2 --first-seed 5 --workers 1 --out ."
    assert dmfp(line) == 0
    rows, env = table("regret.csv"), gym.make("CliffWalking-v1", max_episode_steps=50)
    totals = {
        name: [train(name, env, 10, seed, regret="gaps").regret.sum() for seed in (5, 6)]
        for name in ("ce", "psrl")
    }
    assert {row["agent"] for row in rows} == set(totals)
    for row in rows:
        own = totals[row["agent"]]
        assert float(row["ratio"]) == pytest.approx(sum(own) / sum(totals["psrl"]))
        assert int(row["worst_seed"]) == 5 + np.argmax(own)
    written = {path: path.stat().st_mtime_ns for path in Path().rglob("episodes.csv")}
    assert dmfp(line) == 0
    assert table("regret.csv") == rows and len(written) == 4
    assert all(path.stat().st_mtime_ns == time for path, time in written.items())


def test_the_benchmark_keeps_no_run_of_an_agent_that_has_been_edited(short):
    def measured(weight):
        code = "from dmfp import BonusAgent\nclass Own(BonusAgent):\n def bonus(self, model):"
        Path("own.py").write_text(f"{code} return {weight} / (1 + model.visits)")
        sys.modules.pop("own", None)
        return regrets({"own": ("own:Own", {})}, ["cliff"], [0], HERE)["own"].total

    assert measured(-1000) != measured(10_000)


def test_each_seed_of_a_family_has_its_own_limit_and_unit_and_random_play_is_stuck():
    drawn = {seed: instance("rings", seed) for seed in (2, 9)}
    assert [(x.episodes, x.unit, bool(x.trusted)) for x in drawn.values()] == [
        (60, 0.1, True),
        (15, 0.1, False),
    ]
    found = regrets({"random": RANDOM}, ["rings"], list(drawn), HERE)["random"]
    totals = [gaps(RANDOM, "rings", seed, x.episodes).sum() for seed, x in drawn.items()]
    assert found.total[0] == pytest.approx(totals)
    assert found.late == pytest.approx(1, 0.2) and found.stuck.all()


@pytest.mark.parametrize("task", SUITE)
def test_random_play_has_the_regret_that_a_stuck_run_is_measured_by(task):
    assert gaps(RANDOM, task, 0, 100).mean() == pytest.approx(instance(task, 0).random_regret, 0.4)


@pytest.mark.parametrize("agent", tune.GRIDS)
def test_each_default_is_one_of_six_tuned_settings(agent):
    entries = agent_entries([f"{agent} {flags}" for flags in tune.GRIDS[agent]])
    cls = options_class(agent)
    assert len(entries) == 6
    assert cls() in [cls(**options) for _, options in entries.values()]


def test_tuning_scores_each_setting_over_psrl(short, monkeypatch, capsys):
    monkeypatch.setattr(tune, "FIXED", ["cliff"])
    monkeypatch.setattr(tune, "TUNING", ["cliff"])
    monkeypatch.setitem(tune.GRIDS, "beb", ["--scale 50"])
    assert dmfp("benchmark tune --agents beb --seeds 1 --workers 1") == 0
    ours, peer = (
        np.array([gaps(agent, "cliff", seed, 10).sum() for seed in range(100, 104)])
        for agent in (("beb", {"scale": 50}), "psrl")
    )
    assert (
        f" {np.sqrt(ours[0] / peer[0] * ours.sum() / peer.sum()):.3f} |" in capsys.readouterr().out
    )


def test_dmfp_solves_deep_sea_in_about_as_many_episodes_as_it_has_pairs():
    sea = {"size": 16, "layout_seed": 16}
    run = train("dmfp", "dmfp/DeepSea-v0", 16 * 17, 16, env_kwargs=sea, regret="gaps")
    assert 16 < episodes_to_solve(run.regret) < 16 * 17


def test_the_dense_yardstick_plans_correctly():
    mdp = gym.make("dmfp/RiverSwim-v0").unwrapped.mdp
    concentration = np.zeros((12, 6))
    np.add.at(concentration, (mdp.pair, mdp.successor), 1e12 * mdp.probability)
    rng = np.random.default_rng(0)
    policy = dense_psrl_plan(concentration.reshape(6, 2, 6), mdp.mean_reward[0], 0, 20, rng)
    assert mdp.evaluate(policy, 20) == pytest.approx(mdp.optimal_value(20))


def test_the_speed_benchmark_covers_every_agent(capsys):
    assert dmfp("benchmark speed --parts episodes costs --quick --out out") == 0
    assert "dmfp, whole episode" in Path("out/tables.md").read_text()
    shown = capsys.readouterr().out
    assert (shown.count("whole episode"), shown.count("no horizon")) == (12, 2)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_familys_writing_does_not_change_its_task(family):
    plain = gaps(RANDOM, f"{family}+plain", 0, 2)
    assert plain.sum() > 0
    for writing in ("large", "huge", "one-hot", "shifted"):
        assert gaps(RANDOM, f"{family}+{writing}", 0, 2) == pytest.approx(plain, abs=1e-6)


def test_an_agent_is_told_only_what_the_writing_declares():
    def told(writing):
        drawn = instance(f"river+{writing}", 0)
        run = train("ce", drawn.env, 1, 0, trust_wrappers=drawn.trusted)
        assert run.steps[0] == drawn.horizon
        return run.agent.task.stated_limit == drawn.horizon, run.agent.task.reward_range

    assert told("plain") == (True, None)
    assert told("hidden") == (False, None)
    assert told("shifted") == (True, (5, 6))
    assert Task.of(instance("six-arms-undeclared", 0).env).reward_range is None


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("regret --agents ce --tasks cliff --seeds 1", "over psrl"),
        ("regret --ablation --without focus --tasks cliff --seeds 1", "no focus"),
        ("invariance --tasks cliff --seeds 1", "1.00 (cliff)"),
        ("strens --agents dmfp --seeds 1", "3,666"),
    ],
)
def test_the_other_benchmarks_print_and_save_their_tables(line, shown, short, capsys):
    assert dmfp(f"benchmark {line} --workers 1") == 0
    assert shown in capsys.readouterr().out
    assert shown in Path("runs/benchmark/tables.md").read_text()


def test_the_benchmark_of_quantities_scores_between_random_play_and_the_best(here, capsys):
    line = "benchmark quantities --tasks StockRoom --seeds 1 --steps 100 --episodes 3 --workers 1"
    assert dmfp(f"{line} --agents psrl --out .") == dmfp(f"{line} --agents dmfp --out .") == 0
    assert capsys.readouterr().out.count("| StockRoom |") == 3  # the second table shows both
    assert Path("curves.png").exists()


@pytest.mark.parametrize("task", [CarRental, StockRoom])
def test_a_counting_tasks_backup_is_the_mean_of_its_steps(task):
    env, drawn = task(), []
    later = np.indices(env.sizes).sum(axis=0) ** 1.5
    for seed in range(600):
        env.reset(seed=seed)
        arrived, reward, *_ = env.step(9)
        drawn.append(reward + later[tuple(arrived)])
    error = 3 * np.std(drawn) / np.sqrt(len(drawn))
    assert env.backup(later)[9][env.first] == pytest.approx(np.mean(drawn), abs=error)


@pytest.mark.parametrize("part", ["local-updates", "index"])
def test_an_ablation_is_another_agent_where_plans_are_dear(part, monkeypatch):
    monkeypatch.setattr("dmfp_core.acting.news.WORK_PER_STEP", 10)
    agents = "dmfp", ablations.Ablated, ablations.ABLATIONS[part]
    usual, whole, without = (train(x, "FrozenLake-v1", 30, 0).regret.tolist() for x in agents)
    assert usual == whole != without


def test_the_authors_settings_are_run_once_each_under_their_true_names(short):
    line = "benchmark regret --authors --agents dmfp ucbvi vbrb --tasks cliff --seeds 1 --workers 1"
    assert dmfp(line) == 0
    labels = {row["agent"] for row in table("runs/benchmark/regret.csv") if " " in row["agent"]}
    assert labels == {"ucbvi paper", "ucbvi tiapkin", "vbrb unconfirmed"}


@pytest.mark.parametrize(
    "line",
    [
        "regret --tasks clif",
        "regret --seeds 0",
        "regret --without tail",
        "regret --workers 0 --tasks cliff",
        "tune --agents psrl",
        "warm-start --workers 0",
        "minigrid --grids Empty",
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(line):
    assert dmfp(f"benchmark {line}") == 2
    assert not Path("runs").exists()


def test_coverage_is_pooled_over_logs_and_ranges_over_families():
    held = dict.fromkeys(log_coverage.COLUMNS, (True, True, True, False, np.nan))
    trials = pd.DataFrame({"family": list("aabbb"), **held})
    assert set(log_coverage.spans(trials)) == {"75% (50 to 100)"}
