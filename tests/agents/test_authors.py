"""The authors' settings against plain NumPy twins of their algorithms, and on awkward tasks."""

import math

import gymnasium as gym
import numpy as np
import pytest
import toy_envs
from authors import AUTHORS
from commands import dmfp as command
from commands import table
from gymnasium.spaces import Discrete
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from twins import dense

import dmfp
from dmfp import InputError, Task, load_agent, make_agent, save_agent, train
from dmfp_agents.registry import MODEL_BASED, TABULAR, agent_class, options_class
from dmfp_agents.tabular import rlsvi, ucbvi
from dmfp_core.options import choices
from dmfp_core.planning.backward import Pass
from dmfp_core.planning.clipped import plan_clipped
from dmfp_core.planning.merged import merged, plan_merged
from dmfp_core.planning.objective import Objective

S, A, H = 3, 2, 3
TASK, RIVER = Task(Discrete(S), Discrete(A), H, (0, 1)), "dmfp/RiverSwim-v0"
every_setting = pytest.mark.parametrize(("name", "constants"), AUTHORS)
few = settings(max_examples=6)


class History:
    """Random transitions, of which the pair (2, 1) has none, with their counts and rewards."""

    def __init__(self, agent, seed, layers=1):
        self.agent, self.rng = agent, np.random.default_rng(seed)
        self.counts, self.paid = np.zeros((layers, S, A, S)), np.zeros((layers, S, A))
        for state in range(S):
            agent.belief.experience.admit(state)

    def add(self, episodes, extra=0):
        states, actions, nexts = (self.rng.integers(x, size=episodes * H) for x in (S, A, S))
        actions, rewards = actions * (states != 2), self.rng.random(episodes * H) / 4 + extra
        layers = np.arange(episodes * H) % len(self.counts)
        pairs = (states * len(self.counts) + layers) * A + actions
        order = pairs.argsort()
        self.agent.belief.add_sorted(pairs[order], nexts[order], rewards[order])
        np.add.at(self.counts, (layers, states, actions, nexts), 1)
        np.add.at(self.paid, (layers, states, actions), rewards)
        self.agent.abandon_episode()
        return self.counts.sum(axis=3)


def recorded_q(module, agent, monkeypatch):
    """The action values [H, S, A] of the agent's next plan."""
    found = []

    def recording(model, objective, form, cap):
        return plan_clipped(model, objective, lambda *x: found.append(form(*x)) or found[-1], cap)

    with monkeypatch.context() as patch:
        patch.setattr(module, "plan_clipped", recording)
        agent.policy()
    return np.array(found[::-1]).swapaxes(1, 2)


@pytest.mark.parametrize("kind", ["hoeffding", "bernstein"])
def test_ucbvi_is_azars_algorithm(kind, monkeypatch):
    agent = make_agent("ucbvi", TASK, 0, constants="paper", bonus=kind, total_episodes=50)
    history, q, log = History(agent, 0), np.full((H, S, A), 3.0), math.log(5 * S * A * 50 * H / 0.1)
    kept = 0
    for episodes, extra in (0, 0), (5, 0), (300_000, 0), (2000, 0.75), (2000, 0):
        n, v = history.add(episodes, extra)[0].clip(1), np.zeros(S)
        p, tried = history.counts[0] / n[..., None], history.counts[0].any(axis=2)
        for h in reversed(range(H)):
            variance = (p @ v**2 - (p @ v) ** 2).clip(0)
            b = np.sqrt(8 * log * variance / n) + 14 * H * log / (3 * n) + np.sqrt(8 * H**2 / n)
            fresh = (
                history.paid[0] / n + p @ v + (b if kind == "bernstein" else 7 * H * log / n**0.5)
            )
            kept += (tried & (q[h] < fresh) & (q[h] < H)).sum()
            q[h] = np.where(tried, np.minimum(q[h], fresh), H)
            v = q[h].max(axis=1)
        np.testing.assert_allclose(recorded_q(ucbvi, agent, monkeypatch), q, atol=1e-7)
    assert kept  # the last episode's Q was sometimes the least


@pytest.mark.parametrize("kind", ["hoeffding", "bernstein"])
@pytest.mark.parametrize("layers", [1, H])
def test_ucbvi_as_in_tiapkins_experiments(kind, layers, monkeypatch):
    options = {"constants": "tiapkin", "bonus": kind, "stage_dependent": layers > 1}
    agent, q = make_agent("ucbvi", TASK, 0, **options), np.zeros((H, S, A))
    history = History(agent, 1, layers)
    for episodes in 2, 5, 200:
        visits, v = history.add(episodes), np.zeros(S)
        for h in reversed(range(H)):
            n, left = visits[h % layers], H - h
            m = n.clip(1)
            p = np.where(n[..., None], history.counts[h % layers] / m[..., None], 1 / S)
            b = np.sqrt((p @ v**2 - (p @ v) ** 2).clip(0) / m) + left / m
            b = np.minimum(b if kind == "bernstein" else left / (2 * m**0.5), left)
            q[h] = history.paid[h % layers] / m + np.where(n, b, left) + p @ v
            v = q[h].max(axis=1).clip(max=H)
        np.testing.assert_allclose(recorded_q(ucbvi, agent, monkeypatch), q, atol=1e-7)


@pytest.mark.parametrize(
    ("constants", "layers"), [("paper", H), ("paper", 1), ("tiapkin", 1), ("tiapkin", H)]
)
def test_rlsvi_plans_on_its_authors_estimates(constants, layers, monkeypatch):
    """Each stage has a draw of its own. Tiapkin's shrinks with the steps to go."""
    agent = make_agent("rlsvi", TASK, 0, constants=constants, stage_dependent=layers > 1)
    q = np.zeros((H, S, A))
    history, made_up = History(agent, 2, layers), constants == "tiapkin"
    for seed in range(10):
        agent.rng, visits, v = np.random.default_rng(seed), history.add(1), np.zeros(S)
        variance = S * H**3 * math.log(2 * H * S * A * (seed + 1)) / 2
        variance = (H**2 / 4 if made_up else variance) / (visits + 1)
        noise = np.random.default_rng(seed).normal(size=(H, A, S)) * variance.swapaxes(1, 2) ** 0.5
        n = (visits + made_up).clip(1)
        p, r = (history.counts + made_up / S) / n[..., None], history.paid / n
        for h in reversed(range(H)):
            q[h] = r[h % layers] + noise[h].T * (1 - made_up * h / H) + p[h % layers] @ v
            v = q[h].max(axis=1).clip(max=H if made_up else np.inf)
        if made_up:
            np.testing.assert_allclose(recorded_q(rlsvi, agent, monkeypatch), q)
        assert agent.policy()[0][::-1].argmax(axis=1).tolist() == q.argmax(axis=2).tolist()


@few
@given(st.integers(0, 10**6), st.sampled_from([1, H]))
def test_a_merged_mdp_takes_the_best_draw_of_each_pair_at_each_stage(seed, layers):
    agent, rng = make_agent("ce", TASK, 0, stage_dependent=layers > 1), np.random.default_rng(seed)
    History(agent, seed, layers).add(4)
    models, v = [agent.belief.model().sample(rng) for _ in range(3)], np.zeros(S + 1)
    draws = [(model.rows, model.reward_mean) for model in models]
    policy, value = plan_merged(*merged(draws), A, Pass(Objective(H, 0.9)))
    for k in range(H):
        qs = []
        for rows, reward in draws:
            p = np.zeros((reward.size, S + 1))
            owner = np.repeat(np.arange(reward.size), np.diff(rows.start))
            np.add.at(p, (owner, rows.successor), rows.probability)
            qs.append((reward + 0.9 * (p @ v).reshape(reward.shape))[(H - 1 - k) % layers])
        v[:S] = np.max(qs, axis=(0, 1))
        assert policy[k].argmax(axis=0).tolist() == np.max(qs, axis=0).argmax(axis=0).tolist()
    np.testing.assert_allclose(value, v[:S])


def bandit(name, rewards, **options):
    """Its range is [1, 3], so these are rewards of 1 + 2 r."""
    agent = make_agent(name, Task(Discrete(1), Discrete(2), 1, (1, 3)), 0, **options)
    for reward in rewards:
        agent.observe(0, 0, 1 + 2 * reward, 0, False, True)
    return agent, agent.belief.model()


def test_psrl_draws_a_mean_reward_as_the_normal_gamma_prior_has_it():
    """After 0, 0 and 1 the mean is 1/2, the weight 4, the shape 2, and the rate 1/2 + 1/3 + 1/6."""
    agent, model = bandit("psrl", (0, 0, 1), constants="paper")
    rng = np.random.default_rng(0)
    precision = rng.gamma([2, 1 / 2], [1, 2], (200_000, 2))
    means = rng.normal([1 / 2, 1], (precision * [4, 1]) ** -0.5)
    share = np.mean([agent.plan(model)[0, 0, 0] for _ in range(3000)])
    assert share == pytest.approx(np.mean(means[:, 0] > means[:, 1]), abs=0.03)
    drawn = [agent.belief.reward_model.with_drawn_noise(model, rng) for _ in range(1000)]
    ours = rng.normal(2, np.sqrt([x.reward_variance[0, 0, 0] for x in drawn]))
    assert stats.ks_2samp(ours, 1 + 2 * means[:, 0]).pvalue > 1e-3


def test_opsrl_draws_a_mean_reward_from_its_beta_law():
    agent, model = bandit("opsrl", (0, 0.5, 1, 1), constants="paper")
    drawn = np.array([agent.drawn_rewards(model).ravel() for _ in range(1000)])
    for rewards, law in zip(drawn.T, [(3.5, 2.5), (1, 1)], strict=True):
        assert stats.kstest((rewards - 1) / 2, stats.beta(*law).cdf).pvalue > 1e-3


def test_the_slides_count_one_whole_visit_and_take_the_average_reward():
    """Four visits pay 1/4 and end, so the next value is the made-up visit's weight, Beta(1, 4)."""
    task = Task(Discrete(1), Discrete(1), 2, (0, 1))
    agent = make_agent("bayes-ucbvi", task, 0, constants="slides", samples=20_000)
    for reward in 0, 0, 0, 1:
        agent.observe(0, 0, reward, 0, True, False)
    wanted = 1 / 4 + 1 - 0.15 ** (1 / 4)
    assert agent.solution(agent.belief.model()).value[0] == pytest.approx(wanted, abs=0.005)


@pytest.mark.parametrize(("name", "constants"), [x for x in AUTHORS if x[0] in MODEL_BASED])
def test_no_pair_learns_from_another(name, constants):
    def after(others):
        agent = make_agent(name, TASK, 0, constants=constants, stage_dependent=False)
        for transition in [(0, 0, 0.5, 1), (1, 1, 0.0, 2), (2, 1, 0.0, 0), *others]:
            agent.observe(*transition, False, True)
            agent.act(0)
        return [x[0, 0, 0] for x in dense(agent.belief)]

    alone, beside = after([]), after([(0, 1, r, s) for r, s in [(0.0, 0), (1.0, 2), (1.0, 2)] * 4])
    np.testing.assert_equal(alone, beside)
    assert alone[0] == pytest.approx([1 / 3, 4 / 3, 1 / 3, 0])


def test_the_list_has_every_setting():
    hints = {x: getattr(options_class(x), "__dataclass_fields__", {}) for x in TABULAR}
    offered = {
        (name, x)
        for name, fields in hints.items()
        if "constants" in fields
        for x in choices(fields["constants"].type)
    }
    assert {x for x in offered if x[1] not in ("practical", "paper")} <= set(AUTHORS) <= offered
    assert set(TABULAR) - {name for name, _ in AUTHORS} == {"dmfp", "ce", "q-learning"}


@every_setting
def test_a_saved_agent_continues_exactly(name, constants, tmp_path):
    env = gym.make("dmfp/DirichletMDP-v0", alpha=0.2, horizon=5)
    agent = make_agent(name, env, 0, constants=constants)
    train(agent, env, 15, seed=0)
    save_agent(agent, tmp_path / "agent.npz")
    loaded = load_agent(tmp_path / "agent.npz", env)
    assert train(loaded, env, 15, 1).regret.tolist() == train(agent, env, 15, 1).regret.tolist()
    np.testing.assert_equal(loaded.state_dict(), agent.state_dict())


@every_setting
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("objective", [{"horizon": 6}, {"gamma": 0.8}])
def test_masks_costs_endings_and_a_huge_space(name, constants, objective):
    """Action 0 never exists, and nothing is declared."""
    agent = make_agent(
        name, Task(Discrete(10**12), Discrete(3)), 0, constants=constants, **objective
    )
    state, taken, mask = 0, set(), [0, 1, 1]
    for _ in range(40):
        taken.add(action := agent.act(state, mask))
        agent.observe(state, action, -7.0 * action, state + action, state > 2, False, mask)
        state = 0 if state > 2 else state + action
    assert taken == {1, 2}


@pytest.mark.parametrize("name", ["vbrb", "k-learning", "boss", "bayes-ucbvi"])
def test_what_no_source_confirms_is_not_called_the_papers(name):
    true_name = dict(AUTHORS)[name]
    with pytest.raises(dmfp.InputError, match="unknown constants 'paper'"):
        dmfp.train((name, {"constants": "paper"}), RIVER, 3, 0)
    run = dmfp.train((name, {"constants": true_name}), RIVER, 3, 0)
    assert run.title == f"{name} ({true_name}) on {RIVER}"


def test_each_setting_is_a_class_of_its_own_and_no_subclass_poses_as_another():
    classes = [type(make_agent(name, TASK, constants=x)) for name, x in AUTHORS]
    assert len({*classes, *map(agent_class, TABULAR)}) == len(AUTHORS) + len(TABULAR)
    tuned, paper = agent_class("beb"), classes[AUTHORS.index(("beb", "paper"))]
    for base, wrong, right in (tuned, "paper", "practical"), (paper, "practical", "paper"):
        mine = type("Mine", (base,), {})
        assert type(make_agent(mine, TASK, constants=right)) is mine
        with pytest.raises(InputError, match=f"Mine is the algorithm for constants='{right}'"):
            make_agent(mine, TASK, constants=wrong)
        with pytest.raises(InputError, match="make_agent chooses"):
            base(TASK, base.Options(constants=wrong))


def test_a_setting_changes_defaults_and_not_what_is_given():
    options = make_agent("bayes-ucbvi", TASK, constants="slides", kappa=0.95).options
    assert (options.kappa, options.pseudo_count, options.stage_dependent) == (0.95, 1, True)
    assert not make_agent("rlsvi", TASK, constants="paper", gamma=0.9).options.stage_dependent
    with pytest.raises(InputError, match="needs a `horizon`"):
        make_agent("ucb-q", toy_envs.Corridor(), constants="paper")


def test_the_papers_t_is_the_runs_whole_budget(here):
    def steps(*budget, **arguments):
        agent = ("ucbvi", {"constants": "paper", **arguments.pop("own", {})})
        return dmfp.train(agent, RIVER, *budget, **arguments).agent.options.steps_in_all(20)

    assert [steps(3), steps(steps=50), steps(3, own={"total_episodes": 9})] == [60, 50, 180]
    assert steps(3, out="run") == steps(5, resume="run") == 60
    assert dmfp.train("ucbvi", RIVER, 3).agent.options.total_episodes is None


def test_a_longer_comparison_keeps_the_first_budgets_constants(here, monkeypatch, caplog):
    monkeypatch.setattr("dmfp.report.chart.Chart.save", lambda *_: None)
    agents, given = {"u": ("ucb-q", {"constants": "paper"})}, {"workers": 1, "out": "out"}
    dmfp.compare(agents, RIVER, seeds=1, episodes=3, **given)
    with caplog.at_level("INFO", "dmfp"):
        assert len(dmfp.compare(agents, RIVER, seeds=2, episodes=5, **given).episodes) == 10
    assert "keeps the constants for the 3 episodes" in caplog.text
    assert load_agent("out/u/seed-1", gym.make(RIVER)).options.total_episodes == 3


@pytest.mark.parametrize("name", ["psrl", "bayes-ucbvi", "opsrl", "boss", "ucb-q", "ucb-advantage"])
def test_a_saved_agent_cannot_take_the_name_of_another_setting(name, tmp_path):
    env = gym.make(RIVER)
    save_agent(make_agent(name, env, 0, constants=dict(AUTHORS)[name]), tmp_path / "agent.npz")
    with pytest.raises(InputError, match="learned with constants"):
        load_agent(tmp_path / "agent.npz", env, constants="practical")


def test_the_fixed_reward_prior_depends_on_the_range_alone():
    def untried(usual):
        agent = make_agent(
            "beb", Task(Discrete(1), Discrete(6)), 0, constants="paper", presumed_top=None
        )
        for action, reward in enumerate([-100, -1, usual, usual, usual]):
            agent.observe(0, action, reward, 0, False, True)
        return agent.belief.model().reward_mean[0, 5, 0]

    assert untried(-1) == untried(-50) == -50.5


def test_tables_and_legends_say_which_setting(here, capsys, monkeypatch):
    monkeypatch.setattr("dmfp.report.chart.Chart.save", lambda *_: None)
    line = f"compare --env {RIVER} --seeds 2 --episodes 3 --workers 1 --out out --agents"
    assert command(f"{line} ce ucbvi 'ucbvi --constants tiapkin'") == 0
    found = {row["agent"]: row["setting"] for row in table("out/summary.csv")}
    assert found == {"ce": "", "ucbvi": "tuned", "ucbvi-constants-tiapkin": "tiapkin"}
    assert "tuned" in capsys.readouterr().out
    legend = dmfp.load_results("out").plot().get_legend().get_texts()
    assert {x.get_text() for x in legend} == {"ce", "ucbvi (tuned)", "ucbvi-constants-tiapkin"}
    shared = dmfp.compare(
        {"papers": "beb"}, RIVER, seeds=1, episodes=2, workers=1, options={"constants": "paper"}
    )
    assert [x.get_text() for x in shared.plot().get_legend().get_texts()] == ["papers (paper)"]
