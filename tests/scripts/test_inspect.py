from itertools import pairwise

import gymnasium as gym
import numpy as np
import pytest
from commands import table
from matplotlib.image import imread

import dmfp
from dmfp.report.belief_maps import Snapshot, grid_of, plot_q
from dmfp.report.curves import colour_range
from dmfp_scripts.main import main

CORRIDOR = [
    "--env",
    "dmfp/GridWorld-v0",
    "--env-kwargs",
    '{"map": "S.G", "success": 1, "horizon": 5}',
]


def train(folder, *flags):
    assert main(["train", "--agent", "psrl", "--out", str(folder), *flags]) == 0
    return folder


def inspect(folder, *flags):
    assert main(["inspect", str(folder), *flags]) == 0
    return {(row["state"], int(row["action"])): row for row in table(folder / "inspect/q.csv")}


@pytest.fixture(scope="module")
def corridor(tmp_path_factory):
    return train(tmp_path_factory.mktemp("runs") / "corridor", *CORRIDOR, "--episodes", "150")


@pytest.mark.parametrize(
    ("flags", "value"), [((), 3), (("--stage", "2", "--method", "linear-response"), 1)]
)
def test_a_grid_gets_maps_and_intervals_beside_the_truth(corridor, flags, value):
    neutral = inspect(corridor, *flags)["0", 1]  # skewed by the rare draws that leave the path
    assert [float(neutral[x]) for x in ("low", "mean", "high")] == pytest.approx([value] * 3, 0.02)
    rows = inspect(corridor, *flags, "--prior", "agent")
    right = rows["0", 1]
    assert float(right["true_q"]) == value
    assert float(right["mean"]) == pytest.approx(value, abs=0.2)
    assert float(right["low"]) < float(right["mean"]) < float(right["high"])
    assert float(right["probability_best"]) > 0.5
    assert sum(int(row["visits"]) for row in rows.values()) == 150 * 5
    for name in ("q.png", "maps.png"):
        assert imread(corridor / "inspect" / name)[..., :3].std() > 0.05


def test_a_task_without_a_table_or_a_grid(tmp_path):
    folder = train(tmp_path / "run", "--env", "Blackjack-v1", "--gamma", "0.5", "--episodes", "20")
    rows = inspect(folder, "--method", "mean-field")
    assert rows["(20, 10, 0)", 1]["true_q"] == ""
    assert sorted(path.name for path in (folder / "inspect").iterdir()) == ["q.csv", "q.png"]


@pytest.mark.parametrize(
    ("name", "moves"),
    [
        ("FrozenLake-v1", [(0, -1), (1, 0), (0, 1), (-1, 0)]),
        ("CliffWalking-v1", [(-1, 0), (0, 1), (1, 0), (0, -1)]),
        ("dmfp_envs:dmfp/FiveRooms-v0", [(0, -1), (0, 1), (1, 0), (-1, 0)]),
    ],
)
def test_arrows_point_where_the_actions_lead(name, moves):
    env = gym.make(name)
    grid = grid_of(env, list(range(env.observation_space.n)))
    np.testing.assert_allclose(grid.moves[0], moves)


def test_a_chain_is_no_grid():
    assert grid_of(gym.make("dmfp_envs:dmfp/RiverSwim-v0"), list(range(6))) is None


@pytest.mark.parametrize(
    "flags", [("--stage", "5"), ("--level", "90"), ("--states", "0"), ("--samples", "1")]
)
def test_bad_flags_are_named(corridor, flags, capsys):
    assert main(["inspect", str(corridor), *flags]) == 2
    assert flags[0].strip("-") in capsys.readouterr().err


@pytest.mark.parametrize(
    ("actions", "name"), [(2, "(20, 10, 0)"), (7, "a long text " * 9), (30, "3")]
)
def test_every_label_is_whole_and_every_action_is_explained(actions, name, tmp_path):
    values = np.random.default_rng(0).random((40, actions))
    names, visits = [f"{name}{i}" for i in range(40)], np.ones((40, actions), int)
    snapshot = Snapshot("x", 0.9, names, visits, *[values] * 5, None)
    figure = plot_q(snapshot, 40, "a title of $many$ words " * 8, tmp_path / "q.png")
    labels = figure.axes[0].get_xticklabels()
    assert [x.get_text() for x in labels] in (names, list(map(str, range(40))))
    boxes = [x.get_window_extent() for x in labels]
    assert not any(a.overlaps(b) for a, b in pairwise(boxes))
    drawn, page = figure.get_tightbbox(), figure.bbox_inches
    assert page.contains(*drawn.min) and page.contains(*drawn.max)
    explained = [text for legend in figure.legends for text in legend.texts]
    assert len(explained) == actions or figure.axes[1].get_ylabel() == "Action"


def test_the_posterior_is_neutral_unless_the_agents_own_is_asked_for(tmp_path):
    hoping = "--reward-prior", "1", "1"
    folder = train(tmp_path / "run", "--env", "FrozenLake-v1", "--episodes", "30", *hoping)
    neutral, own = (
        max(float(row["mean"]) for row in inspect(folder, "--samples", "20", *flags).values())
        for flags in ((), ("--prior", "agent"))
    )
    assert neutral <= 1 < own


def test_a_run_that_has_met_no_reward_keeps_to_the_declared_range(tmp_path):
    class Broken(gym.Wrapper):
        def step(self, action):
            raise OSError

    folder = train(tmp_path / "run", "--env", "FrozenLake-v1", "--episodes", "1")
    found = dmfp.inspect(folder).table
    assert not found[["mean", "low"]].any(axis=None)
    assert (found.true_q <= found.high).all() and found.high.max() <= 100
    lake = gym.make("FrozenLake-v1")
    with pytest.raises(OSError):
        dmfp.train("psrl", Broken(lake), 1, out=tmp_path / "empty")
    assert "agent prior" in dmfp.inspect(tmp_path / "empty", lake, method="mean-field").title


def test_equal_values_are_shown_alike_and_bound_nothing(tmp_path):
    grid = {"map": "S.G", "horizon": 7}
    env = gym.wrappers.TransformReward(gym.make("dmfp/GridWorld-v0", **grid), lambda r: -0.1)
    dmfp.train("psrl", env, 10, 0, out=tmp_path / "run")
    with pytest.warns(UserWarning, match="`reward_range`"):
        found = dmfp.inspect(tmp_path / "run", env).table
    assert set(found["mean"]) == set(found.low) == {-0.7} and np.isposinf(found.high).all()
    scale = colour_range(np.array([0.3, 0.1 + 0.2]))
    assert scale["vmax"] - scale["vmin"] > 0.01


def test_the_intervals_of_the_five_rooms_hold_the_truth(tmp_path):
    dmfp.train("dmfp", "dmfp/FiveRooms-v0", 60, 0, out=tmp_path / "run")
    found = dmfp.inspect(tmp_path / "run").table
    assert found.true_q.between(found.low, found.high).mean() > 0.9
    assert found.low.min() >= 0 and found.high.max() <= 30
