"""Model-based agents on observations that are quantities, as a user meets them."""

import json

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from commands import dmfp as command
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit, TransformObservation
from hypothesis import given, settings
from hypothesis import strategies as st

import dmfp
from dmfp_agents.registry import MODEL_BASED
from dmfp_core.neighbours import memory

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


class Line(gym.Env):
    """Walk right from about 0 to past 1, where 1 is paid. Each step right has a `cost`."""

    observation_space, action_space = spaces.Box(-1e10, 1e10, (1,)), spaces.Discrete(2)

    def __init__(self, cost=0.0, stride=0.25):
        self.cost, self.stride = cost, stride

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(0, 0.1, 1).astype("f")
        return self.x, {}

    def step(self, action):
        self.x[:] = max(self.x[0] + self.stride * (2 * action - 1), 0.05 * self.np_random.random())
        return self.x, (self.x[0] > 1) - self.cost * action, bool(self.x[0] > 1), False, {}


def line(limit=12, **terms):
    return TimeLimit(Line(**terms), limit)


class Queues(gym.Env):
    """Serve one of two. Those who wait in the second cost three times as much."""

    observation_space, action_space = spaces.MultiDiscrete([16, 16]), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.waiting = self.np_random.integers(0, 12, 2)
        return self.waiting, {}

    def step(self, action):
        served, came = self.np_random.poisson(2.5), self.np_random.poisson(1, 2)
        self.waiting = ((self.waiting - served * (np.arange(2) == action)).clip(0) + came).clip(
            0, 15
        )
        return self.waiting, -float(self.waiting @ [1, 3]), False, False, {}


def queues():
    return TimeLimit(Queues(), 25)


def greedy(agent, env, episodes=5, **more):
    return dmfp.evaluate(agent, env, episodes, seed=1, **more).returns.mean()


@pytest.mark.parametrize("name", MODEL_BASED)
def test_every_planner_learns_and_a_saved_one_goes_on_alike(name, tmp_path):
    run = dmfp.train(name, line(), steps=70, seed=0)
    dmfp.save_agent(run.agent, tmp_path / "agent")
    agents = run.agent, dmfp.load_agent(tmp_path / "agent", line())
    assert greedy(run.agent, line()) == 1
    first, again = (dmfp.train(agent, line(), steps=60, seed=1) for agent in agents)
    assert first.steps.tolist() == again.steps.tolist()
    assert first.returns[-5:].mean() > 0.7


def test_a_users_plan_is_followed_and_made_once_an_episode():
    class Lazy(dmfp.TabularAgent):
        calls = 0

        def plan(self, model):
            self.calls += 1
            return self.solve(model, np.array([[1.0], [0.0]]))

    agent = dmfp.train(Lazy, line(), 8, seed=0).agent
    calls = agent.calls
    assert dmfp.train(agent, line(), 5, seed=1).returns.tolist() == [0] * 5
    assert agent.calls == calls + 5


def test_it_pays_to_look_for_a_reward_that_it_has_not_seen():
    env = line(60, cost=0.01, stride=0.04)
    assert greedy(dmfp.train("dmfp", env, steps=400, seed=0).agent, env) > 0.7
    assert not (dmfp.train(("ce", {"tail": 0}), env, steps=400, seed=0).returns > 0).any()


class Savings(gym.Env):
    """Paying 1 adds 1 / 200 to the income of every later step. That repays no discounted plan."""

    observation_space, action_space = spaces.Box(0, np.inf, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.income = self.np_random.uniform(0, 2)
        return [self.income], {}

    def step(self, action):
        self.income += action / 200
        return [self.income], self.income - action, False, False, {}


def test_it_looks_as_far_ahead_as_the_task_pays():
    agent, rng = dmfp.make_agent("dmfp", TimeLimit(Savings(), 600), 0), np.random.default_rng(0)
    for income in np.linspace(0, 5, 300):  # under masks an action is held for one step
        action, mask = int(rng.integers(2)), [True, income < 4.9]
        arrived = [income + action / 200]
        agent.observe([income], action, income - action, arrived, False, False, mask)
    assert [agent.exploit([1.0], step) for step in (0, 300, 450)] == [1, 1, 0]


def test_cart_pole_is_learned_in_any_units_among_constants_noise_and_categories():
    rng, box = np.random.default_rng(0), spaces.Box(-np.inf, np.inf, (7,), float)

    def shown(x):
        numbers = np.r_[x * [1e-6, 1, 1e6, 1] + [0, 1e4, 0, 0], 5.0, 100 * rng.normal(size=2)]
        return {"numbers": numbers, "more": (int(rng.integers(3)),)}

    space = spaces.Dict(numbers=box, more=spaces.Tuple([spaces.Discrete(3)]))
    env = TransformObservation(gym.make("CartPole-v1", max_episode_steps=150), shown, space)
    run = dmfp.train("dmfp", env, steps=900, seed=0)
    assert greedy(run.agent, env, 3) > 120  # random play earns 22
    assert {f"observation['numbers'][{i}]" for i in (4, 5, 6)} <= set(
        run.agent.by_neighbours.ignored()
    )


class Dial(gym.Env):
    """Set the dial to the reading, or under category 1 to its opposite."""

    observation_space = spaces.Tuple([spaces.Box(-1, 1, ()), spaces.Discrete(2)])
    action_space = spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = np.float32(self.np_random.uniform(-1, 1)), int(self.np_random.integers(2))
        return self.shown, {}

    def step(self, action):
        assert action in self.action_space
        return self.shown, -abs(action[0] - self.shown[0] * (-1) ** self.shown[1]), True, False, {}


def test_a_category_changes_what_a_quantity_means_and_continuous_actions_get_levels():
    agent = dmfp.train("dmfp", Dial(), 500, seed=0).agent
    for category, sign in enumerate([1, -1]):
        chosen = [agent.exploit((x, category))[0] for x in (-0.95, -0.5, 0.0, 0.5, 0.95)]
        assert chosen == [sign * x for x in (-1, -0.5, 0, 0.5, 1)]


def test_a_log_of_any_actions_between_the_levels_teaches_it():
    rng = np.random.default_rng(0)
    x, action = rng.uniform(-1, 1, (2, 600))
    rows = {
        "state": list(zip(x, [0] * 600, strict=True)),
        "action": action,
        "reward": -abs(action - x),
    }
    dmfp.warm_start(
        agent := dmfp.make_agent("dmfp", Dial(), 0),
        pd.DataFrame(rows | {"episode": range(600), "terminated": True}),
    )
    assert [agent.exploit((x, 0))[0] for x in (-0.9, 0.0, 0.5)] == [-1, 0, 0.5]
    assert agent.act((0.5, 0)) in Dial.action_space


def test_a_run_starts_from_a_file_with_a_column_for_each_number(tmp_path):
    x, action = np.random.default_rng(0).uniform(-1, 1, (2, 300))
    rows = {"State 1": 0, "state_0": x, "action": action, "reward": -abs(action - x)}
    pd.DataFrame(rows | {"terminated": True}).to_csv(tmp_path / "log.csv", index=False)
    assert dmfp.train("dmfp", Dial(), 1, 0, log=tmp_path / "log.csv").agent.exploit((-0.9, 0)) == -1


def test_it_plans_round_an_action_that_a_mask_rules_out():
    class Gated(gym.Env):
        """Action 1 leads on to where action 0 would pay, but that is barred on the right."""

        observation_space, action_space = spaces.Box(-1, 1, (2,)), spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.x = np.array([self.np_random.uniform(-1, 1), 0], "f")
            return self.x, {}

        def action_masks(self):
            return np.array([self.x[1] == 0 or self.x[0] < 0, True])

        def step(self, action):
            assert self.action_masks()[action]
            if self.x[1] == 0 and action:
                self.x = self.x + np.float32([0, 1])
                return self.x, 0.0, False, False, {}
            return self.x, (1 + 2.0 * self.x[1]) * (action == 0), True, False, {}

    agent = dmfp.train("dmfp", Gated(), 200, 0, action_masks=True).agent
    assert [agent.exploit(np.array([x, 0])) for x in (-0.5, 0.5)] == [1, 0]


def test_whole_numbers_borrow_where_they_are_quantities_and_resume_exactly(tmp_path):
    whole = dmfp.train("dmfp", queues(), 32, 0)
    dmfp.train("dmfp", queues(), 16, 0, out=tmp_path / "run")
    resumed = dmfp.train(env=queues(), resume=tmp_path / "run", episodes=32)
    assert resumed.returns.tolist() == whole.returns.tolist()
    alone = dmfp.train(("dmfp", {"neighbours": False}), queues(), 32, 0)
    assert greedy(whole.agent, queues(), 10) > greedy(alone.agent, queues(), 10)
    assert [whole.agent.exploit(np.array(x)) for x in ([9, 0], [3, 9], [8, 8])] == [0, 1, 1]
    files = dmfp.inspect(tmp_path / "run", queues(), method="certainty-equivalent", samples=4).files
    assert [x.name for x in files] == ["q.csv", "q.png", "maps.png"]


@pytest.mark.parametrize("task", ["shuffled", "lake"])
def test_labels_and_mazes_are_played_as_by_a_table(task):
    order = np.random.default_rng(0).permutation(256).reshape(16, 16)
    inner, label = queues(), lambda x: order[tuple(x)]
    if task == "lake":
        inner, label = gym.make("FrozenLake8x8-v1"), lambda x: 2 * x - x % 8
    env = TransformObservation(
        inner, lambda x: np.array(divmod(label(x), 16)), Queues.observation_space
    )
    runs = [dmfp.train(("dmfp", {"neighbours": x}), env, steps=1100, seed=0) for x in (True, False)]
    assert runs[0].returns.tolist() == runs[1].returns.tolist()
    assert runs[0].steps.tolist() == runs[1].steps.tolist()


def test_a_run_resumes_exactly_after_its_memory_has_been_thinned(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "CAPACITY", 64)
    whole = dmfp.train("psrl", line(), 40, 0)
    dmfp.train("psrl", line(), 20, 0, out=tmp_path / "run")
    resumed = dmfp.train(env=line(), resume=tmp_path / "run", episodes=40)
    assert resumed.steps.tolist() == whole.steps.tolist()
    assert whole.agent.belief.memory.size <= 64 < whole.steps.sum()


@given(st.integers(0, 10**6), st.integers(1, 45), st.integers(1, 3), st.sampled_from([0, 0.3, 1]))
@settings(max_examples=12)
def test_any_few_transitions_give_a_model_and_an_allowed_action(seed, steps, actions, ends):
    rng = np.random.default_rng(seed)
    size, unit = rng.choice([0, 1e-30, 1, 1e30], 3), rng.choice([0, 1e-30, 1e30])
    agent = dmfp.make_agent("dmfp", dmfp.Task(spaces.Box(-1, 1, (3,)), spaces.Discrete(actions)), 0)
    for _ in range(steps):
        x, arrived = size * rng.normal(size=(2, 3)).round(seed % 3)
        agent.observe(x, agent.act(x), unit * rng.normal(), arrived, rng.random() < ends, False)
    model = agent.belief.model()
    assert np.isfinite([model.reward_mean, model.reward_variance]).all()
    assert model.transitions().sum(axis=1).max() <= 1 + 1e-9
    assert agent.exploit(x, action_mask=np.arange(actions) == actions - 1) == actions - 1


def test_the_command_judges_its_run_and_maps_it(here, capsys):
    assert command("train --env CartPole-v1 --steps 500 --horizon 60 --out pole") == 0
    said = capsys.readouterr().out
    assert "better than random play, which earns 2" in said and "not clearly" not in said
    assert "% of its last steps were in states never seen before" in said
    assert command("inspect pole --dimensions 2 3 --samples 3") == 0
    table = pd.read_csv(here / "pole/inspect/q.csv")
    assert (here / "pole/inspect/maps.png").exists()
    upright, fallen = (
        table[x]["mean"].mean()
        for x in (abs(table["observation[2]"]) < 0.03, abs(table["observation[2]"]) > 0.15)
    )
    assert fallen < upright <= 60
    with pytest.raises(dmfp.InputError, match="from 0 to 3"):
        dmfp.inspect("pole", dimensions=(0, 4))


@pytest.mark.parametrize("name", ["dmfp", "q-learning", "dqn"])
def test_a_run_that_learns_nothing_says_so(name):
    class Lottery(gym.Env):
        observation_space, action_space = spaces.Discrete(10**4), spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            return int(self.np_random.integers(10**4)), {}

        def step(self, action):
            return 0, self.np_random.random(), True, False, {}

    found = dmfp.train(name, Lottery(), 120, seed=0).judge()
    assert (found.standing, found.random_return) == (
        "not clearly better",
        pytest.approx(0.5, abs=0.1),
    )
    assert found.new_share > 0.9
    assert dmfp.train(name, "dmfp/Chain-v0", 10, seed=0).judge().new_share < 0.1


@pytest.mark.parametrize(
    ("observations", "actions", "options", "remedy"),
    [
        (spaces.Box(0, 1, (65,)), spaces.Discrete(2), {}, "at most 64.*bayes-ucbdqn"),
        (spaces.Box(0, 1, (84, 84, 3)), spaces.Discrete(2), {}, "bayes-ucbdqn"),
        (Line.observation_space, spaces.Box(0, 1, (4,)), {}, "action_bins"),
        (Line.observation_space, spaces.Box(-1e10, 1e10, (1,)), {}, "infinity"),
        (Line.observation_space, spaces.Discrete(500), {}, "action_bins"),
        (spaces.Discrete(3), spaces.Box(0, 99, (3,), int), {}, "action_bins"),
        (Line.observation_space, spaces.Discrete(2), {"reward_noise": 0}, "reward_noise.*bins"),
        (Line.observation_space, spaces.Discrete(2), {"constants": "paper"}, "authors'.*bins"),
    ],
)
def test_what_it_cannot_take_is_refused_with_the_remedy(observations, actions, options, remedy):
    with pytest.raises(dmfp.InputError, match=remedy):
        dmfp.make_agent("psrl", dmfp.Task(observations, actions), **options)


@pytest.mark.parametrize("wrong", [[np.nan], [np.inf], [0.0, 0.0], ["0"], None])
def test_a_bad_observation_is_refused_and_teaches_nothing(wrong):
    agent = dmfp.make_agent("dmfp", line())
    with pytest.raises(dmfp.InputError, match="observation"):
        agent.observe([0.0], 0, 0.0, wrong, False, False)
    assert agent.new_share() is None


def test_a_released_run_with_bins_between_such_bounds_opens(tmp_path, monkeypatch):
    with monkeypatch.context() as release:
        release.setattr("dmfp_envs.bins.ENDLESS", np.inf)
        dmfp.train("q-learning", Line, 2, 0, bins=4, horizon=3, out=tmp_path / "run")
    config = json.loads((file := tmp_path / "run/config.json").read_text())
    del config["any_bounds"]
    file.write_text(json.dumps(config | {"format": 2, "fingerprint": {}}))
    assert dmfp.train(env=Line, resume=tmp_path / "run", episodes=4).steps.tolist() == [3] * 4


def test_bins_refuse_bounds_that_stand_for_infinity():
    with pytest.raises(dmfp.InputError, match=r"infinity; give `bounds`"):
        dmfp.make_env(Line, bins=10)
    assert dmfp.make_env(Line, bins=10, bounds=(0, 1e10)).reset(seed=0)[0] == [0]


@pytest.mark.parametrize(
    "space", [spaces.Discrete(900, start=100), spaces.MultiDiscrete([900], start=[100])]
)
def test_action_bins_thin_out_whole_numbers(space):
    class Order(Line):
        action_space = space

        def step(self, action):
            assert action in space
            return self.x, float(np.sum(action)), True, False, {}

    run = dmfp.train("dmfp", Order, 30, 0, action_bins=3)
    assert (set(run.returns), run.returns[-1]) == ({250, 550, 850}, 850)
