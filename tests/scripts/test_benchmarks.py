import gymnasium as gym
import numpy as np
import pytest
from commands import dmfp, table

from dmfp_agents import make_agent
from dmfp_agents.registry import options_class
from dmfp_core import train
from dmfp_scripts.benchmarks import suite_runs, tasks, tune
from dmfp_scripts.benchmarks.dense_psrl import dense_psrl_plan
from dmfp_scripts.benchmarks.suite import SUITE, TASKS
from dmfp_scripts.flags import agent_entries

pytestmark = pytest.mark.usefixtures("here")


def test_the_regret_benchmark_reports_what_training_gives_and_keeps_its_runs(monkeypatch):
    line = (
        "benchmark regret --agents ce --tasks cliff --seeds 2 --first-seed 5 --workers 1 --out out"
    )
    assert dmfp(line) == 0
    rows, env = table("out/regret.csv"), gym.make("CliffWalking-v1", max_episode_steps=50)
    mean = {
        name: np.mean(
            [
                train(make_agent(name, env, s), env, 300, s, regret="gaps").regret.sum()
                for s in (5, 6)
            ]
        )
        for name in ("ce", "psrl")
    }
    for row in rows:
        assert float(row["ratio"]) == pytest.approx(mean[row["agent"]] / mean["psrl"])
        assert row["worst_seed"] in ("5", "6")
    monkeypatch.setattr(suite_runs, "new_loop", None)
    assert dmfp(line) == 0
    assert table("out/regret.csv") == rows


def test_every_task_of_the_suite_has_a_regret_and_random_play_counts_as_stuck(monkeypatch):
    for task in SUITE:
        monkeypatch.setitem(TASKS, task, TASKS[task]._replace(episodes=20))
        run = suite_runs.Run(task, "q-learning", {"epsilon": 1}, 0)
        result = suite_runs._measured("", run)[1]
        assert result.regret / 20 == pytest.approx(result.random_regret, 0.4)
        assert result._replace(final_regret=result.regret / 20).stuck


@pytest.mark.parametrize("agent", tune.GRIDS)
def test_each_default_is_one_of_twelve_tuned_settings(agent):
    entries = agent_entries([f"{agent} {flags}" for flags in tune.GRIDS[agent]], ())
    cls = options_class(agent)
    assert len(entries) == 12
    assert cls() in [cls(**options) for _, options in entries.values()]


def test_dmfp_solves_deep_sea_in_about_as_many_episodes_as_it_has_pairs():
    assert tasks._deep_sea("dmfp", 16) < 16 * 17


def test_the_dense_yardstick_plans_correctly():
    mdp = gym.make("dmfp/RiverSwim-v0").unwrapped.mdp
    concentration = np.zeros((12, 6))
    np.add.at(concentration, (mdp.pair, mdp.successor), 1e12 * mdp.probability)
    rng = np.random.default_rng(0)
    policy = dense_psrl_plan(concentration.reshape(6, 2, 6), mdp.mean_reward[0], 0, 20, rng)
    assert mdp.evaluate(policy, 20) == pytest.approx(mdp.optimal_value(20))


def test_the_speed_benchmark_covers_every_agent(capsys):
    assert dmfp("benchmark speed --parts episodes --quick") == 0
    assert capsys.readouterr().out.count("whole episode") == 10
