"""The update that the three agents share."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from toy_envs import Errand

import dmfp
from dmfp import evaluate, train
from dmfp_agents import make_agent
from dmfp_agents.deep.discount import Discount
from dmfp_core.agent import Task
from dmfp_core.errors import DivergenceError
from dmfp_scripts.benchmarks.solving import episodes_to_solve

torch = pytest.importorskip("torch")


def plain(name, task, **options):
    if name == "bayes-ucbdqn":
        options |= {"pseudo_weight": 0}
    return make_agent(name, task, seed=0, batch_size=16, update_every=1, warmup_steps=0, **options)


@pytest.mark.parametrize(("n_steps", "consistent"), [(1, False), (3, True)])
@pytest.mark.parametrize("double_q", [False, True])
def test_the_loss_is_that_of_its_equation_in_plain_python(name, double_q, n_steps, consistent):
    rng, n, gamma = np.random.default_rng(0), 60, 0.9
    own = {"pseudo_weight": 0.5, "pseudo_target": 4, "prior_scale": 1} if "ucb" in name else {}
    agent = make_agent(
        name, Task(Discrete(4), Discrete(3)), seed=0, gamma=gamma, double_q=double_q,
        n_steps=n_steps, warmup_steps=10**9, head_layers=(5,), learning_rate=0.05,
        consistent=consistent, **own,
    )  # fmt: skip
    states = rng.integers(4, size=n + 1).tolist()
    actions, rewards, ends = rng.integers(3, size=n), rng.normal(size=n), rng.random(n) < 0.2
    masks = np.arange(3) != rng.integers(4, size=(n, 1))
    for i in range(n):
        agent.observe(states[i], actions[i], rewards[i], states[i + 1], ends[i], False, masks[i])
    target = agent.q_values(range(4))
    agent.update(np.arange(n))
    online, z = agent.q_values(range(4)), agent.replay.columns["weights"][:n]

    def backed_up(q, s):
        if "ucb" not in name:
            return q[s]
        real = np.array([z[np.equal(states[:n], s) & (actions == a)].sum(0) for a in range(3)]).T
        cell = agent.visits.cells.find(agent.layout.pack(s))
        pseudo = (
            min(0.5 * n / len({*zip(states, actions, strict=False)}), 1)
            * agent.visits._pool[3 * cell : 3 * cell + 3].T
        )
        whole = np.maximum((real * q[s] + pseudo * 4) / (real + pseudo), q[s])
        return np.quantile(whole, 0.85, 0, method="inverted_cdf", keepdims=True)

    def y(i, steps):
        s, allowed = states[i + 1], masks[i]
        if ends[i]:
            return rewards[i]
        is_cheap = rewards[i] > -1.5 * agent.return_scale.unit
        if consistent and s == states[i] and allowed[actions[i]] and is_cheap:
            allowed = np.arange(3) == actions[i]
        values = backed_up(target, s)
        best = np.where(allowed, backed_up(online, s) if double_q else values, -np.inf).argmax(1)
        value = values[range(len(best)), best]
        if steps > 1 and i + 1 < n:
            plain = target[s, :, actions[i + 1]]
            error = y(i + 1, steps - 1) - (plain.mean() if "ucb" in name else plain)
            value = value + (best == actions[i + 1]) * error
        cap = max(4, agent.return_scale.best) if "ucb" in name else np.inf
        return rewards[i] + gamma * np.minimum(value, cap)

    errors = [online[states[i], :, actions[i]] - y(i, n_steps) for i in range(n)]
    errors = np.divide(errors, agent.return_scale.unit)
    agent.update(np.arange(n))
    assert agent.metrics()["train/loss"] == pytest.approx(np.mean(z * np.square(errors)), rel=1e-4)


@pytest.mark.parametrize(
    ("terminated", "truncated", "value"), [(False, True, 2), (True, False, 1), (True, True, 1)]
)
def test_truncation_bootstraps_and_termination_does_not(name, terminated, truncated, value):
    agent = plain(name, Task(Discrete(1), Discrete(1)), gamma=0.5, learning_rate=0.003)
    for _ in range(150):
        agent.observe(0, 0, 1.0, 0, terminated, truncated)
    np.testing.assert_allclose(agent.q_values([0]), value, atol=0.05)


@pytest.mark.parametrize(("consistent", "wasted"), [(True, 0), (False, 0.5)])
def test_an_action_that_changes_nothing_is_worth_taking_it_for_ever(name, consistent, wasted):
    task = Task(Discrete(1), Discrete(2))
    agent = plain(name, task, gamma=0.5, learning_rate=0.003, consistent=consistent)
    for _ in range(75):
        agent.observe(0, 0, 0.0, 0, False, False)
        agent.observe(0, 1, 1.0, 0, True, False)
    np.testing.assert_allclose(agent.q_values([0]).mean(axis=1), [[wasted, 1]], atol=0.05)


def test_a_large_cost_that_changes_nothing_is_paid_once(name):
    task = Task(Discrete(1), Discrete(2))
    agent = plain(name, task, gamma=0.5, learning_rate=0.01, rescale=False)
    for _ in range(100):
        agent.observe(0, 0, -3.0, 0, False, False)
        agent.observe(0, 1, 1.0, 0, True, False)
    np.testing.assert_allclose(agent.q_values([0]).mean(axis=1), [[-3 + 0.5 * 1, 1]], atol=0.2)


def test_looking_ahead_passes_through_no_step_that_the_agent_would_not_take_now(name):
    agent = plain(name, Task(Discrete(2), Discrete(2)), gamma=0.5, learning_rate=0.003, n_steps=4)
    for action in [0, 0, 1] * 35:
        agent.observe(0, 0, 0.0, 1, False, False)
        agent.observe(1, action, float(action), 1, True, False)
    assert agent.q_values([0])[..., 0].mean() == pytest.approx(0.5, abs=0.05)


def test_clipping_changes_only_what_is_learned():
    agent = plain("dqn", Task(Discrete(2), Discrete(1)), clip_rewards=True, learning_rate=0.003)
    for _ in range(75):
        agent.observe(0, 0, 50.0, 0, True, False)
        agent.observe(1, 0, -0.5, 1, True, False)
    np.testing.assert_allclose(agent.q_values([0, 1]).ravel(), [1, -0.5], atol=0.05)


def test_exploit_follows_the_mean_of_the_recent_parameters():
    agent, history = plain("dqn", Task(Discrete(1), Discrete(2)), learning_rate=0.01), []
    for step in range(32):
        agent.observe(0, step % 2, float(step % 2), 0, True, False)
        history.append(agent.state_dict()["network.online.split.weight"])
    average = agent.state_dict()["network.average.split.weight"]
    np.testing.assert_allclose(average, np.mean(history[3::4], axis=0), atol=1e-5)
    agent.network.split.bias.data[0] += 100
    assert (agent.q_values([0]).argmax(), agent.exploit(0)) == (0, 1)


@pytest.mark.parametrize("options", [{"head_layers": (4, 6)}, {"separate_networks": True}])
def test_each_head_has_its_own_layers(options):
    agent = plain("boot-dqn", Task(Discrete(2), Discrete(2)), heads=3, **options)
    agent.network(agent.learner.inputs(agent.layout.pack(0)[None]))[:, 1].sum().backward()
    for parameter in agent.network.own.parameters():
        assert [bool(x.any()) for x in parameter.grad] == [False, True, False]


def test_the_bsuite_setting_is_twenty_plain_networks_updated_at_every_step():
    agent = make_agent("boot-dqn-bsuite", Task(Discrete(400), Discrete(2)), 0)
    assert sum(x.numel() for x in agent.network.parameters()) == 20 * (401 * 50 + 51 * 50 + 51 * 2)
    assert agent.network.weight.std().item() == pytest.approx(0.8796 / 20, rel=0.01)  # cut at 2

    def member(network, k, x):
        x = x @ network.weight[:, 50 * k : 50 * k + 50] + network.bias[50 * k : 50 * k + 50]
        for layer in network.own:
            x = x.relu() @ layer.weight[k] + layer.bias[k, 0]
        return x.detach().numpy()

    for step in range(130):
        agent.observe(step, 0, 100.0, step + 1, False, False)
    assert agent.learner.updates == 3
    assert (agent.current_gamma, agent.return_scale.unit) == (0.99, 1)
    assert (agent.replay.columns["weights"][:130] == 1).all()
    x = torch.eye(400)[7]
    expected = [
        member(agent.network, k, x) + 5 * member(agent.learner.prior, k, x) for k in range(20)
    ]
    np.testing.assert_allclose(agent.q_values([7])[0], expected, atol=1e-5)


@pytest.mark.parametrize("env_id", ["CartPole-v1", "MountainCar-v0"])
def test_a_factor_on_the_rewards_changes_no_action(name, env_id):
    def values(factor):  # a power of 2, so that rounding is the same
        env = gym.wrappers.TransformReward(gym.make(env_id), lambda reward: factor * reward)
        agent = make_agent(name, env, 0, batch_size=8, warmup_steps=32)
        run = dmfp.train(agent, env, steps=150, seed=0)
        return run.steps, agent.q_values([env.reset(seed=0)[0]]) / factor

    np.testing.assert_equal(values(128), values(1 / 128))


def test_the_discount_follows_the_longest_path_without_a_repeat():
    def discount(path, **options):
        agent = make_agent("dqn", Task(Discrete(300), Discrete(1)), warmup_steps=10**9, **options)
        for state in path:
            agent.observe(state, 0, 0.0, state, False, False)
        return agent.current_gamma

    assert discount([0, 1, 2] * 40) == 1 - 1 / 15
    assert discount([*range(50), 9, *range(100, 150)]) == 1 - 1 / 30
    assert discount(range(300)) == 0.99
    assert discount([0], gamma=0.98) == 0.98
    assert discount([0], grow_discount=False) == 0.99
    assert discount([0], gamma=0.98, grow_discount=True) == 1 - 1 / 15


def test_in_the_end_the_discount_is_gamma():
    discount, frame = Discount(0.95, grows=True), np.zeros((1, 1), np.uint8)
    for _ in range(100_000):
        discount.add(0, frame)
    assert discount.value == 0.95


def test_minigrid_is_learned_from_its_partial_view():
    pytest.importorskip("minigrid")
    env = dmfp.make_env("minigrid:MiniGrid-Empty-5x5-v0")
    run = dmfp.train("bayes-ucbdqn", env, steps=1500, seed=0)
    assert evaluate(run.agent, env, 1, seed=0).returns[0] > 0.9


def test_bayes_ucbdqn_solves_deep_sea_in_a_fraction_of_the_episodes_that_dithering_needs():
    run = dmfp.train("bayes-ucbdqn", "dmfp/DeepSea-v0", 60, 0)
    assert episodes_to_solve(run.regret) < 2**10 / 10


def test_a_loss_that_overflows_raises_before_it_touches_the_network(name):
    agent = plain(name, Task.of(gym.make("FrozenLake-v1")), rescale=False)
    before = agent.q_values([0])
    with pytest.raises(DivergenceError, match="the loss is"):
        agent.observe(0, 0, 1e29, 1, False, False)
    np.testing.assert_array_equal(agent.q_values([0]), before)


def test_a_network_that_is_not_finite_neither_acts_nor_is_saved():
    agent = plain("bayes-ucbdqn", Task(Discrete(2), Discrete(2)))
    agent.network.split.bias.data[-1] = torch.nan
    with pytest.raises(DivergenceError):
        agent.act(0)
    with pytest.raises(DivergenceError):
        agent.state_dict()


def test_a_sentence_decides_the_action():
    env = Errand()
    agent = make_agent("bayes-ucbdqn", env, 0, batch_size=16, warmup_steps=16, update_every=1)
    train(agent, env, 300, seed=0)
    assert evaluate(agent, env, 20, seed=0).returns.min() == 1
