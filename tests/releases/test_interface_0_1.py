"""A program written against the manual of release 0.1.0. Add to it; never adapt it."""

import importlib
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from commands import dmfp, scalars, table
from scipy import sparse, stats

from dmfp_agents import load_agent, make_agent, save_agent
from dmfp_core import (
    Agent,
    Belief,
    BonusAgent,
    InputError,
    Mdp,
    TabularAgent,
    Task,
    correlated_expected_max,
    evaluate,
    expected_max,
    max_moments,
    q_posterior,
    train,
)
from dmfp_core.maxima import distribution_expected_max, sampled_expected_max
from dmfp_core.posterior import mean_field_jacobian, spectral_radius
from dmfp_envs import from_arrays

pytestmark = pytest.mark.usefixtures("here")

SHARED = {
    "reward_range": (0, 1),
    "prior_mass": 1,
    "reward_prior": (0, 1),
    "reward_noise": 0.5,
    "max_states": 100,
}
SCALED = {"scale": 0.5, "constants": "paper"}
QUANTILE = {"kappa": 0.7, "pseudo_count": 1, "samples": 8}
OPTIONS = {
    "dmfp": {"beta": 1, "variance": "paper", "maximum": "exact", "novelty": 0}
    | {"bounded": False, "move_on": False},
    "ce": {"horizon": 20, "stage_dependent": True},
    "psrl": {"tolerance": 0.1, "gamma": 0.9, "replan_every": 20},
    "beb": SCALED,
    "vbrb": SCALED | {"transition_weight": 1, "failure_probability": 0.5},
    "ucbvi": SCALED | {"bonus": "hoeffding"},
    "rlsvi": SCALED,
    "k-learning": SCALED | {"temperature": "optimised"},
    "bayes-ucbvi": QUANTILE,
    "incr-bayes-ucbvi": QUANTILE,
}
DEEP = {
    "gamma": 0.9,
    "shared_layers": (8,),
    "head_layers": (4,),
    "learning_rate": 0.01,
    "batch_size": 4,
    "replay_size": 100,
    "warmup_steps": 4,
    "update_every": 2,
    "target_every": 2,
    "double_q": True,
    "clip_rewards": True,
    "device": "cpu",
}
DEEP_OPTIONS = {
    "bayes-ucbdqn": {"heads": 3, "prior_scale": 1, "kappa": 0.6}
    | {"pseudo_weight": 1, "pseudo_target": 2},
    "boot-dqn": {"heads": 3, "prior_scale": 1},
    "dqn": {"epsilon": 0.1, "epsilon_steps": 10},
}


class Mbie(BonusAgent):
    @dataclass(frozen=True)
    class Options(BonusAgent.Options):
        beta: float = 1.0
        """The bonus of an untried pair."""

    def bonus(self, model):
        shape = (1, 2, min(len(self.belief.codes) + 1, 6))
        assert model.visits.shape == model.reward_mean.shape == shape
        assert model.reward_variance.shape == model.transition_variance().shape == shape
        return self.options.beta * self.reward_span / np.sqrt(1 + model.visits)


class LeftAtTheEnd(TabularAgent):
    calls = 0

    def plan(self, model):
        self.calls += 1
        weights = np.zeros((2, *model.visits.shape[1:]))
        weights[0, 0], weights[1, 1] = 1, 1
        return weights


class Coin(Agent):
    seen = 0

    def act(self, observation):
        return int(self.rng.integers(2))

    def observe(self, observation, action, reward, next_observation, terminated, truncated):
        self.seen += 1

    def action_probabilities(self, observations, action_masks):
        return np.full((len(observations), 2), 0.5)

    def exploit(self, observation, step, action_mask):
        return step % 2

    def metrics(self):
        return {"own/seen": self.seen}

    def state_dict(self):
        return {"seen": self.seen, "rng": self.rng.bit_generator.state}

    def load_state_dict(self, state):
        self.seen, self.rng.bit_generator.state = state["seen"], state["rng"]


def river():
    return gym.make("dmfp_envs:dmfp/RiverSwim-v0", size=6, horizon=20)


def test_the_exported_names():
    for package, names in {
        "dmfp_core": "Agent Belief BonusAgent InputError Mdp TabularAgent Task evaluate train "
        "correlated_expected_max expected_max max_moments q_posterior",
        "dmfp_agents": "load_agent make_agent save_agent",
        "dmfp_envs": "from_arrays",
    }.items():
        assert set(names.split()) <= set(importlib.import_module(package).__all__)


@pytest.mark.filterwarnings("ignore:.*has moved")
def test_the_modules_that_held_the_agents_and_the_tasks():
    from dmfp_agents.beb import Beb
    from dmfp_envs.chains import chain, river_swim

    assert type(make_agent("beb", river_swim())) is Beb
    assert type(make_agent("dmfp_agents.beb:Beb", chain())) is Beb


@pytest.mark.parametrize("name", [*OPTIONS, *DEEP_OPTIONS])
def test_every_agent_takes_its_options_trains_saves_and_loads(name):
    options = SHARED | OPTIONS[name] if name in OPTIONS else DEEP | DEEP_OPTIONS[name]
    env = river()
    agent = make_agent(name, env, seed=0, **options)
    history = train(agent, env, episodes=3, seed=0)
    assert history.steps.tolist() == [20] * 3
    assert np.isfinite([history.returns, history.regret]).all()
    save_agent(agent, "agent.npz")
    loaded = load_agent("agent.npz", env)
    assert [loaded.exploit(s, 3) for s in range(6)] == [agent.exploit(s, step=3) for s in range(6)]
    assert evaluate(loaded, env, episodes=2, seed=0).returns.shape == (2,)
    if name in DEEP_OPTIONS:
        assert agent.q_values([0]).shape == (1, options.get("heads", 1), 2)
        assert agent.action_probabilities([0, 1]).sum(axis=1) == pytest.approx([1, 1])


def test_a_loop_of_ones_own_with_masks():
    env = gym.make("Taxi-v4")
    agent = make_agent("dmfp", Task.of(env), seed=0, horizon=12)
    observation, info = env.reset(seed=0)
    for _ in range(30):
        action = agent.act(observation, info["action_mask"])
        assert info["action_mask"][action]
        arrived, reward, terminated, truncated, info = env.step(action)
        before = observation, action, reward
        agent.observe(*before, arrived, terminated, truncated, info["action_mask"])
        observation = arrived
    agent.abandon_episode()
    assert info["action_mask"][agent.exploit(observation, 0, info["action_mask"])]
    with pytest.raises(InputError):
        agent.observe(0, 0, float("nan"), 1, False, False)
    assert issubclass(InputError, ValueError)


@pytest.mark.parametrize("name", ["dmfp/RiverSwim-v0", "Blackjack-v1"])
def test_the_posterior_of_a_trained_agent(name):
    env = gym.make(name)
    agent = make_agent("psrl", env, seed=0)
    train(agent, env, 3, 0)
    found = q_posterior(agent.belief, agent.gamma, "certainty-equivalent", horizon=agent.horizon)
    assert found.mean.shape == (agent.horizon, len(found.states), 2)


def test_subclasses():
    env = river()
    mbie = make_agent(f"{__name__}:Mbie", env, 0, beta=0.5)
    assert train(mbie, env, 300, 0).regret[-50:].mean() < 0.5

    planner = LeftAtTheEnd(Task.of(env), LeftAtTheEnd.Options(), 0)
    regret = train(planner, env, 100, 0).regret
    mdp, policy = env.unwrapped.mdp, np.array([[1] * 6] * 19 + [[0] * 6])
    assert planner.calls == 100
    assert regret[-1] == pytest.approx(mdp.optimal_value(20) - mdp.evaluate(policy, 20))

    coin = Coin(Task.of(env), Coin.Options(), 0)
    wanted = mdp.optimal_value(20) - mdp.evaluate(np.full((6, 2), 0.5), 20)
    assert train(coin, env, 300, 0).regret.mean() == pytest.approx(wanted, rel=0.1)
    assert evaluate(coin, env, 2, 0).steps.tolist() == [20, 20]


@pytest.mark.filterwarnings("ignore:these shapes fit both layouts", "ignore:`start` could list")
def test_an_mdp_from_arrays():
    transitions = np.array([[[1, 0], [0.8, 0.2]], [[1, 0], [0.1, 0.9]]])
    rewards = np.array([[0.1, 0], [0, 1]])
    for form in (transitions, sparse.csr_array(transitions.reshape(4, 2))):
        env = from_arrays(form, rewards, horizon=2, start=[0, 1], terminal=(), noise=0.1)
        assert isinstance(env.mdp, Mdp)
        assert env.mdp.optimal_value(2) == pytest.approx(1.91)
        assert env.mdp.optimal_q(2).shape == (2, 2, 2)
        assert env.mdp.evaluate(np.array([0, 0]), 2) == pytest.approx(0.1)
    agent = make_agent("dmfp", env, seed=0, known_rewards=rewards)
    assert train(agent, env, 50, seed=0).regret[-1] == 0
    endless = from_arrays(transitions, rewards)
    assert train(make_agent("ce", endless, 0), endless, 1, 0).steps.tolist() == [200]


@pytest.mark.parametrize(
    ("name", "kwargs", "steps"),
    [
        ("FiveRooms", {"success": 0.8, "horizon": 7}, 7),
        ("GridWorld", {"map": "S.L", "rewards": {"L": -1}, "terminal": "T", "absorbing": "L"}, 8),
        ("RiverSwim", {"size": 9}, 30),
        ("Chain", {"size": 4, "noise": 0.5}, 4),
        ("DeepSea", {"size": 5, "stochastic": True, "noise": 1, "layout_seed": 1}, 5),
        ("SixArms", {}, 50),
        ("DirichletMDP", {"states": 3, "actions": 2, "alpha": 2, "noise_law": "bernoulli"}, 20),
        ("DirichletMDP", {"reward_law": "normal", "stage_dependent": True, "horizon": 3}, 3),
    ],
)
def test_the_tasks(name, kwargs, steps):
    env = gym.make(f"dmfp_envs:dmfp/{name}-v0", render_mode="ansi", **kwargs)
    env.reset(seed=0)
    assert [any(env.step(0)[2:4]) for _ in range(steps)] == [False] * (steps - 1) + [True]
    assert "@" in env.render()


def test_maxima_and_the_posterior():
    mean, std = [0.1, 0.5, 0.3, 0.9, 0.7], [0.9, 0.2, 0.6, 0.4, 0.8]
    assert expected_max(mean, std) == pytest.approx(1.2867680077)
    assert expected_max(mean, std, method="ross", ross_c=2) == pytest.approx(2.0239380061)
    value, _, probabilities = max_moments(mean, std, method="clark")
    assert (value, probabilities.sum()) == pytest.approx((1.287, 1), abs=0.01)
    estimate, error = sampled_expected_max(mean, std, samples=10_000, seed=0)
    assert abs(estimate - 1.2868) < 4 * error
    assert correlated_expected_max([0, 0], [[1, 0.5], [0.5, 1]]) == pytest.approx(0.3989422804)
    assert distribution_expected_max([stats.beta(2, 1), stats.uniform()]) == pytest.approx(0.75)

    belief = Belief.from_arrays(np.full((3, 2, 3), 9.0), np.zeros((3, 2)), np.ones((3, 2)))
    field = q_posterior(belief, gamma=0.7, method="mean-field", maximum="exact", tolerance=1e-10)
    assert field.mean == pytest.approx(1.3164423616)
    assert spectral_radius(mean_field_jacobian(belief, 0.7)) == pytest.approx(0.7)
    for method in ("propagated", "linear-response", "monte-carlo"):
        found = q_posterior(belief, horizon=2, method=method, samples=200, seed=0).at_stage(0)
        low, high = found.interval(0.9)
        assert found.converged and found.allowed.all() and found.states == [0, 1, 2]
        assert ((low < found.mean) & (found.mean < high)).all()
        assert found.std**2 == pytest.approx(found.variance)
        assert found.probability_best.sum(axis=1) == pytest.approx(1)


def test_the_commands_and_their_files():
    Path("scores.csv").write_text("game,random,reference\nTaxi-v4,-40,8\n")
    own = f"{__name__}:Coin"
    for line in (
        """train --agent psrl --env FrozenLake-v1 --env-kwargs '{"map_name": "8x8"}' --seed 1 """
        "--episodes 2 --known-rewards --regret-every 1 --checkpoint-seconds 5 --out lake",
        "train --resume lake --episodes 4",
        "evaluate lake --episodes 2 --seed 1",
        "inspect lake --method mean-field --stage 1 --level 0.8 --states 2 --seed 0 --out pictures",
        "train --env CartPole-v1 --bins 3 --bounds -2 2 --horizon 9 --steps 20 --out pole",
        f"train --agent {own} --env dmfp/RiverSwim-v0 --episodes 2 --out pole --overwrite",
        "train --resume pole --episodes 3",
        "compare --agents dmfp 'dmfp --beta 1' --env Taxi-v4 --action-masks --horizon 9 "
        "--episodes 2 --seeds 2 --first-seed 1 --workers 1 --reference-scores scores.csv --out all",
    ):
        assert dmfp(line) == 0, line
    rows = table("lake/episodes.csv")
    assert list(rows[3]) == ["episode", "steps", "return", "regret", "cumulative_regret"]
    assert {"regret/episode", "regret/cumulative", "return/episode"} <= set(scalars("lake"))
    assert table("pole/metrics.csv")[-1] == {"episode": "3", "tag": "own/seen", "value": "60.0"}
    for path in (
        *("lake/config.json", "lake/checkpoint.npz", "lake/regret.png", "pictures/q.csv"),
        *("all/dmfp-beta-1/seed-2", "all/dmfp/mean", "all/summary.csv", "all/scores.csv"),
        *("all/regret.png", "all/regret.pdf"),
    ):
        assert Path(path).exists(), path
