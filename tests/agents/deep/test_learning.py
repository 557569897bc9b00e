"""The update that the three agents share."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from toy_envs import Errand

from dmfp_agents import make_agent
from dmfp_core import evaluate, train
from dmfp_core.agent import Task
from dmfp_core.errors import DivergenceError
from dmfp_scripts.benchmarks.deep import deep_sea

torch = pytest.importorskip("torch")


def plain(name, task, **options):
    if name == "bayes-ucbdqn":
        options |= {"pseudo_weight": 0}
    return make_agent(name, task, seed=0, batch_size=16, update_every=1, warmup_steps=0, **options)


@pytest.mark.parametrize("double_q", [False, True])
def test_updates_match_torchs_autograd_and_adam_on_the_written_loss(name, double_q):
    rng, n, gamma = np.random.default_rng(0), 12, 0.9
    task = Task(Box(-1, 1, (3,)), Discrete(3), reward_range=(-1, 1))
    agent = make_agent(
        name, task, seed=0, gamma=gamma, double_q=double_q, warmup_steps=10**9,
        shared_layers=(8,), head_layers=(5,), learning_rate=0.05, target_every=3,
    )  # fmt: skip
    states = rng.uniform(-1, 1, (n + 1, 3)).astype(np.float32)
    actions, rewards, ends = rng.integers(3, size=n), rng.normal(size=n), rng.random(n) < 0.3
    masks = np.vstack([np.ones((1, 3), bool), np.arange(3) != rng.integers(4, size=(n, 1))])
    masks[1:][ends] = True
    for i in range(n):
        agent.observe(
            states[i], actions[i], rewards[i], states[i + 1], ends[i], False, masks[i + 1]
        )

    network, vectors = agent.learner.network, agent.learner.vectors
    online, target = vectors["online"].clone().requires_grad_(), vectors["target"].clone()
    inputs = network.tensors(agent.layout.unpack(states.view(np.uint8)[:, None]), "cpu")
    prior = network(network.split(vectors["prior"]), inputs) if name != "dqn" else 0
    optimiser = torch.optim.Adam([online], lr=0.05)
    weights = torch.tensor(agent.replay.columns["weights"][:n])

    def backed_up(q):
        return q.quantile(0.85, 1, True, interpolation="higher") if name == "bayes-ucbdqn" else q

    for update in range(1, 6):
        q = network(network.split(online), inputs) + agent.learner.prior_scale * prior
        values = backed_up(
            network(network.split(target), inputs) + agent.learner.prior_scale * prior
        )
        chooser = backed_up(q.detach()) if double_q else values
        best = chooser.masked_fill(~torch.tensor(masks)[:, None], -torch.inf).argmax(2, True)
        ahead = values.gather(2, best)[1:, :, 0] * torch.tensor(~ends)[:, None]
        targets = torch.tensor(rewards)[:, None] + gamma * ahead
        loss = (weights * (q[range(n), :, actions] - targets) ** 2).mean()
        if name == "bayes-ucbdqn":
            cells = agent.replay.columns["cell"][:n]
            share = (masks[:n] / (cells == cells[:, None]).sum(1)[:, None])[:, None]
            pseudo = torch.tensor(agent.pseudo_weights(cells) * share) * (q[:n] - 10) ** 2
            loss = loss + agent.options.pseudo_weight * pseudo.sum(2).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        target = online.detach().clone() if update % 3 == 0 else target

        agent.update(np.arange(n))
        assert agent.metrics()["train/loss"] == pytest.approx(loss.item(), rel=1e-4)
        np.testing.assert_allclose(vectors["online"], online.detach(), atol=1e-3)


@pytest.mark.parametrize(
    ("terminated", "truncated", "value"), [(False, True, 2), (True, False, 1), (True, True, 1)]
)
def test_truncation_bootstraps_and_termination_does_not(name, terminated, truncated, value):
    agent = plain(name, Task(Discrete(1), Discrete(1)), gamma=0.5, learning_rate=0.003)
    for _ in range(150):
        agent.observe(0, 0, 1.0, 0, terminated, truncated)
    np.testing.assert_allclose(agent.q_values([0]), value, atol=0.05)


def test_clipping_changes_only_what_is_learned():
    agent = plain("dqn", Task(Discrete(2), Discrete(1)), clip_rewards=True, learning_rate=0.003)
    for _ in range(75):
        agent.observe(0, 0, 50.0, 0, True, False)
        agent.observe(1, 0, -0.5, 1, True, False)
    np.testing.assert_allclose(agent.q_values([0, 1]).ravel(), [1, -0.5], atol=0.05)


def test_exploit_follows_the_mean_of_the_recent_parameters():
    agent, history = plain("dqn", Task(Discrete(1), Discrete(2)), learning_rate=0.01), []
    for step in range(30):
        agent.observe(0, step % 2, float(step % 2), 0, True, False)
        history.append(agent.state_dict()["network.online"])
    average = agent.state_dict()["network.average"]
    np.testing.assert_allclose(average, np.mean(history, axis=0), atol=1e-5)
    agent.learner.vectors["online"][-2] += 100  # the bias of action 0
    assert (agent.q_values([0]).argmax(), agent.exploit(0)) == (0, 1)


def test_each_head_has_its_own_layers():
    agent = plain("boot-dqn", Task(Discrete(2), Discrete(2)), head_layers=(4, 6), heads=3)
    before = agent.q_values([0, 1])
    agent.learner.forward(agent.layout.unpack(np.stack([agent.layout.pack(s) for s in (0, 1)])))
    agent.learner.descend(np.ones((1, 3, 2), np.float32) * np.float32([[0], [1], [0]]))
    *_, weight, bias = agent.learner.network.split(agent.learner.vectors["adam_mean"])
    assert [bool(x.any()) for x in (*weight, *bias)] == [False, True, False] * 2
    assert (agent.q_values([0, 1])[0, 1] < before[0, 1]).all()


def test_bayes_ucbdqn_solves_deep_sea_in_a_fraction_of_the_episodes_that_dithering_needs():
    assert deep_sea("bayes-ucbdqn", 10, False, seed=0)["solved_at"] < 2**10 / 4


def test_a_loss_that_overflows_raises_before_it_touches_the_network(name):
    agent = plain(name, Task.of(gym.make("FrozenLake-v1")))
    before = agent.q_values([0])
    with pytest.raises(DivergenceError, match="the loss is"):
        agent.observe(0, 0, 1e29, 1, False, False)
    np.testing.assert_array_equal(agent.q_values([0]), before)


def test_a_network_that_is_not_finite_neither_acts_nor_is_saved():
    agent = plain("bayes-ucbdqn", Task(Discrete(2), Discrete(2)))
    agent.learner.vectors["online"][-1] = torch.nan
    with pytest.raises(DivergenceError):
        agent.act(0)
    with pytest.raises(DivergenceError):
        agent.state_dict()


def test_a_sentence_decides_the_action():
    env = Errand()
    agent = make_agent("bayes-ucbdqn", env, 0, batch_size=16, warmup_steps=16, update_every=1)
    train(agent, env, 300, seed=0)
    assert evaluate(agent, env, 20, seed=0).returns.min() == 1
