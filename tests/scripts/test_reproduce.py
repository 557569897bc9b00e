import json

import numpy as np
import pandas as pd
import pytest
from commands import table
from matplotlib.image import imread

from dmfp_core.maxima import expected_max
from dmfp_scripts.benchmarks import calibration, speed_posterior
from dmfp_scripts.cli.reproduce import EXPERIMENTS
from dmfp_scripts.main import main
from dmfp_scripts.paper.slides import settled_from


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    out = tmp_path_factory.mktemp("paper")
    assert main(["reproduce", "--quick", "--out", str(out)]) == 0
    return out


def read(folder, name, **wanted):
    return [row for row in table(folder / f"{name}.csv") if wanted.items() <= row.items()]


def numbers(rows, column="ours"):
    assert rows
    return np.array([float(row[column]) for row in rows])


def test_everything_is_written(paper):
    for name in EXPERIMENTS:
        assert np.isfinite(numbers([row for row in read(paper, name) if row["ours"]])).all()
        assert imread(paper / f"{name}.png")[..., :3].std() > 0.02


def test_table_1_matches_the_print(paper):
    rows = [row for row in read(paper, "table1") if row["ours"]]
    recoverable = [row for row in rows if row["formula"] not in ("ross", "monte-carlo")]
    assert len(recoverable) == 14
    assert np.abs(numbers(recoverable) - numbers(recoverable, "printed")).max() <= 2e-10
    best = numbers(read(paper, "table1", note="best c"))
    np.testing.assert_allclose(best, [1.3554700527, 1.5183427123], rtol=0, atol=2e-10)
    sampled = [row for row in rows if row["formula"] == "monte-carlo"]
    gap = np.abs(numbers(sampled) - numbers(sampled, "printed"))
    assert (gap < 4 * numbers(sampled, "standard_error")).all()


def test_table_3_matches_where_noise_cancels(paper):
    row = read(paper, "table3", formula="aven less exact")
    assert numbers(row) == pytest.approx(numbers(row, "printed"), abs=1e-12)


def test_figures_4_and_5(paper):
    mean = numbers(read(paper, "figure4", series="exact", quantity="mean"))
    assert mean == pytest.approx([2.7134963970], abs=1e-10)
    exact, aven = (read(paper, "figure5", series=name) for name in ("exact", "aven"))
    assert (numbers(exact) < 4 * numbers(exact, "standard_error")).all()
    assert numbers(aven)[-1] == pytest.approx(3.4096, abs=0.8)


@pytest.mark.parametrize(
    ("paper_figure", "certain_figure"), [("figure6", "figure8"), ("figure7", "figure9")]
)
def test_sparsity_figures_rank_the_methods(paper, paper_figure, certain_figure):
    def error(name, method):
        rows = read(paper, name, method=method, pairs="all pairs", sweep="30", alpha="0.1")
        return abs(numbers(rows)[-1])

    assert error(paper_figure, "linear-response") < error(paper_figure, "mean-field")
    assert error(paper_figure, "mean-field") + 5 < error(certain_figure, "certainty-equivalent")


def test_figures_10_and_11_end_at_their_fixed_points(paper):
    limits = {
        row["series"]: float(row["ours"])
        for name in ("figure10", "figure11")
        for row in read(paper, name, sweep="limit")
    }
    expected = {
        "DMFP": 1.3164423616,
        "certainty equivalent": 0,
        "BEB, n = 0": 8000 / 3,
        "K-learning, h = 20": 227.629808,
    }
    assert {name: limits[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_one_name_gives_one_result_and_the_same_one(paper, tmp_path):
    assert main(["reproduce", "figure4", "--quick", "--out", str(tmp_path)]) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["figure4.csv", "figure4.png"]
    assert read(tmp_path, "figure4") == read(paper, "figure4")


def test_an_unknown_name_gets_the_nearest(tmp_path, capsys):
    assert main(["reproduce", "fig10", "--out", str(tmp_path / "new")]) == 2
    assert "'figure10'" in capsys.readouterr().err and not (tmp_path / "new").exists()


def test_the_calibration_benchmark_prints_coverage(capsys):
    assert calibration.run(calibration.Args(quick=True, samples=60)) == 0
    rows = [line.split("|") for line in capsys.readouterr().out.splitlines() if "visits" in line]
    assert len(rows) == 2
    for row in rows:
        mean_field, response = (float(cell.strip(" %")) for cell in row[5:7])
        assert mean_field < 40 and response > 75


@pytest.mark.parametrize("peer", [speed_posterior.by_quad, speed_posterior.by_scalar_quad])
def test_the_peers_of_the_speed_benchmark_compute_the_same_thing(peer):
    mean, std = np.array([0.1, -1, 0.5, 2]), np.array([1, 2, 0.3, 0.5])
    assert peer(mean, std) == pytest.approx(expected_max(mean, std), abs=1e-8)


def test_the_slides_experiment_runs_the_authors_settings_on_known_rewards(tmp_path, capsys):
    assert main(["reproduce", "slides", "--quick", "--workers", "1", "--out", str(tmp_path)]) == 0
    rows = read(tmp_path, "slides")
    assert {row["setting"] for row in rows} == {"slides", "tiapkin", "paper"}
    assert len(rows) == 5 and (np.diff(numbers(rows, "regret")) >= 0).all()
    assert "this order since episode" in capsys.readouterr().out
    assert imread(tmp_path / "slides.png")[..., :3].std() > 0.02
    configs = [json.loads(x.read_text()) for x in tmp_path.glob("slides/*/seed-0/config.json")]
    assert [(x["known_rewards"], x["regret"]) for x in configs] == [(True, "policy")] * 5
    assert main(["reproduce", "table1", "--seeds", "3", "--out", str(tmp_path)]) == 2


@pytest.mark.parametrize(("second", "episode"), [([2, 3, 4, 5], 1), ([0, 3, 2, 5], 4)])
def test_an_order_has_settled_after_its_last_change(second, episode):
    assert settled_from(pd.DataFrame({"first": [1, 2, 3, 4], "second": second})) == episode
