import shutil
from pathlib import Path

import numpy as np
import pytest
from commands import dmfp, episodes, scalars, snapshot, start, table

from dmfp.experiments.reference_scores import read_reference_scores
from dmfp_core import InputError

pytestmark = pytest.mark.usefixtures("here")

OWN_CODE = """
from dmfp_core import BonusAgent

class Mine(BonusAgent):
    def bonus(self, model):
        return 1 / (1 + model.visits)

class Flaky(Mine):
    def __init__(self, task, options, seed):
        super().__init__(task, options, seed)
        self.seed = seed

    def bonus(self, model):
        return 1 / (self.seed - 1)
"""


@pytest.mark.figures
def test_the_report_matches_the_runs_and_a_repeat_does_only_what_is_missing(capsys):
    line = "compare --agents psrl 'beb --scale 0.5' 'beb --scale 9' --env dmfp/RiverSwim-v0"
    line += " --seeds 3 --workers 1 --out out --episodes"
    assert dmfp(f"{line} 40") == 0
    summary = table("out/summary.csv")
    totals = {
        row["agent"]: np.array(
            [
                float(table(f"out/{row['agent']}/seed-{k}/episodes.csv")[-1]["cumulative_regret"])
                for k in range(3)
            ]
        )
        for row in summary
    }
    assert set(totals) == {"psrl", "beb-scale-0.5", "beb-scale-9"}
    best = min(map(np.mean, totals.values()))
    for row, total in zip(summary, totals.values(), strict=True):
        found = [float(row[name]) for name in ("mean", "worst", "worst_seed", "difference")]
        assert found == pytest.approx(
            [total.mean(), total.max(), total.argmax(), total.mean() - best]
        )
        assert float(row["low"]) <= total.mean() <= float(row["high"])
    band = scalars("out/psrl/mean")
    assert band["over_seeds/cumulative_regret_mean"][-1] == pytest.approx(
        (40, totals["psrl"].mean())
    )
    assert "custom_scalars__config__" in band
    assert Path("out/regret.pdf").read_bytes().startswith(b"%PDF")
    assert Path("out/regret.png").exists()

    alone = "train --agent psrl --env dmfp/RiverSwim-v0 --seed 2 --episodes 45 --out alone"
    assert dmfp(f"{alone} --regret gaps") == 0
    shutil.rmtree("out/psrl/seed-1")
    untouched = snapshot("out/psrl/seed-0")
    assert dmfp(f"{line} 40") == 0
    assert "8 of 9 runs are already done" in capsys.readouterr().out
    assert snapshot("out/psrl/seed-0") == untouched
    assert dmfp(f"{line} 45") == 0
    assert episodes("out/psrl/seed-2") == episodes("alone")
    assert dmfp(f"{line} 45 --gamma 0.9") == 2
    assert "another gamma" in capsys.readouterr().err


def test_a_failed_run_is_reported_and_the_others_finish(capsys):
    Path("flaky_code.py").write_text(OWN_CODE)
    assert (
        dmfp("compare --agents flaky_code:Flaky ce --episodes 5 --seeds 3 --workers 1 --out out")
        == 1
    )
    assert "flaky_code-Flaky/seed-1 failed: ZeroDivisionError" in capsys.readouterr().err
    assert {row["agent"]: row["seeds"] for row in table("out/summary.csv")} == {
        "flaky_code-Flaky": "2",
        "ce": "3",
    }


def test_a_worker_that_dies_does_not_take_the_other_runs():
    Path("dying.py").write_text(
        OWN_CODE.replace("1 / (self.seed - 1)", "self.seed or __import__('os')._exit(1)")
    )
    process = start("compare --agents dying:Flaky --episodes 5 --seeds 2 --workers 2 --out out")
    assert "seed-0 failed: its process died" in process.communicate()[0]
    assert process.returncode == 1
    assert table("out/summary.csv")[0]["seeds"] == "1"


def test_several_games_get_normalised_scores():
    Path("scores.csv").write_text("game,random,reference\nblackjack,-0.4,0\nFrozenLake-v1,0,0.5\n")
    line = (
        "compare --agents ce --env Blackjack-v1 FrozenLake-v1 --horizon 12 --episodes 100 --seeds 2"
    )
    assert dmfp(f"{line} --workers 1 --out out --reference-scores scores.csv") == 0
    assert table("out/Blackjack-v1/summary.csv")[0]["metric"] == "return"

    def final(env):
        runs = (table(f"out/{env}/ce/seed-{k}/episodes.csv")[-10:] for k in range(2))
        return np.mean([float(row["return"]) for rows in runs for row in rows])

    median = ((final("Blackjack-v1") + 0.4) / 0.4 + final("FrozenLake-v1") / 0.5) / 2
    assert float(table("out/scores.csv")[0]["median"]) == pytest.approx(median)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffGame, Random, Human\r\n\r\nms_pacman, 307.3, 6951.6\r\n",
        "Scores\nreference;game;random\n6951,6;Ms. Pac-Man;307,3\n;;\n",
        'game,random,reference\nALE/MsPacman-v5,307.3,"6,951.6"',
    ],
)
def test_reference_scores_as_people_save_them(text):
    Path("s.csv").write_bytes(text.encode())
    assert read_reference_scores(Path("s.csv"), ["ALE/MsPacman-v5"]) == {
        "ALE/MsPacman-v5": (307.3, 6951.6)
    }


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("pong,0,1,234", "line 2"),
        ('pong,0,"1,234"', "line 2"),
        ("pong,1,1", "must differ"),
        ("boxing,0,1", "one row for Pong"),
    ],
)
def test_doubtful_reference_scores_are_refused(row, message):
    Path("s.csv").write_text(f"game,random,reference\n{row}\n")
    with pytest.raises(InputError, match=message):
        read_reference_scores(Path("s.csv"), ["Pong"])


def test_regrets_under_different_discounts_are_not_ranked_together():
    line = "compare --agents ce 'ce --gamma 0.5' --episodes 3 --seeds 1 --workers 1 --out"
    assert dmfp(f"{line} out") == 0
    assert {row["metric"] for row in table("out/summary.csv")} == {"return"}
    Path("mine").mkdir()
    Path("mine/summary.csv").write_text("my own")
    assert dmfp(f"{line} mine") == 2


def test_two_files_of_one_name_are_not_confused(capsys):
    for folder in ("a", "b"):
        Path(folder).mkdir()
        Path(folder, "twice.py").write_text("from dmfp_agents.tabular.beb import Beb")
    assert dmfp("compare --agents a/twice.py:Beb b/twice.py:Beb") == 2
    assert "another module has the name 'twice'" in capsys.readouterr().err


def test_one_kind_of_regret_serves_all_even_when_an_agent_is_added_later():
    line = "compare --env dmfp/RiverSwim-v0 --episodes 30 --seeds 1 --workers 1"
    assert dmfp(f"{line} --agents psrl 'beb --fixed-policy' --out later") == 0
    assert {row["regret_kind"] for row in table("later/summary.csv")} == {"policy"}
    means = []
    for out in ("later", "at-once"):
        assert dmfp(f"{line} --agents psrl q-learning --out {out}") == 0
        summary = table(f"{out}/summary.csv")
        assert {row["regret_kind"] for row in summary} == {"gaps"}
        means.append({row["agent"]: float(row["mean"]) for row in summary})
    assert means[0] == pytest.approx(means[1])
    by_gaps, by_policy = (table(f"{x}/psrl/seed-0/episodes.csv")[-1] for x in ("at-once", "later"))
    assert float(by_gaps["cumulative_regret"]) == pytest.approx(means[0]["psrl"])
    assert by_gaps["cumulative_regret"] != by_policy["cumulative_regret"]
