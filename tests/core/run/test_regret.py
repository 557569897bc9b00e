import gymnasium as gym
import numpy as np
import pytest
import toy_envs
from gymnasium import spaces

from dmfp_agents import make_agent
from dmfp_core import Agent, BonusAgent, InputError, Task, evaluate, train
from dmfp_core.run.env_table import read_table
from dmfp_core.run.regret import NoRegretWarning


def assert_agrees(history, best, least_deviation=0):
    """The return is an unbiased estimate of the policy's value, episode by episode."""
    gap = best - history.returns - history.regret
    assert abs(gap.mean()) <= 4 * max(gap.std(), least_deviation) / np.sqrt(gap.size)


@pytest.mark.parametrize(
    ("agent", "name", "horizon", "options"),
    [
        ("dmfp", "dmfp/FiveRooms-v0", 30, {}),
        ("psrl", "FrozenLake-v1", 100, {}),
        ("psrl", "FrozenLake-v1", 20, {"horizon": 20}),
        ("psrl", "dmfp/RiverSwim-v0", 20, {"horizon": 50}),
        ("k-learning", "dmfp/RiverSwim-v0", 20, {"temperature": 0.3}),
        ("rlsvi", "dmfp/Chain-v0", 10, {"stage_dependent": True}),
    ],
)
def test_exact_regret_agrees_with_returns(agent, name, horizon, options):
    env = gym.make(name)
    learner, best = make_agent(agent, env, 0, **options), read_table(env).optimal_value(horizon)
    history = train(learner, env, 1500, seed=0)
    assert history.regret.sum() > 10 * best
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
    history = train(make_agent("dmfp", env, 0, gamma=0.95), env, 200, seed=0)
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
    history = train(make_agent("dmfp", env, 0, horizon=3), env, 60, seed=0)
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
    with pytest.warns(NoRegretWarning, match="action_mask"):
        assert np.isnan(train(make_agent("ce", env, 0), env, 30, 0, True).regret).all()


def test_an_agent_is_not_taken_at_its_word():
    class Dithering(BonusAgent):
        def bonus(self, model):
            return 0

        def act(self, observation):
            super().act(observation)
            return int(self.rng.integers(2))

    class Transposed(Agent):
        act = observe = None

        def action_probabilities(self, observations, action_masks):
            return np.full((2, 6), 0.5)

    env = gym.make("dmfp/RiverSwim-v0")
    with pytest.warns(NoRegretWarning, match="does not follow"):
        assert np.isnan(
            train(Dithering(Task.of(env), Dithering.Options(), 0), env, 5, 0).regret
        ).all()
    with pytest.raises(InputError, match="action_probabilities"):
        train(Transposed(Task.of(env), None), env, 1)
