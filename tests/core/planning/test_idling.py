import gymnasium as gym
import numpy as np
import pytest

from dmfp_agents import make_agent
from dmfp_core import Belief, Task
from dmfp_core.belief import BeliefOptions
from dmfp_core.numerics.draws import new_stream
from dmfp_core.planning.idling import idling


def survey(belief, horizon):
    return idling(belief.model(), horizon, new_stream(np.random.default_rng(0)))


def worked(layers=1):
    """In state 0, action 0 idled for -1, action 1 idled once in two for 1/2, action 2 is untried
    and action 3 is masked. State 1 was reached and never left."""
    belief = Belief(2, 4, BeliefOptions(reward_noise=0), layers)
    for action, reward, arrived in ((0, -1, 0), (1, 0.5, 0), (1, 0.5, 1)):
        belief.add(0, action, reward, arrived, 0)
    belief.restrict(0, np.arange(4) < 3)
    return belief


def test_a_case_worked_by_hand():
    found = survey(worked(), 30)
    assert found.rows.tolist() == [2 * 2]
    assert found.chance == pytest.approx(1 - 1 / 4)  # rho = 1.5 / 3, and 1 + 30 rho = 16
    assert found.reward == pytest.approx((-1 + 0.25) / 1.5)


def test_nothing_idles_without_stages_to_vary_or_an_idle_outcome():
    moving = Belief(2, 4)
    moving.add(0, 0, 0, 1, 0)
    for belief, horizon in ((worked(), None), (worked(layers=30), 30), (moving, 30)):
        assert survey(belief, horizon).rows.size == 0


@pytest.mark.parametrize(("move_on", "share"), [(True, 1 / 4), (False, 1)])
def test_an_untried_action_is_played_at_the_stated_share_of_stages(move_on, share):
    task = Task(gym.spaces.Discrete(1), gym.spaces.Discrete(2), 30, (0, 1))
    agent = make_agent(
        "dmfp", task, 0, move_on=move_on, fixed_policy=True, beta=100, variance="paper"
    )
    agent.observe(0, 0, 0, 0, False, True)
    agent.plans = 1000
    tables = [agent.plan(agent.belief.model())[:, :, 0] for _ in range(100)]
    assert np.mean([table[:, 1].mean() for table in tables]) == pytest.approx(share, abs=0.03)
