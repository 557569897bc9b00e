import shutil
from pathlib import Path

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from commands import dmfp as command
from commands import table
from hypothesis import given
from hypothesis import strategies as st
from notebook import AGENT, cell
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

import dmfp
from dmfp.experiments import episode_files, measuring
from dmfp.experiments.sweeps import point_folder
from dmfp_core.storage.csv_text import as_text, from_text

RIVER = "dmfp/RiverSwim-v0"
SMALL = {"seeds": 2, "episodes": 8, "workers": 1}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    agents = [("beb", {"scale": np.array([0.1, 1, 10])}), "ce"]
    out = tmp_path_factory.mktemp("sweep")
    return dmfp.compare(agents, RIVER, env_grid={"size": range(4, 7, 2)}, out=out, **SMALL)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def test_each_row_is_what_training_that_setting_gives(swept):
    assert list(swept.summary)[:4] == ["agent", "size", "scale", "regret"]
    assert list(swept.episodes) == "agent size scale seed episode steps return regret".split()  # noqa: SIM905
    assert (len(swept.summary), len(swept.runs), len(swept.episodes)) == (8, 16, 128)
    for row in swept.summary.itertuples():
        env, options = (
            gym.make(RIVER, size=row.size),
            {"scale": row.scale} if row.agent == "beb" else {},
        )
        regret = [
            dmfp.train(dmfp.make_agent(row.agent, env, k, **options), env, 8, k).regret
            for k in (0, 1)
        ]
        assert row.regret == pytest.approx(np.sum(regret) / 2)
        query = f"size == {row.size} and " + (
            f"scale == {row.scale}" if options else "agent == 'ce'"
        )
        np.testing.assert_array_equal(swept.episodes.query(query).regret, np.ravel(regret))


def test_the_folder_gives_the_same_results_in_any_pieces_and_has_its_figures(swept, monkeypatch):
    monkeypatch.setattr(episode_files, "PIECE_BYTES", 1000)
    loaded = dmfp.load_results(swept.folder)
    for name in ("summary", "runs", "episodes"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(swept, name))
    written = pd.read_csv(swept.folder / "summary.csv")
    pd.testing.assert_frame_equal(written[list(swept.summary)], swept.summary)
    figures = {path.stem for path in swept.folder.glob("*.png")}
    assert figures == {"regret", "regret-by-size", "regret-by-scale"}
    part = dmfp.load_results(swept.folder / "size=4/ce")
    assert (
        part.summary.regret.tolist()
        == swept.summary.query("size == 4 and agent == 'ce'").regret.tolist()
    )

    monkeypatch.setattr(measuring, "MAX_ROWS", 100)
    large = dmfp.load_results(swept.folder)
    pd.testing.assert_frame_equal(large.summary, swept.summary)
    with pytest.raises(dmfp.InputError, match="load the folder of one"):
        large.episodes  # noqa: B018


def test_unfinished_resaved_and_damaged_runs(swept):
    shutil.copytree(swept.folder, "copy")
    path = Path("copy/size=4/ce/seed-0/episodes.csv")
    whole = path.read_bytes()
    path.write_bytes(b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n\r\n") + b"9,1")
    pd.testing.assert_frame_equal(dmfp.load_results("copy").episodes, swept.episodes)
    path.write_bytes(whole.replace(b"\n3,", b"\nx,"))
    with pytest.raises(dmfp.InputError, match=r"seed-0/episodes\.csv is damaged at line 4"):
        dmfp.load_results("copy")
    shutil.rmtree(path.parent)
    with pytest.warns(UserWarning, match="1 of 16 runs have not finished"):
        assert sorted(dmfp.load_results("copy").summary.seeds) == [1] + [2] * 7


def test_each_setting_is_a_row_of_the_hparams_tab(swept):
    events = EventAccumulator(str(swept.folder / "size=6/beb,scale=0.1/mean")).Reload()
    (content,) = events.PluginTagToContent("hparams").values()
    found = parse_session_start_info_plugin_data(content).hparams
    assert (found["agent"].string_value, found["size"].number_value) == ("beb", 6)
    assert found["scale"].number_value == 0.1
    last = events.Tensors("over_seeds/cumulative_regret_mean")[-1].tensor_proto.float_val[0]
    assert last == pytest.approx(swept.summary.query("size == 6 and scale == 0.1").regret.item())


def test_plots_show_the_summary_in_the_axes_that_they_return(swept):
    panels = swept.plot(x="scale", labels={"beb": "$\\beta$-BEB", "scale": "Bonus", "ce": "a$^$"})
    assert [ax.get_title() for ax in panels] == [f"{RIVER}, size = {n}" for n in (4, 6)]
    line, level = panels[1].lines
    rows = swept.summary.query("size == 6").sort_values("scale")
    np.testing.assert_allclose(line.get_xydata(), rows[["scale", "regret"]][:3])
    assert level.get_ydata()[0] == rows.regret.iloc[3]
    assert (panels[1].get_xscale(), panels[1].get_xlabel()) == ("log", "Bonus")
    assert line.get_label() == "$\\beta$-BEB"
    panels[0].figure.savefig("unreadable-mathematics-is-text.png")

    by_size = swept.plot(y=lambda run: run.steps.sum())
    assert (by_size.get_xscale(), by_size.lines[0].get_ydata().tolist()) == ("linear", [104, 160])

    ax = plt.subplots()[1]
    assert swept.plot(ax, x="episode") is ax
    curves = {line.get_label(): line.get_ydata()[-1] for line in ax.lines}
    assert len(curves) == len(ax.get_legend().get_texts()) == 8
    assert curves["ce, size = 6"] == pytest.approx(rows.regret.iloc[3])
    assert len({(line.get_color(), line.get_marker()) for line in ax.lines[:7]}) == 7
    with pytest.raises(dmfp.InputError, match="the nearest is 'scale'"):
        swept.plot(x="scal")


def test_bayesian_regret_draws_a_task_for_each_seed_and_the_same_for_all_agents():
    class First(dmfp.Agent):
        def act(self, observation):
            return 0

        def observe(self, *transition):
            pass

    agents, arms = {"one": First, "=other": First}, [2, 5]
    result = dmfp.compare(
        agents, cell(AGENT)["bandit"], task_seed="seed", env_grid={"arms": arms}, out="out",
        seeds=[3, 7, 8], episodes=2, workers=1,
    )  # fmt: skip
    for row in result.runs.itertuples():
        means = np.random.default_rng(row.seed).random(row.arms)
        assert row.regret == pytest.approx(2 * (means.max() - means[0]))
    assert len(result.runs) == 12
    assert not result.summary.mixed.any()
    assert result.plot().get_ylabel() == "Bayesian regret"
    assert {row["agent"] for row in table("out/summary.csv")} == {"one", "'=other"}


def test_an_instance_is_copied_for_each_run_and_a_call_without_out_leaves_nothing():
    env = cell(AGENT)["bandit"](5)
    by_instance = dmfp.compare("psrl", env, **SMALL)
    by_factory = dmfp.compare(["psrl"], cell(AGENT)["bandit"], env_kwargs={"seed": 5}, **SMALL)
    pd.testing.assert_frame_equal(by_instance.episodes, by_factory.episodes)
    assert by_instance.folder is None
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("values", "ticks"),
    [
        ([0.9991, 0.9992, 0.9993], ["0.9991", "0.9992", "0.9993"]),
        ([1, 10, np.inf], ["1", "10", "inf"]),
        ([None, False, 0], ["None", "False", "0"]),
    ],
)
def test_any_swept_values_stay_apart(values, ticks):
    bandit = cell(AGENT)["bandit"]
    result = dmfp.compare("ce", lambda x: bandit(), env_grid={"x": values}, **SMALL)
    assert [label.get_text() for label in result.plot().get_xticklabels()] == ticks
    assert result.episodes.x.notna().all()


def test_curves_end_where_the_runs_do():
    result = dmfp.compare("ce", RIVER, steps=10**5, **SMALL)
    assert result.plot().lines[0].get_xdata()[-1] == 8 * 20
    assert result.runs.regret.sum() == pytest.approx(result.episodes.regret.sum())


def test_swept_names_that_clash_get_columns_of_their_own():
    agent = ("ce", {"gamma": [0.5, 0.9], "horizon": [3]})
    bandit = cell(AGENT)["bandit"]
    grid = {"seed": [1], "horizon": [3]}
    summary = dmfp.compare(
        agent, lambda seed, horizon: bandit(seed), env_grid=grid, **SMALL
    ).summary
    assert list(summary)[:5] == ["agent", "env_seed", "env_horizon", "gamma", "horizon"]
    assert set(summary.metric) == {"return"}  # regrets of different discounts


def test_the_command_sweeps_text_and_truth_values(capsys):
    line = "compare --agents ce --env FrozenLake-v1 --seeds 1 --episodes 2 --workers 1 --out out"
    assert command(f"{line} --env-grid map_name=4x4,8x8 is_slippery=False") == 0
    rows = table("out/summary.csv")
    assert [(row["map_name"], row["is_slippery"]) for row in rows] == [
        ("4x4", "False"),
        ("8x8", "False"),
    ]
    assert "| map_name | is_slippery |" in capsys.readouterr().out


VALUES = st.one_of(
    st.text(max_size=300), st.floats(allow_nan=False), st.lists(st.text(), max_size=2)
)


@given(VALUES, VALUES)
def test_any_two_values_get_safe_folders_of_their_own(one, other):
    names = [point_folder("agent", {"x": value}) for value in (one, other)]
    assert all(len(name.encode()) < 255 and not set(name) & set('/\\:*?"<>|\0') for name in names)
    assert names[0].casefold() != names[1].casefold() or str(one) == str(other)


@given(st.text("'=+-@ \t1.a", max_size=6))
def test_no_cell_is_a_formula_and_each_reads_back(text):
    cell = as_text(text)
    assert from_text(cell) == text
    assert not cell.lstrip().startswith(tuple("=+-@")) or float(cell) <= 0
