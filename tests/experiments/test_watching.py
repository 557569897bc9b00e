"""What a run records beside its episodes: exploration, maps and greedy returns."""

import io
import random
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from commands import episodes, scalars, table
from matplotlib.figure import Figure
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import dmfp
from dmfp_agents.registry import MODEL_BASED
from dmfp_core.acting.reporting import exploration

RIVER, LAKE = "dmfp/RiverSwim-v0", "FrozenLake-v1"


def maps(folder):
    """By tag and episode, as TensorBoard's own loader finds them."""
    events = EventAccumulator(str(folder), {"images": 0}).Reload()
    return {
        tag: {x.step: x.encoded_image_string for x in events.Images(tag)}
        for tag in events.Tags()["images"]
    }


def cells(png, shape):
    """The colour in the middle of each cell."""
    pixels, side = np.array(Image.open(io.BytesIO(png)).convert("RGB")), 240 // max(shape)
    return pixels[14 + side // 2 :: side, side // 2 :: side][: shape[0], : shape[1]].astype(int)


class Noting(gym.Wrapper):
    pairs = ()

    def step(self, action):
        self.pairs += ((self.unwrapped.s, action),)
        return self.env.step(action)


def test_the_counts_and_the_visits_are_those_of_the_steps_taken():
    env = Noting(gym.make(LAKE, is_slippery=False))
    dmfp.train("dmfp", env, 30, out="run", trust_wrappers="Noting")
    last = {tag: values[-1] for tag, values in scalars("run").items()}
    assert last["explore/states"] == (30, len({state for state, _ in env.pairs}))
    assert last["explore/pairs_tried"] == (30, len(set(env.pairs)))
    dmfp.train("ce", LAKE, 1, out="bare")
    assert scalars("bare")["explore/optimal_value"] == [(1, pytest.approx(0.7442, abs=1e-4))]
    drawn, visits = maps("run"), np.bincount([s for s, _ in env.pairs], minlength=16)
    assert {tag: [*x] for tag, x in drawn.items()} == {
        f"maps/{name}": [1, 3, 10, 30] for name in ("value", "uncertainty", "visits")
    }
    light = cells(drawn["maps/visits"][30], (4, 4)).sum(axis=2).ravel()
    assert ((light == 3 * 255) == (visits == 0)).all()
    assert (np.diff(light[visits.argsort(kind="stable")]) <= 0).all()
    green = cells(drawn["maps/value"][30], (4, 4))[..., 1].ravel()
    assert np.where(visits, green, 0).argmax() == 14  # beside the goal


@pytest.mark.parametrize("name", MODEL_BASED)
def test_every_planner_has_an_optimism_that_fades(name):
    agent = dmfp.train(name, RIVER, 3, 0).agent
    first = exploration(agent)["explore/optimism"]
    found = exploration(dmfp.train(agent, RIVER, 60, 1).agent)
    assert abs(found["explore/optimism"]) < first


def test_optimism_is_the_bonus_that_a_plan_expects_and_plans_are_counted():
    class Steady(dmfp.BonusAgent):
        calls, exploration, plans_made = 0, 0.5, None  # names that a user may well choose

        def bonus(self, model):
            self.calls += 1
            return 0.25

    found = exploration(agent := dmfp.train((Steady, {"tail": 0}), RIVER, 9, 0, horizon=6).agent)
    assert found["explore/optimism"] == pytest.approx(6 * 0.25)
    assert found["explore/plans"] == agent.calls


@pytest.mark.parametrize(
    ("env", "arguments"),
    [
        ("minigrid:MiniGrid-Empty-5x5-v0", {}),
        ("MountainCar-v0", {"horizon": 30}),
        ("MountainCar-v0", {"horizon": 30, "bins": 30}),
        ("Taxi-v4", {"horizon": 20, "wrapper": "TimeAwareObservation"}),
    ],
)
def test_a_resumed_run_has_the_maps_and_the_metrics_of_an_unbroken_one(env, arguments):
    given = arguments | {"eval_every": 2, "eval_episodes": 1}
    dmfp.train("dmfp", env, 5, out="whole", **given)
    dmfp.train("dmfp", env, 2, out="parts", **given)
    dmfp.train(resume="parts", episodes=5)
    assert maps("parts") == maps("whole")
    assert len(set(maps("whole")["maps/visits"].values())) == 3
    assert table("parts/metrics.csv") == table("whole/metrics.csv")


class Careless(gym.Wrapper):
    """It draws from the generators that the whole process shares."""

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, reward + random.random() + np.random.rand(), *rest  # noqa: NPY002


@pytest.mark.parametrize(
    ("agent", "env", "wrapper"),
    [
        ("psrl", LAKE, ()),
        ("q-learning", "Blackjack-v1", Careless),
        ("dmfp", "CartPole-v1", ("NormalizeObservation", "NormalizeReward")),
        ("boot-dqn", "CartPole-v1", ()),
    ],
)
def test_evaluating_changes_nothing_in_the_learning(agent, env, wrapper):
    def train(**given):
        random.seed(0), np.random.seed(0)  # noqa: NPY002
        return dmfp.train(agent, env, 8, 0, wrapper=wrapper, eval_episodes=1, **given)

    plain, recorded, in_memory = train(out="a"), train(out="b", eval_every=3), train(eval_every=3)
    assert episodes("a") == episodes("b")
    assert (in_memory.returns == plain.returns).all()
    assert plain.evaluations.empty
    found = recorded.evaluations
    assert found.equals(in_memory.evaluations)
    assert found[["episode", "steps"]].values.tolist() == [
        [n, plain.steps[:n].sum()] for n in (3, 6)
    ]
    assert np.allclose(scalars("b")["eval/return"], found[["episode", "return"]])


def test_the_last_episode_is_recorded_until_the_run_goes_on():
    def recorded():
        return [step for step, _ in scalars("run")["explore/plans"][39:]]

    dmfp.train("ce", RIVER, 43, out="run", horizon=2)
    dmfp.train(resume="run")
    assert recorded() == [40, 42, 43]
    dmfp.train(resume="run", episodes=45)
    assert recorded() == [40, 42, 44, 45]


@pytest.mark.filterwarnings("ignore:no regret")
def test_a_task_that_is_drawn_as_it_is_made_is_evaluated_on_the_same_draw():
    prizes = iter(range(1, 99))

    def draw():
        return dmfp.from_arrays(np.ones((1, 1, 1)), [[next(prizes)]], horizon=1)

    run = dmfp.train("ce", draw, 1, eval_every=1)
    assert run.evaluations["return"].item() == run.returns[0]


def test_an_evaluation_is_greedy_play():
    run = dmfp.train("psrl", LAKE, 60, 0, eval_every=60, eval_episodes=40)
    greedy = dmfp.evaluate(run.agent, LAKE, 40, seed=0).returns.mean()
    assert run.evaluations["return"].item() == pytest.approx(greedy)
    env = gym.make(LAKE)
    with pytest.raises(dmfp.InputError, match="a new environment from each call"):
        dmfp.train("psrl", lambda: env, 1, eval_every=1)


def test_a_comparison_has_its_metrics_curves_schedules_and_ranking():
    agents = {"lazy": "dmfp", "eager": ("dmfp", {"fixed_policy": True}), "Q": "q-learning"}
    given = {"seeds": 3, "episodes": 10, "eval_every": 5, "eval_episodes": 1, "workers": 1}
    result = dmfp.compare(agents, [RIVER, LAKE, "Blackjack-v1"], out="out", **given)
    metrics, runs = result.metrics, result.runs
    assert metrics.equals(dmfp.load_results("out").metrics)
    own = metrics.query("agent == 'lazy' and env == @LAKE and seed == 1")
    rows = table("out/FrozenLake-v1/lazy/seed-1/metrics.csv")
    assert own["tag"].tolist() == [x["tag"] for x in rows]
    assert np.allclose(own["value"], [float(x["value"]) for x in rows])
    schedules = dict(result.summary[["agent", "schedule"]].dropna().values)
    assert schedules == {"lazy": "on news, patched", "eager": "each episode"}

    def line(**asked):
        axes = result.plot(Figure().subplots(3), **asked)
        return next(x for x in axes[0].lines if x.get_label() == "lazy")

    states = metrics.query("agent == 'lazy' and env == @RIVER and tag == 'explore/states'")
    means = states.groupby("episode")["value"].mean()
    assert np.allclose(line(y="explore/states").get_data(), [means.index, means])
    assert [line(x=x).get_xdata()[-1] for x in ("episode", "steps")] == [10, 200]
    overview = scalars("out/_means/lazy")
    assert min(overview) == "comparison/cumulative_regret/FrozenLake-v1"
    assert np.allclose(overview["details/explore/states/RiverSwim-v0"], [*means.items()])

    ranked, regret = result.aggregate(baseline="Q"), runs.groupby(["agent", "env"])["regret"].mean()
    assert ranked["improvement"].is_monotonic_decreasing
    row, ratios = ranked.set_index("agent").loc["lazy"], (regret["lazy"] / regret["Q"]).dropna()
    assert row["regret_ratio"] == pytest.approx(ratios.prod() ** 0.5)
    scores = runs.assign(score=(-runs["regret"]).fillna(runs["return"]))
    met = scores.query("agent == 'lazy'").merge(scores.query("agent == 'Q'"), on="env")
    assert row["improvement"] == pytest.approx((np.sign(met.score_x - met.score_y).mean() + 1) / 2)
    with pytest.raises(dmfp.InputError, match="the nearest is 'lazy'"):
        result.aggregate("lasy")


def test_a_budget_of_steps_is_drawn_by_either_axis_and_colours_follow_the_agent():
    def lines(agents, x):
        result = dmfp.compare(agents, RIVER, seeds=1, steps=100, workers=1)
        assert "schedule" not in result.summary
        return {x.get_label(): x for x in result.plot(Figure().subplots(), x=x).lines}

    first = lines({"mine": ("ce", {"tail": 1}), "ce": "ce", "dmfp": "dmfp"}, "episode")
    second = lines({"beb": "beb", "DMFP": "dmfp"}, "steps")
    assert (first["dmfp"].get_xdata()[-1], second["DMFP"].get_xdata()[-1]) == (5, 100)
    assert first["dmfp"].get_color() == second["DMFP"].get_color()
    assert len({x.get_color() for x in first.values()}) == 3


def test_a_failed_runs_traceback_is_shown_once_and_kept_until_it_is_mended():
    class Brittle(dmfp.BonusAgent):
        def bonus(self, model):
            return 1 / Path("mended").exists()

    given = {"seeds": 2, "episodes": 1, "workers": 1, "out": "out"}
    with pytest.warns(UserWarning, match="failed") as shown:
        dmfp.compare([Brittle, "ce"], RIVER, **given)
    assert ["in bonus" in str(x.message) for x in shown] == [True, False]
    assert Path("out/failures.txt").read_text().count("in bonus") == 2
    Path("mended").touch()
    assert not dmfp.compare([Brittle, "ce"], RIVER, **given).failures
    assert not Path("out/failures.txt").exists()


def test_an_array_reward_and_an_old_gym_environment_are_told_the_remedy():
    paying_twice = gym.wrappers.TransformReward(gym.make(LAKE), lambda r: np.array([r, r]))
    with pytest.raises(dmfp.InputError, match="TransformReward"):
        dmfp.train("ce", paying_twice, 1)
    old = type("Env", (), {"__module__": "gym.core", "step": None})
    for env in old(), old:
        with pytest.raises(dmfp.InputError, match=r"old package gym.*shimmy"):
            dmfp.train("ce", env, 1)
