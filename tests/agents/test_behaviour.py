"""What the explorers do on small tasks, each of which has one right behaviour."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete

import dmfp

pytestmark = pytest.mark.filterwarnings("ignore:no regret")
EXPLORERS = "dmfp", "psrl", "vbrb", "ucbvi", "bayes-ucbvi", "incr-bayes-ucbvi"


@pytest.mark.parametrize("name", EXPLORERS)
@pytest.mark.parametrize("declared", [(0, 1), None])
def test_a_coin_that_has_only_shown_tails_is_tossed_again(name, declared):
    """Action 0 pays 0.2. Action 1 leads on to a reward of 1 half the time, but has not so far."""
    agent = dmfp.make_agent(name, dmfp.Task(Discrete(3), Discrete(2), 2, declared), 0)
    tosses = 0
    for _ in range(600):
        first = agent.act(0)
        tosses += first
        agent.observe(0, first, 0.2 * (1 - first), 1, False, False)
        agent.observe(1, agent.act(1), 0.0, 1, False, True)
    assert 5 <= tosses < 100


class Corridor(gym.Env):
    """Nine steps lead to a goal that pays less the later it is reached."""

    observation_space, action_space = Discrete(10**6), Discrete(5)

    def reset(self, *, seed=None, options=None):
        self.at = self.clock = 0
        return 0, {}

    def step(self, action):
        self.at, self.clock = max(self.at + (action == 2) - (action == 0), 0), self.clock + 1
        done = self.at == 9
        return self.at, done * (1 - 0.9 * self.clock / 40), done, self.clock == 40, {}


@pytest.mark.parametrize("name", EXPLORERS)
def test_no_agent_waits_for_a_tight_limit(name):
    assert np.median(dmfp.train(name, Corridor(), 150, 0).steps[-30:]) == 9


def test_an_agent_still_waits_where_that_pays():
    """Staying pays 0.02 a step, and leaving pays 1 and ends. So it is best to leave at the last."""
    moves = np.eye(2)[[[0, 1], [1, 1]]]
    arrays = {"layout": "state-first", "horizon": 12, "terminal": [1]}
    env = dmfp.from_arrays(moves, [[0.02, 1], [0, 0]], **arrays)
    assert dmfp.train("dmfp", env, 60, 0).returns[-10:] == pytest.approx(1.22)


class Strangers(gym.Env):
    """No first state comes twice. The best action leads to a reward only a step later."""

    observation_space, action_space = Discrete(10**9), Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = int(self.np_random.integers(3, 10**9))
        return self.at, {}

    def step(self, action):
        if self.at < 3:
            return 0, [0.0, 1.0, 0.5][self.at], True, False, {}
        self.at = int(action)
        return self.at, 0.1 * (action == 0), False, False, {}


@pytest.mark.parametrize("name", ["dmfp", "psrl", "q-learning", "ucb-q"])
def test_in_a_new_state_greedy_play_takes_the_allowed_action_that_did_best_elsewhere(name):
    agent = dmfp.train(name, Strangers(), 300, 0).agent
    assert (dmfp.evaluate(agent, Strangers(), 10, 99).returns == 1).all()
    assert agent.exploit(7, action_mask=[1, 0, 1]) == 2


def test_an_action_is_not_judged_by_the_states_in_which_it_happened_to_be_tried():
    """Action 1 is better by 1 everywhere, but action 0 is tried mostly in the rich states."""
    agent = dmfp.make_agent("ce", dmfp.Task(Discrete(100), Discrete(2), 1), 0)
    for state in range(40):
        rich, both = state < 20, state % 20 < 16
        for action in (0, 1) if both else (1 - rich,):
            agent.observe(state, action, 10.0 * rich + action, 0, True, False)
    assert agent.exploit(99) == 1


def test_the_hope_is_the_agents_and_can_be_turned_off():
    class Watching(dmfp.BonusAgent):
        def bonus(self, model):
            self.added = model.reward_mean - self.belief.model().reward_mean
            return 0.0

    hopeful, plain = (
        dmfp.train((Watching, options), "dmfp/RiverSwim-v0", 5, 0).agent.added
        for options in ({}, {"tail": 0})
    )
    assert (hopeful > 0).all() and not plain.any()


def test_dmfp_soon_plays_well_among_many_noisy_actions_that_are_nearly_alike():
    """Each step ends in a win or a loss one time in five. One action in twelve wins more often."""
    rng, n, k = np.random.default_rng(0), 30, 12
    moves = np.zeros((n + 2, k, n + 2))
    moves[:n, :, :n] = 0.8 * rng.dirichlet(np.ones(n), n)[:, None]
    moves[:n, :, n] = 0.1 + 0.08 * (np.arange(k) == rng.integers(k, size=(n, 1)))
    moves[:n, :, n + 1] = 0.2 - moves[:n, :, n]
    rewards = np.broadcast_to(1.0 * (np.arange(n + 2) == n), moves.shape)
    arrays = {"layout": "state-first", "horizon": 100, "terminal": [n, n + 1]}
    run = dmfp.train("dmfp", dmfp.from_arrays(moves, rewards, **arrays), 4000, 0, regret="gaps")
    assert run.regret[-800:].mean() < 0.75 * (0.9 - 0.5 - 0.4 / k)  # random play loses the latter
