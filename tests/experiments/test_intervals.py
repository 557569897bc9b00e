"""Intervals over seeds hold their level, by seeded simulation."""

import gymnasium as gym
import numpy as np
import pytest
from commands import dmfp as command
from commands import scalars, table
from matplotlib.figure import Figure
from scipy import stats

import dmfp
from dmfp.experiments.statistics import (
    improvement,
    interquartile_mean,
    mean_over_seeds,
    median_score,
    relative_regret,
    relative_return,
)
from dmfp.report.chart import Chart, Line, Panel
from dmfp.report.looks import looks_of

LAWS = {
    "normal": stats.norm(10),
    "uniform": stats.uniform(),
    "exponential": stats.expon(),
    "gamma": stats.gamma(0.5),
    "lognormal": stats.lognorm(1),
}


class Lottery(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, -self.np_random.exponential(), True, False, {}


def assert_level(low, high, truth):
    """95%, less 2.5 standard errors of the simulation."""
    held = (np.asarray(low) <= truth) & (truth <= np.asarray(high))
    assert held.mean() >= 0.95 - 2.5 * np.sqrt(0.95 * 0.05 / held.size)


@pytest.mark.parametrize("seeds", [2, 3, 5, 10, 20, 30, 100])
@pytest.mark.parametrize("name", LAWS)
def test_the_mean_is_held(name, seeds):
    values = LAWS[name].rvs((seeds, 10_000), random_state=np.random.default_rng(0))
    assert_level(*mean_over_seeds(values)[1:], LAWS[name].mean())


def test_a_mirrored_and_shifted_sample_has_the_mirrored_and_shifted_interval():
    values = np.random.default_rng(0).lognormal(size=(7, 20))
    mean, low, high = mean_over_seeds(values)
    np.testing.assert_allclose(
        mean_over_seeds(50 - 3 * values), 50 - 3 * np.array([mean, high, low])
    )


@pytest.mark.parametrize(("seeds", "most"), [(10, 1.6), (30, 1.2), (1000, 1.01)])
def test_the_width_tends_to_students(seeds, most):
    values = np.random.default_rng(0).normal(size=(seeds, 1000))
    _, low, high = mean_over_seeds(values)
    ratio = (high - low) / (2 * stats.t.ppf(0.975, seeds - 1) * stats.sem(values))
    assert ratio.min() >= 1 - 1e-9
    assert ratio.mean() < most


def test_equal_values_have_no_width_and_a_missing_one_has_no_mean():
    found = mean_over_seeds(np.array([[2, 1], [2, np.nan], [2, 3]]))
    np.testing.assert_array_equal(found, [[2, np.nan]] * 3)


@pytest.mark.parametrize("agents", [2, 6, 15])
@pytest.mark.parametrize("seeds", [3, 10, 100])
def test_equal_agents_are_not_told_from_the_luckiest(agents, seeds):
    values = np.random.default_rng(0).normal(size=(seeds, 1000, agents))
    ranked = np.take_along_axis(values, values.mean(axis=0).argsort()[None], axis=2)
    assert_level(*mean_over_seeds(ranked[..., 1:] - ranked[..., :1], among=agents)[1:], 0)


@pytest.mark.parametrize("tasks", [1, 3, 10])
@pytest.mark.parametrize("seeds", [2, 3, 5, 10])
def test_statistics_over_tasks_are_held(tasks, seeds):
    rng, offsets = np.random.default_rng(0), np.arange(tasks)[:, None] ** 2
    draws = rng.exponential(size=(150, tasks, seeds))
    pairs = np.stack([draws, rng.uniform(1, 3, draws.shape)], axis=-1)
    everything = stats.expon.ppf(np.arange(0.5, 10_000) / 10_000) + offsets
    for statistic, samples, truth in [
        (relative_regret, pairs, 0.5),
        (relative_return, pairs, -0.5),
        (median_score, draws + offsets, 1 + np.median(offsets)),
        (interquartile_mean, draws + offsets, stats.trim_mean(everything.ravel(), 0.25)),
    ]:
        assert_level(*np.transpose([statistic(x) for x in samples])[1:], truth)


@pytest.mark.parametrize(("tasks", "seeds"), [(1, 2), (1, 10), (5, 3), (5, 10)])
@pytest.mark.parametrize(("gap", "shared"), [(0, 0), (1, 0), (3, 0), (1, 3)])
def test_the_probability_of_improvement_is_held(tasks, seeds, gap, shared):
    """With `shared`, an agent's luck on a seed is much the same in all tasks."""
    rng = np.random.default_rng(0)
    runs = rng.normal(size=(60, tasks, seeds, 2)) + shared * rng.normal(size=(60, 1, seeds, 2))
    found = np.transpose([improvement(x + np.array([gap, 0]), [False] * tasks) for x in runs])
    assert_level(*found[1:], stats.norm.cdf(gap / np.sqrt(2 + 2 * shared**2)))


def test_the_probability_of_improvement_is_mann_and_whitneys_or_counts_the_pairs():
    x = np.random.default_rng(0).integers(4, size=(3, 8, 2))
    wanted = np.mean([stats.mannwhitneyu(*task.T).statistic / 64 for task in x])
    assert improvement(x, [False] * 3).value == pytest.approx(wanted)
    pairs = np.mean((x[..., 0] > x[..., 1]) + (x[..., 0] == x[..., 1]) / 2)
    assert improvement(x, [True] * 3).value == pytest.approx(pairs)
    sure = improvement(np.broadcast_to([1, 0], (1, 8, 2)), [False])
    assert sure == pytest.approx((1, *stats.binomtest(8, 8).proportion_ci()))


@pytest.mark.parametrize("seeds", [1, 5])
def test_statistics_over_tasks_match_scipy(seeds):
    x = np.random.default_rng(0).exponential(size=(5, seeds))
    found = median_score(x), interquartile_mean(x), relative_regret(np.stack([x, x**2], axis=-1))
    ratios = x.mean(1) / (x**2).mean(1)
    wanted = np.median(x.mean(1)), stats.trim_mean(x.ravel(), 0.25), stats.gmean(ratios)
    assert [own.value for own in found] == pytest.approx(wanted)
    assert (np.isnan([own[1:] for own in found]) == (seeds == 1)).all()


def test_a_comparison_of_three_seeds_holds_a_skewed_return():
    rows = [
        dmfp.compare("q-learning", Lottery, seeds=range(k, k + 3), episodes=1, workers=1).summary
        for k in range(0, 60, 3)
    ]
    assert_level([x["low"] for x in rows], [x["high"] for x in rows], -1)


def test_one_seed_gives_no_interval(capsys):
    line = "compare --agents ce psrl --env dmfp/RiverSwim-v0 --episodes 20 --workers 1 --out out"
    assert command(f"{line} --seeds 1") == 0
    rows = [x for x in capsys.readouterr().out.splitlines() if x.startswith("| ")]
    assert ["best" in x for x in rows] == [False, True, False]
    assert not any("[" in x or "nan" in x for x in rows)
    ends = ("low", "high", "difference_low", "difference_high")
    assert {row[x] for row in table("out/summary.csv") for x in ends} == {""}
    ax = dmfp.load_results("out").plot(Figure().subplots())
    assert not any(len(path.vertices) for band in ax.collections for path in band.get_paths())

    assert command(f"{line} --seeds 2") == 0
    assert min(float(row["low"]) for row in table("out/summary.csv")) == 0


@pytest.mark.parametrize(("is_sweep", "top"), [(False, 4), (True, 4), (True, 100)])
def test_wide_intervals_do_not_flatten_the_means(is_sweep, top):
    mean = np.array([1.0, top])
    line = Line("a", [1, 2] if is_sweep else np.array([1, 2]), mean, mean - 1e9, mean + 1e9)
    looks = looks_of({line.label: ""})
    ax = Chart([Panel("", "x", "y", [line])], is_sweep, looks).draw(Figure().subplots())
    ax.figure.draw_without_rendering()
    low, high = (ax.transData + ax.transAxes.inverted()).transform([[1, 1], [2, top]])[:, 1]
    assert 0 < low < high - 0.3 < 0.7


def test_tensorboard_has_the_summarys_interval_and_none_for_one_seed():
    def last_points(seeds):
        given = {"seeds": seeds, "episodes": 20, "workers": 1, "out": "out"}
        row = dmfp.compare("psrl", "dmfp/RiverSwim-v0", **given).summary.iloc[0]
        band = scalars("out/psrl/mean")
        ends = [band[f"over_seeds/cumulative_regret_{end}"][-1][1] for end in ("low", "high")]
        return ends, [row.low, row.high]

    np.testing.assert_allclose(*last_points(2), 1e-6)
    assert np.isnan(last_points(1)).all()
