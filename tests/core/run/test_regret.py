import gymnasium as gym
import numpy as np
import pytest
import toy_envs
from gymnasium import spaces
from gymnasium.envs.toy_text import FrozenLakeEnv

import dmfp
from dmfp import evaluate, train
from dmfp_agents import make_agent
from dmfp_core import Agent, BonusAgent, Task
from dmfp_core.run.env_table import read_table
from dmfp_core.run.regret import NoRegretWarning


def assert_agrees(history, best, least_deviation=0):
    """The return is an unbiased estimate of the policy's value, episode by episode."""
    gap = best - history.returns - history.regret
    assert abs(gap.mean()) <= 4 * max(gap.std(), least_deviation) / np.sqrt(gap.size)


@pytest.mark.parametrize(
    ("agent", "name", "horizon", "options", "kind"),
    [
        ("dmfp", "dmfp/FiveRooms-v0", 30, {}, "gaps"),
        ("dmfp", "dmfp/FiveRooms-v0", 30, {"fixed_policy": True}, "policy"),
        ("q-learning", "dmfp/DirichletMDP-v0", 20, {}, "gaps"),
        ("ucb-q", "FrozenLake-v1", 100, {}, "gaps"),
        ("psrl", "FrozenLake-v1", 100, {}, "policy"),
        ("psrl", "FrozenLake-v1", 20, {"horizon": 20}, "policy"),
        ("psrl", "dmfp/RiverSwim-v0", 20, {"horizon": 50}, "policy"),
        ("k-learning", "dmfp/RiverSwim-v0", 20, {"temperature": 0.3}, "gaps"),
        ("rlsvi", "dmfp/Chain-v0", 10, {"stage_dependent": True}, "policy"),
    ],
)
def test_exact_regret_agrees_with_returns(agent, name, horizon, options, kind):
    env = gym.make(name)
    learner, best = make_agent(agent, env, 0, **options), read_table(env).optimal_value(horizon)
    history = train(learner, env, 1500, seed=0)
    assert history.regret.sum() > 10 * best
    assert history.regret_kind == kind
    assert_agrees(history, best)


@pytest.mark.parametrize("masks", [False, True])
def test_regret_holds_for_a_half_trained_taxi_in_training_and_evaluation(masks):
    env = gym.make("Taxi-v4", max_episode_steps=25)
    agent, best = make_agent("ce", env, 0), read_table(env).optimal_value(25)
    assert_agrees(train(agent, env, 80, 0, masks), best, least_deviation=1)  # deliveries are rare
    assert_agrees(
        evaluate(agent, env, 300, 0, masks), best, least_deviation=1
    )  # deliveries are rare


def test_discounted_regret_is_that_of_the_stationary_policy():
    env = gym.make("dmfp/RiverSwim-v0")
    history = train(make_agent("dmfp", env, 0, gamma=0.95, fixed_policy=True), env, 200, seed=0)
    mdp = env.unwrapped.mdp
    assert history.regret[0] == pytest.approx(
        mdp.optimal_value(gamma=0.95) - mdp.evaluate(np.full((6, 2), 0.5), gamma=0.95)
    )
    assert np.median(history.regret[-50:]) == 0


@pytest.mark.parametrize(
    ("make", "episodes"),
    [
        (toy_envs.doubled_rewards, 100),
        (lambda: gym.make("Taxi-v4", fickle_passenger=True, max_episode_steps=60), 250),
        (lambda: toy_envs.Doubled(gym.make("dmfp/Chain-v0")), 50),
        (lambda: gym.wrappers.TransformReward(gym.make("FrozenLake8x8-v1"), lambda r: 9 * r), 1),
    ],
)
def test_a_table_that_is_contradicted_gives_one_warning_and_no_regret(make, episodes):
    env = make()
    with pytest.warns(NoRegretWarning) as caught:
        history = train(make_agent("ce", env, 0), env, episodes, seed=0)
    assert len(caught) == 1
    assert np.isnan(history.regret).all()
    assert np.isfinite(history.returns).all()


def test_a_table_without_a_start_distribution_is_measured_from_each_real_start():
    env = toy_envs.Corridor()
    env.P = {
        s: {0: [(1, max(s - 1, 0), 0, False)], 1: [(1, s + 1, s == 2, s == 2)]} for s in range(3)
    }
    history = train(make_agent("dmfp", env, 0, horizon=3, fixed_policy=True), env, 60, seed=0)
    assert history.regret[0] == pytest.approx(1 - 0.5**3)
    assert history.regret[-1] == 0


def test_no_table_gives_returns_alone(recwarn):
    env = gym.make("Blackjack-v1")
    history = train(make_agent("dmfp", env, 0, horizon=10), env, 50, seed=0)
    assert np.isnan(history.regret).all()
    assert set(history.returns) <= {-1, 0, 1}
    assert not recwarn.list


@pytest.mark.parametrize("agent", ["dmfp", "psrl", "bayes-ucbvi"])
@pytest.mark.parametrize(
    ("space", "relabel"),
    [
        (spaces.Discrete(16, start=-5), lambda s: s - 5),
        (spaces.Discrete(16), lambda s: s * 7 % 16),
        (spaces.Tuple([spaces.Discrete(4)] * 2), lambda s: (s % 4, s // 4)),
    ],
)
def test_relabelling_observations_changes_nothing(agent, space, relabel):
    plain = gym.make("FrozenLake-v1")
    wrapped = gym.wrappers.TransformObservation(gym.make("FrozenLake-v1"), relabel, space)
    first, second = (train(make_agent(agent, env, 3), env, 60, seed=3) for env in (plain, wrapped))
    for column in ("steps", "returns", "regret"):
        np.testing.assert_array_equal(getattr(first, column), getattr(second, column))


def test_masks_that_differ_from_the_tables_give_no_regret():
    class NoPickup(gym.Wrapper):
        def step(self, action):
            *rest, info = self.env.step(action)
            return *rest, {"action_mask": info["action_mask"] * [1, 1, 1, 1, 0, 1]}

    env = NoPickup(gym.make("Taxi-v4", max_episode_steps=40))
    with pytest.warns(NoRegretWarning, match="masks differ"):
        assert np.isnan(dmfp.train("ce", env, 30, 0, True, trust_wrappers="NoPickup").regret).all()


def test_an_agent_is_not_taken_at_its_word():
    class Dithering(BonusAgent):
        def bonus(self, model):
            return 0

        def act(self, observation):
            super().act(observation)
            return int(self.rng.integers(2))

    class Boasting(Coin):
        def policy(self):
            return np.eye(2)[[1] * 6]

    env = gym.make("dmfp/RiverSwim-v0")
    mdp, task = env.unwrapped.mdp, Task.of(env)
    wanted = mdp.optimal_value(20) - mdp.evaluate(np.full((6, 2), 0.5), 20)
    for agent in Dithering(task, Dithering.Options(fixed_policy=True), 0), Boasting(task, None, 0):
        history = train(agent, env, 400, 0)
        assert history.regret_kind == "gaps"
        assert abs(history.regret.mean() - wanted) < 4 * history.regret.std() / 20


class Coin(Agent):
    def act(self, observation):
        return int(self.rng.integers(self.task.action_space.n))

    def observe(self, *transition):
        pass


def coin(env):
    return Coin(Task.of(env), None, 0)


SMALL_NETWORK = {"shared_layers": (8,), "batch_size": 8, "warmup_steps": 8}


@pytest.mark.parametrize(
    ("name", "options"), [("q-learning", {}), ("dmfp", {}), ("bayes-ucbdqn", SMALL_NETWORK)]
)
def test_regret_is_the_optimum_less_the_return_for_any_kind_of_agent(name, options):
    firm = gym.make("CliffWalking-v1", max_episode_steps=30)
    history = train(make_agent(name, firm, 0, **options), firm, 20, seed=0)
    np.testing.assert_allclose(history.regret, -13 - history.returns, atol=1e-9)
    assert history.regret.sum() > 100

    noisy = gym.make("dmfp/DirichletMDP-v0", horizon=5, noise=0.1)
    history = train(make_agent(name, noisy, 0, **options), noisy, 300, seed=0)
    assert_agrees(history, noisy.unwrapped.mdp.optimal_value(5))


@pytest.mark.parametrize(
    ("horizon", "gamma"), [(30, 1.0), (30, 0.9), (200, 0.5), (200, 0.0), (None, 0.8)]
)
@pytest.mark.parametrize("kept", [5000, 40_000, 2**25])
def test_regret_is_the_sum_of_the_gaps_in_the_q_table_also_if_few_values_are_kept(
    horizon, gamma, kept, monkeypatch
):
    monkeypatch.setattr("dmfp_core.run.gaps.KEPT_VALUES", kept)
    env, played = gym.make("Taxi-v4", is_rainy=True, max_episode_steps=horizon or 30), []
    agent = make_agent("q-learning", env, 0, gamma=gamma, horizon=horizon)
    monkeypatch.setattr(
        agent, "observe", lambda *step, own=agent.observe: (played.append(step[:2]), own(*step))
    )
    allowed = np.array([env.unwrapped.action_mask(state) for state in range(500)], bool)
    q = np.broadcast_to(read_table(env).optimal_q(horizon, gamma, allowed), (horizon or 30, 500, 6))
    history = train(agent, env, 3, 0, action_masks=True)
    episodes = np.split(np.array(played), history.steps.cumsum()[:-1])
    for regret, episode in zip(history.regret, episodes, strict=True):
        step, (states, actions) = np.arange(len(episode)), episode.T
        gaps = q[step, states].max(axis=1) - q[step, states, actions]
        assert regret == pytest.approx(gamma**step @ gaps, 1e-9)


def test_gaps_solved_in_blocks_hold_for_episodes_that_end_early(monkeypatch):
    env = gym.make(
        "dmfp/GridWorld-v0", map=["S..#.", "..g.T"], rewards={".": -0.1, "T": 1}, horizon=90
    )
    whole = train(coin(env), env, 10, 0)
    monkeypatch.setattr("dmfp_core.run.gaps.KEPT_VALUES", 100)
    assert whole.steps.min() < 45
    assert train(coin(env), env, 10, 0).regret == pytest.approx(whole.regret, 1e-9)


def test_nan_never_becomes_zero():
    env = toy_envs.SelfTruncating(table=True)
    env.P[2][0] = [(1, 1, np.nan, False)]
    with pytest.warns(NoRegretWarning, match="finite"):
        assert np.isnan(train(coin(env), env, 2, 0).regret).all()


@pytest.mark.parametrize("order", [[1, 2, 3, 0], [2, 2, 0]])
def test_an_action_wrapper_gives_the_regret_of_the_task_that_the_agent_sees(order):
    plain = gym.make("dmfp/DirichletMDP-v0", noise=0)
    env = gym.wrappers.TransformAction(plain, order.__getitem__, spaces.Discrete(len(order)))
    best = plain.unwrapped.mdp.optimal_value(20, 1, np.isin(range(4), order) * np.ones((10, 1)))
    for name in ("dmfp", "psrl"):
        assert_agrees(train(make_agent(name, env, 0), env, 300, 0), best)


class Shifted(gym.Wrapper):
    def step(self, action):
        return self.env.step((action + 1) % 4)


class Renamed(gym.Wrapper):
    def step(self, action):
        observation, *rest = self.env.step(action)
        return (observation + 1) % 10, *rest


class HeadStart(gym.Wrapper):
    def reset(self, **kwargs):
        self.env.reset(**kwargs)
        return self.env.step(0)[0], {}


@pytest.mark.parametrize(
    "wrap",
    [
        Shifted,
        Renamed,
        HeadStart,
        gym.wrappers.NormalizeReward,
        lambda env: gym.wrappers.StickyAction(env, 0.1),
        lambda env: gym.wrappers.RepeatAction(env, 2),
        lambda env: gym.wrappers.ClipReward(env, 0, 1),
    ],
)
def test_a_wrapper_that_makes_no_impossible_step_is_seen_at_once_even_if_trusted(wrap):
    env = wrap(gym.make("dmfp/DirichletMDP-v0"))
    with pytest.warns(NoRegretWarning, match="a wrapper"):
        run = dmfp.train(coin(env), env, 1, 0, trust_wrappers=type(env).__name__)
    assert np.isnan(run.regret).all()
    assert "step" not in vars(env.unwrapped)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["psrl", "dmfp"])
def test_a_wrapper_that_chooses_the_start_is_measured_from_there(name):
    class NearTheGoal(gym.Wrapper):
        def reset(self, **kwargs):
            self.env.reset(**kwargs)
            self.unwrapped.s = 24
            return 24, {}

    env = NearTheGoal(gym.make("CliffWalking-v1", max_episode_steps=30))
    history = train(make_agent(name, env, 0), env, 200, 0)
    assert history.regret[-1] == 0
    assert_agrees(history, -12)


def test_outcomes_that_come_too_often_are_noticed():
    env = toy_envs.SelfTruncating(table=True, slip=0.5)
    env.slip = 0.3
    with pytest.warns(NoRegretWarning, match="as often"):
        assert np.isnan(train(coin(env), env, 200, 0).regret).all()


@pytest.mark.filterwarnings("error")
def test_a_hidden_limit_is_found_and_the_episodes_before_it_are_measured_again():
    hidden, told = (toy_envs.SelfTruncating(40, table=True, slip=0.5) for _ in range(2))
    told = gym.wrappers.TimeLimit(told, 40)
    found, wanted = (train(coin(env), env, 60, seed=1) for env in (hidden, told))
    assert found.steps[0] < 40 == found.steps.max()
    np.testing.assert_allclose(found.regret, wanted.regret)


def test_a_limit_that_varies_gives_no_regret():
    class Impatient(toy_envs.SelfTruncating):
        def reset(self, **kwargs):
            self.limit = 5 - self.limit
            return super().reset(**kwargs)

    env = Impatient(2, table=True)
    with pytest.warns(NoRegretWarning, match="truncated"):
        assert np.isnan(train(coin(env), env, 5, 0).regret).all()


def paid_to_wait(limit):
    """Each step in the first cell pays 0.01, so V* grows with the limit."""

    class Waiting(toy_envs.SelfTruncating):
        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, reward + 0.01 * (observation == 0), *rest

    env = Waiting(limit, table=True)
    env.P[0][0] = env.P[1][0] = [(1, 0, 0.01, False)]
    return env


def test_regret_that_depends_on_a_limit_never_reached_is_not_given():
    env = paid_to_wait(9000)
    with pytest.warns(NoRegretWarning, match="no episode reached"):
        assert np.isnan(train(coin(env), env, 5, 0).regret).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("limit", [10, None])
def test_a_limit_once_reached_serves_earlier_episodes_and_evaluation(limit):
    env, best = paid_to_wait(limit), 1 + 0.01 * ((limit or 10_000) - 3)
    agent = make_agent("dmfp", env, 0)
    for history in train(agent, env, 40 if limit else 12, 0), evaluate(agent, env, 1, 0):
        np.testing.assert_allclose(history.regret, best - history.returns, atol=1e-9)


class Prize(gym.Wrapper):
    def step(self, action):
        state, reward, *rest = self.env.step(action)
        return state, reward + 100 * (state == 62), *rest


class PrizeMap(gym.RewardWrapper):
    def reward(self, reward):
        return reward + 100 * (getattr(self.unwrapped, "s", 0) == 62)


class PrizeLake(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward + 100 * (state == 62), *rest


@pytest.mark.parametrize("kind", [Prize, PrizeMap, PrizeLake])
def test_a_step_that_may_differ_where_the_agent_never_goes_gives_regret_only_by_name(kind):
    env = kind(map_name="8x8") if kind is PrizeLake else kind(FrozenLakeEnv(map_name="8x8"))
    env, name = gym.wrappers.TimeLimit(env, 5), kind.__name__
    with pytest.warns(NoRegretWarning, match=rf"add `trust_wrappers=\['{name}'\]`") as caught:
        run = dmfp.train("ce", env, 3, 0)
    assert len(caught) == 1 and np.isnan(run.regret).all() and run.optimal_value is None
    with pytest.warns(NoRegretWarning):
        assert np.isnan(dmfp.evaluate(run.agent, env, 1).regret).all()
    assert dmfp.train("ce", env, 3, 0, trust_wrappers=name).regret.tolist() == [0, 0, 0]
    assert dmfp.evaluate(run.agent, env, 1, trust_wrappers=[name]).regret.tolist() == [0]
    with pytest.raises(dmfp.InputError, match=f"the nearest is '{name}'"):
        dmfp.train("ce", env, 3, trust_wrappers=name + "s")
