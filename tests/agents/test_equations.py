"""Each agent's own equation, on a belief small enough to work by hand.

One state and two actions, prior mass 2 split between staying and ending. Action 0 has stayed three
times and paid 1, 0, 1; action 1 is untried. With prior N(0, 1) and noise 1, action 0 has the row
(4/5, 1/5) and the reward belief N(1/2, 1/4); action 1 has (1/2, 1/2) and N(0, 1).
"""

import math

import gymnasium as gym
import numpy as np
import pytest
from scipy import optimize, stats

from dmfp import train
from dmfp_agents import make_agent
from dmfp_core import InputError, Task
from dmfp_core.maxima.index import normal_index


def worked(name, horizon=2, **options):
    task = Task(gym.spaces.Discrete(1), gym.spaces.Discrete(2), horizon, (0, 1))
    priors = {"prior_mass": 2, "reward_prior": (0, 1), "reward_noise": 1, "tail": 0}
    agent = make_agent(name, task, 0, **priors | options)
    for reward in (1, 0, 1):
        agent.observe(0, 0, reward, 0, False, True)
    return agent


def bonus(name, **options):
    agent = worked(name, **options)
    return agent.bonus(agent.belief.model()).ravel()


def test_certainty_equivalence_follows_the_means():
    assert worked("ce").policy()[0][:, :, 0].tolist() == [[True, False]] * 2


def test_beb():
    assert bonus("beb", scale=2) == pytest.approx([2 / 4, 2])
    assert bonus("beb", constants="paper") == pytest.approx([8 / (1 + 3 + 2), 8 / (1 + 2)])


def test_vbrb():
    reward = np.array([0.5, 1])
    transition = np.sqrt([(1 - 17 / 25) / 6, (1 - 1 / 2) / 3])
    assert bonus("vbrb", scale=2, transition_weight=3) == pytest.approx(2 * reward + 6 * transition)
    assert bonus("vbrb", constants="unconfirmed") == pytest.approx(
        (reward + 2 * transition) / math.sqrt(0.9)
    )


def test_ucbvi():
    def bonuses(**options):
        agent = worked("ucbvi", scale=0.5, total_episodes=7, **options)
        agent.policy()
        return np.concatenate([x.ravel() for x in agent.bonuses(agent.belief.model())])

    root, log = np.array([3**-0.5, 1]), math.log(5 * 2 * (7 * 2) / 0.1)
    assert bonuses(bonus="hoeffding") == pytest.approx([0.5, 1] + root)  # noqa: RUF005
    assert bonuses(bonus="bernstein") == pytest.approx([0.5 + 1 / 3, 2, *root / 2])
    assert bonuses(bonus="hoeffding", constants="paper") == pytest.approx(14 * log * root)
    wanted = [*28 * log / 3 * root**2 + 2 * 8**0.5 * root, *(8 * log) ** 0.5 * root]
    assert bonuses(bonus="bernstein", constants="paper") == pytest.approx(wanted)


def test_rlsvi():
    agent = worked("rlsvi", scale=1)
    model = agent.belief.model()
    noise = np.array([agent.bonus(model).ravel() for _ in range(4000)]) / np.sqrt([1 / 4 + 1, 5])
    assert stats.kstest(noise.ravel(), "norm").pvalue > 1e-3
    assert np.corrcoef(noise.T) == pytest.approx(np.eye(2), abs=0.06)


def test_psrl_plays_an_action_as_often_as_it_is_best():
    agent = worked("psrl", horizon=1)
    model = agent.belief.model()
    share = np.mean([agent.plan(model)[0, 0, 0] for _ in range(5000)])
    assert share == pytest.approx(stats.norm.cdf(0.5 / 1.25**0.5), abs=0.025)


@pytest.mark.parametrize(("beta", "action"), [(0.84, 0), (0.86, 1)])
def test_dmfp_turns_to_the_untried_action_when_its_index_leads(beta, action):
    """1/2 + b/2 = b at b = 1, and the first plan has b = beta sqrt(2 ln 2): beta = 0.849."""
    assert worked("dmfp", horizon=1, beta=beta, variance="paper").act(0) == action


@pytest.mark.parametrize("uses", [1, 4, 1000, 1e9])
def test_the_index_is_worth_as_much_as_one_more_try_and_then_the_better_one(uses):
    z = normal_index(np.array([uses], float)).item()
    better = stats.norm.expect(lambda x: x - z, lb=z, epsabs=0)
    assert z == pytest.approx(uses * better, rel=2e-3)


@pytest.mark.parametrize(("share", "action"), [(0.99, 0), (1.01, 1)])
def test_dmfp_takes_the_untried_action_once_beta_lifts_its_index_past_the_other(share, action):
    """After 3 visits, N is 1 and 4. By the normal loss tables, z is 0.276 and 0.636."""
    assert worked("dmfp", horizon=1, beta=share * 0.5 / (0.636 - 0.276 / 2)).act(0) == action


def test_dmfps_exact_maximum_is_refused_where_it_would_have_no_effect():
    with pytest.raises(ValueError, match="needs `variance='paper'`"):
        make_agent("dmfp", gym.make("dmfp/RiverSwim-v0"), maximum="exact")


def k_values(tau):
    """With scale 1: the bonus is (variance + steps after^2 / max(n, 1)) / (2 tau)."""
    last = np.array([0.5, 0]) + np.array([0.25, 1]) / (2 * tau)
    value = tau * np.logaddexp(*last / tau)
    return last + np.array([1 / 3, 1]) / (2 * tau) + np.array([0.8, 0.5]) * value


def test_k_learning_has_a_boltzmann_policy():
    agent, weights = worked("k-learning", scale=1, temperature=2), np.exp(k_values(2) / 2)
    share = np.mean([agent.act(0) for _ in range(4000)])
    assert agent.policy()[0][1, :, 0] == pytest.approx(weights / weights.max())
    assert share == pytest.approx(weights[1] / weights.sum(), abs=0.03)


def test_k_learning_temperatures():
    paper, optimised = (
        worked("k-learning", constants="unconfirmed"),
        worked("k-learning", scale=1, temperature="optimised"),
    )
    paper.policy(), optimised.policy()
    assert paper.tau == pytest.approx(math.sqrt((1 + 4) * 4 / (4 * 2 * math.log(2))))
    best = optimize.minimize_scalar(lambda t: t * np.logaddexp(*k_values(t) / t), bounds=(0.01, 50))
    assert optimised.tau == pytest.approx(best.x, rel=0.03)


@pytest.mark.parametrize("name", ["bayes-ucbvi", "incr-bayes-ucbvi"])
@pytest.mark.parametrize("kappa", [0.5, 0.85])
def test_the_bootstrap_quantile_converges_to_the_beta_quantile(name, kappa):
    """From state 0, 4 visits reach a state worth 1, as the 2 pseudo-visits do, and 9 end."""
    task = Task(gym.spaces.Discrete(2), gym.spaces.Discrete(1), 2, (0, 1))
    agent = make_agent(
        name,
        task,
        0,
        [[0], [1]],
        kappa=kappa,
        pseudo_count=2,
        samples=20_000,
        tail=0,
        fixed_policy=True,
    )
    for visit in range(13):
        agent.observe(0, 0, 0, 1, visit >= 4, True)
        agent.policy()
    value = agent.solution(agent.belief.model()).value[0]
    assert value == pytest.approx(stats.beta.ppf(kappa, 6, 9), abs=0.005)


def test_only_the_incremental_form_keeps_its_weights():
    for name, same in ("bayes-ucbvi", False), ("incr-bayes-ucbvi", True):
        agent, values = worked(name, horizon=5, kappa=0.4, pseudo_count=1, reward_range=(0, 2)), []
        agent.observe(0, 1, 0, 0, True, False)
        for _ in range(2):
            agent.abandon_episode()
            agent.policy()
            values.append(agent.solution(agent.belief.model()).value[0])
        assert (values[0] == values[1]) == same


@pytest.mark.parametrize(("name", "limit"), [("dmfp", 2000), ("psrl", 5100)])
def test_five_rooms_regret(name, limit):
    env = gym.make("dmfp/FiveRooms-v0")
    totals = [train(make_agent(name, env, s), env, 2000, s).regret.sum() for s in range(2)]
    assert np.mean(totals) < limit


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("dmpf", {}, "unknown agent 'dmpf'; the nearest is 'dmfp'"),
        ("dmfp", {"betta": 1}, "'betta'; the nearest is 'beta'"),
        ("dmfp", {"maximum": "clarke"}, "the nearest is 'clark'"),
        ("dmfp", {"beta": math.nan}, "beta must be"),
        ("dmfp", {"horizon": 2.5}, "horizon must be"),
        ("dmfp", {"gamma": 1.5}, "gamma must"),
        ("dmfp", {"reward_range": (1, 0)}, "reward_range"),
        ("psrl", {"gamma": 0.9, "stage_dependent": True}, "needs a horizon"),
    ],
)
def test_bad_names_and_options_are_named(name, options, message):
    with pytest.raises(InputError, match=message):
        make_agent(name, gym.make("FrozenLake-v1"), **options)


def test_a_request_too_large_for_memory_is_refused():
    task = Task(gym.spaces.Discrete(2), gym.spaces.Discrete(100_000), 10**6)
    with pytest.raises(InputError, match="GiB"):
        make_agent("dmfp", task)


def test_known_rewards_widen_an_undeclared_range():
    task = Task(gym.spaces.Discrete(1), gym.spaces.Discrete(2))
    assert make_agent("ucbvi", task, known_rewards=[[-3, 100]]).belief.reward_range == (-3, 100)


def test_masks_may_be_given_for_each_dimension_of_the_actions():
    agent = make_agent("ce", Task(gym.spaces.Discrete(1), gym.spaces.MultiDiscrete([2, 3])), 0)
    mask = (np.array([0, 1]), np.array([1, 0, 1]))
    assert {tuple(agent.act(0, mask)) for _ in range(30)} == {(1, 0), (1, 2)}
