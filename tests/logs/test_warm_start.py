import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from commands import dmfp as command
from commands import episodes, snapshot
from gymnasium import spaces

import dmfp
from dmfp import InputError, Task, make_agent, warm_start
from dmfp_agents.registry import TABULAR
from dmfp_core.run.env_table import read_table
from dmfp_core.run.loop import Loop
from dmfp_scripts.benchmarks.logged import logged

pytestmark = pytest.mark.usefixtures("here")
COLUMNS = ["episode", "state", "action", "reward", "next_state", "terminated"]
SMALL = Task(spaces.Discrete(4), spaces.Discrete(3))
RIVER = "dmfp/RiverSwim-v0"


def frame(*rows):
    return pd.DataFrame(rows, columns=COLUMNS)


CORRIDOR = frame((0, 0, 1, 0.0, 1, False), (0, 1, 1, 0.0, 2, False), (0, 2, 1, 1.0, 3, True))


def random_log(name, count, seed=0):
    env = gym.make(name)
    return logged(read_table(env), Task.of(env).time_limit, "random", count, seed)


@pytest.fixture(scope="module")
def lake():
    return random_log("FrozenLake-v1", 400)


@pytest.fixture(scope="module")
def river():
    return random_log(RIVER, 20)


def by_code(agent, table):
    return table[np.argsort([int(code, 16) for code in agent.state_dict()["codes"]])]


@pytest.mark.parametrize("name", TABULAR)
def test_a_log_of_every_pair_of_a_maze_leaves_less_regret_than_a_cold_start(name):
    env = gym.make("FrozenLake-v1", is_slippery=False, max_episode_steps=12)
    table = env.unwrapped.P
    rows = [
        (s, a, *table[s][a][0][1:]) for s in table if s not in (5, 7, 11, 12, 15) for a in range(4)
    ]
    log = frame(*((i, s, a, r, t, end) for i, (s, a, t, r, end) in enumerate(rows * 30)))
    warm, cold = (dmfp.train(name, env, 10, 0, log=x).regret.sum() for x in (log, None))
    assert warm < cold / 2


def test_the_belief_has_the_logs_counts_by_stage(lake):
    agent = make_agent("psrl", gym.make("FrozenLake-v1"), 0, stage_dependent=True, horizon=5)
    warm_start(agent, lake)
    counts = np.zeros((5, 16 * 4, 17))
    stage, outcome = (
        lake.groupby("episode").cumcount() % 5,
        lake.next_state.mask(lake.terminated, 16),
    )
    np.add.at(counts, (stage, 4 * lake.state + lake.action, outcome), 1)
    assert np.array_equal([x.toarray() for x in agent.belief.tables().counts], counts)


@pytest.mark.parametrize("limit", [None, 50])
def test_cuts_are_no_time_limit_and_a_row_without_an_outcome_teaches_nothing(limit):
    agent = make_agent("dmfp", Task(SMALL.observation_space, SMALL.action_space, limit), 0)
    log = pd.DataFrame({"episode": np.arange(30) // 3, "state": [0, 1, 2] * 10})
    warm_start(agent, log.assign(action=0, reward=[0, 0, 9] * 10), episodes_end="truncated")
    assert (agent.episode_clock.limit, agent.horizon) == (limit, limit or 200)
    assert agent.belief.model().visits.sum() == 20
    assert agent.belief.reward_range == (0, 1)


def test_the_hope_does_not_grow_with_the_length_of_a_log_also_after_saving():
    class Watched(dmfp.BonusAgent):
        def bonus(self, model):
            self.seen = model.hope.max() * (model.mass.max() + 1)
            return 0.0

    def after(count):
        rows = [(0, 0, 0, 1.0, 1, False), (0, 1, 0, 0.0, 2, False), (0, 2, 0, 0.0, 0, False)]
        first, second = (make_agent(Watched, SMALL, 0, horizon=20) for _ in range(2))
        warm_start(first, frame(*rows * count))
        second.load_state_dict(first.state_dict())
        second.act(0)
        return second.seen

    assert after(1000) == pytest.approx(after(2))


@pytest.mark.parametrize(("name", "options"), [("q-learning", {}), ("ucb-q", {"scale": 0})])
def test_model_free_values_are_those_of_the_logs_frequencies(name, options, river):
    river = river[river.state.isin([0, 1]) & river.next_state.isin([0, 1])]
    river = river.assign(episode=np.arange(len(river)), reward=river.reward + river.state / 2)
    moves = pd.crosstab([river.state, river.action], river.next_state, normalize="index")
    paid = river.groupby(["state", "action"]).reward.mean()
    arrays = moves.to_numpy().reshape(2, 2, 2), paid.to_numpy().reshape(2, 2)
    env = dmfp.from_arrays(*arrays, layout="state-first")
    agent = make_agent(name, env, 0, **options)
    warm_start(agent, river)
    for table in agent.tables:
        expected = env.unwrapped.mdp.optimal_q(None, 0.95)
        assert by_code(agent, getattr(agent, table)) == pytest.approx(expected)


def test_a_table_for_each_step_stops_at_the_horizon():
    agent = make_agent("ucb-q", SMALL, 0, stage_dependent=True, horizon=2)
    warm_start(agent, frame(*[(0, 0, 0, 1.0, 0, False)] * 4))
    assert by_code(agent, agent.q)[:, 0].tolist() == [2, 1]


def test_a_second_log_is_weighed_against_the_first():
    agent = make_agent("q-learning", SMALL, 0)
    warm_start(agent, frame(*((i, 0, 0, 1.0, 0, True) for i in range(3))))
    warm_start(agent, frame((0, 0, 0, 5.0, 0, True)))
    assert agent.q[0, 0] == 2


def test_a_users_rule_is_replayed_unless_it_keeps_tables_of_its_own():
    class Plain(dmfp.ModelFreeAgent):
        def choose(self, state):
            return self.greedy(self.q[state], state)

        def update(self, state, action, reward, next_state):
            ahead = 0 if next_state is None else self.q[next_state].max()
            self.q[state, action] = reward + ahead / 2

    class Summing(Plain):
        tables = ("q", "paid")

        def update(self, state, action, reward, next_state):
            self.paid[state, action] += reward

    plain, summing = make_agent(Plain, SMALL), make_agent(Summing, SMALL)
    for agent in plain, summing:
        warm_start(agent, CORRIDOR)
    assert plain.q[:3, 1].tolist() == [0.25, 0.5, 1]
    assert plain.visits.sum() == 3
    assert summing.paid.sum() == 1


class Listener(dmfp.Agent):
    def act(self, observation, action_mask=None):
        return 0

    def observe(self, *transition):
        self.heard = [*getattr(self, "heard", []), transition]


def test_any_agent_observes_the_elements_of_its_spaces():
    place = spaces.Dict(y=spaces.Discrete(3, start=-1), x=spaces.Discrete(9))
    agent = make_agent(Listener, Task(place, spaces.MultiDiscrete([2, 3])))
    log = pd.DataFrame({"x": [8.0, 7.0], "y": [-1, 0], "a": [True, False], "b": 2, "reward": 4})
    warm_start(agent, log, state=("x", "y"), action=("a", "b"))
    ((state, action, *rest),) = agent.heard
    assert (state, action.tolist()) == ({"x": 8, "y": -1}, [1, 2])
    assert rest == [4, {"x": 7, "y": 0}, False, True]


@pytest.mark.parametrize("name", ["dmfp", "q-learning"])
@pytest.mark.parametrize(
    ("column", "value", "message"),
    [("state", 9, "row 3 .* state 9"), ("action", 3, "row 3 .* action 3"), ("action", "up", "up")],
)
def test_a_row_outside_the_spaces_is_refused_before_any_is_learned(name, column, value, message):
    log = CORRIDOR.assign(episode=range(3)).astype({column: object})
    log.loc[2, column] = value
    agent = make_agent(name, SMALL, 0)
    with pytest.raises(InputError, match=message):
        warm_start(agent, log)
    assert agent.state_dict()["codes"] == []


@pytest.mark.parametrize(
    ("name", "options"),
    [("psrl", {}), ("q-learning", {"epsilon": 1}), ("ucb-q", {"stage_dependent": True})],
)
def test_allowed_restricts_the_states_that_it_names_and_no_other(name, options):
    agent = make_agent(name, SMALL, 0, horizon=3, **options)
    warm_start(agent, CORRIDOR.assign(reward=0.0), allowed={0: [0, 1]})

    def taken(state):
        return {agent.abandon_episode() or agent.act(state) for _ in range(60)}

    assert 2 in taken(1) - taken(0)


def train(folder, **arguments):
    return dmfp.train("psrl", RIVER, out=folder, progress=False, **{"episodes": 2} | arguments)


@pytest.mark.parametrize("fails_at_once", [False, True])
def test_a_resumed_run_needs_no_log_and_learns_it_once(river, monkeypatch, fails_at_once):
    river.to_csv("log.csv", index=False)
    whole = train("whole", episodes=4, log=river)
    line = f"train --agent psrl --env {RIVER} --episodes 2 --log log.csv --out part"
    with monkeypatch.context() as patch:
        if fails_at_once:
            patch.setattr(Loop, "play", lambda *_: Path("absent").read_text())
        assert command(line) == fails_at_once
    Path("log.csv").unlink()
    assert command("train --resume part --episodes 4") == 0
    assert episodes("part") == episodes("whole")
    agent = dmfp.load_agent("part", gym.make(RIVER))
    assert agent.belief.model().visits.sum() == len(river) + whole.steps.sum()
    part, whole = (json.loads(Path(x, "config.json").read_text()) for x in ("part", "whole"))
    assert (part["log"], whole["log"]) == ("log.csv", "<DataFrame>")
    assert part["fingerprint"]["log"] == whole["fingerprint"]["log"]
    assert dmfp.train(resume="whole", episodes=5).steps.size == 5


def test_another_log_is_not_taken_for_the_runs_own(river):
    river.to_csv("log.csv", index=False)
    train("warm", log=Path("log.csv"))
    train("cold")
    river[:100].to_csv("log.csv", index=False)
    before = snapshot(".")
    with pytest.raises(InputError, match="the log has changed"):
        dmfp.train(resume="warm", log="log.csv")
    with pytest.raises(InputError, match="leave out `log`"):
        dmfp.train(resume="cold", log="log.csv")
    with pytest.raises(InputError, match="absent"):
        dmfp.train(resume="warm", log="absent.csv")
    with pytest.raises(InputError, match="action 7"):
        train("warm", log=river.assign(action=7), overwrite=True)
    assert snapshot(".") == before
    again = dmfp.train(resume="warm", on_change="redo")
    assert again.agent.belief.model().visits.sum() == 100 + again.steps.sum()


def test_the_benchmark_prints_the_ratio_that_training_gives(capsys):
    line = "--agents ce --tasks frozen-lake --logs random --log-episodes 400 --episodes 5 --seeds 1"
    assert command(f"benchmark warm-start {line} --workers 1") == 0
    warm, cold = (
        dmfp.train("ce", "FrozenLake-v1", 5, 2000, log=log, regret="gaps").regret.sum()
        for log in (random_log("FrozenLake-v1", 400, 2000), None)
    )
    assert f" {warm / cold:.2f} |" in capsys.readouterr().out
