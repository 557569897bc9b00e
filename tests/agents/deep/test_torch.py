"""A user's encoder and optimiser, other devices, and the memory that a checkpoint takes."""

import tracemalloc
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from commands import dmfp as command
from gymnasium.spaces import Box, Dict, Discrete
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import dmfp
from dmfp_core.agent import Task
from dmfp_core.errors import InputError
from dmfp_core.storage.checkpoints import read_checkpoint

torch = pytest.importorskip("torch")
nn = torch.nn

from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

from dmfp_agents.deep import learner  # noqa: E402
from dmfp_agents.deep.inputs import as_one  # noqa: E402

pytestmark = pytest.mark.usefixtures("here")
SMALL = {"batch_size": 8, "warmup_steps": 8, "shared_layers": (8,)}
NETS = """
import torch
from torch import nn

def encoder(space):
    return nn.Sequential(nn.Linear(space.shape[0], 6), nn.BatchNorm1d(6), nn.Dropout(0.3))

def momentum(parameters, lr):
    return torch.optim.SGD(parameters, lr=lr, momentum=0.9)
"""


def state(folder):
    return read_checkpoint(Path(folder, "checkpoint.npz"))["state"]


@pytest.mark.parametrize(
    ("module", "optimiser"), [("nets_a", "nets_a:momentum"), ("nets_b", "torch.optim.RMSprop")]
)
def test_named_factories_resume_exactly_and_an_edit_is_noticed(module, optimiser, capsys):
    Path(f"{module}.py").write_text(NETS)
    train = "train --agent bayes-ucbdqn --env CartPole-v1 --batch-size 8 --warmup-steps 8"
    train += f" --encoder {module}:encoder --optimiser {optimiser}"
    assert command(f"{train} --episodes 4 --out whole") == 0
    assert command(f"{train} --episodes 2 --out broken") == 0
    assert command("train --resume broken --episodes 4") == 0
    np.testing.assert_equal(state("broken"), state("whole"))
    assert (
        state("whole")["network.online.encoder.0.1.num_batches_tracked"]
        == (state("whole")["network.updates"])
    )
    assert command("evaluate whole --episodes 1") == 0
    Path(f"{module}.py").write_text(NETS.replace("0.3", "0.55"))
    assert command("train --resume broken --episodes 6") == 2
    assert module in capsys.readouterr().err


def test_objects_without_names_train_and_must_be_passed_again():
    own = {"encoder": nn.Linear(4, 5), "optimiser": lambda x, lr: torch.optim.Adagrad(x, lr)}
    own["encoder"].bias.requires_grad_(False)
    weight, env = own["encoder"].weight.clone(), gym.make("CartPole-v1")
    run = dmfp.train(("dqn", SMALL | own), env, 2, out="run")
    trained = run.agent.network.encoder[0]
    assert torch.equal(own["encoder"].weight, weight)
    assert not torch.equal(trained.weight, weight)
    assert torch.equal(trained.bias, own["encoder"].bias)
    with pytest.raises(InputError, match="pass it again"):
        dmfp.load_agent("run", env)
    loaded = dmfp.load_agent("run", env, **own)
    np.testing.assert_equal(loaded.state_dict(), run.agent.state_dict())
    with pytest.raises(InputError, match="is Adagrad, not Adam"):
        dmfp.load_agent("run", env, encoder=own["encoder"], optimiser=None)
    assert dmfp.train(resume="run", episodes=3, options=own).steps.size == 3


def test_compare_sweeps_over_encoders():
    def narrow(space):
        return nn.Linear(4, 3)

    def wide(space):
        return nn.Linear(4, 7)

    dmfp.compare(
        [("dqn", SMALL | {"encoder": [narrow, wide]})], "CartPole-v1",
        seeds=1, episodes=1, workers=1, out="out",
    )  # fmt: skip
    widths = [len(state(x)["network.online.encoder.0.bias"]) for x in Path("out").glob("*/seed-0")]
    assert sorted(widths) == [3, 7]


class Applying(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def trained(encoder, agent="boot-dqn", **options):
    options |= SMALL | {"encoder": encoder, "double_q": True, "update_every": 1, "target_every": 2}
    agent = dmfp.make_agent(agent, Task(Box(0, 255, (5, 5, 1)), Discrete(2)), 0, **options)
    for x in np.random.default_rng(0).uniform(100, 255, (15, 5, 5, 1)).astype(np.float32):
        agent.observe(x, agent.act(x), 1.0, x, False, False)
    return agent, x


def test_an_encoder_may_scale_its_input_in_place():
    first, x = trained(Applying(lambda x: x.div_(255).flatten(1)))
    second, _ = trained(Applying(lambda x: x.div(255).flatten(1)))
    np.testing.assert_equal(first.state_dict(), second.state_dict())
    np.testing.assert_equal(first.q_values([x]), second.q_values([x]))


def test_buffers_reach_the_target_and_the_average_as_they_are():
    class Tracking(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("mean", torch.zeros(()))
            self.register_buffer("floor", torch.tensor(-torch.inf))

        def forward(self, x):
            if self.training:
                self.mean = (self.mean + x.mean()) / 2
            return (x - self.mean).maximum(self.floor).flatten(1)

    networks = trained(Tracking())[0].learner
    online, *others = (x.encoder[0] for x in (networks.online, networks.target, networks.average))
    assert online.mean > 100
    assert [(x.mean, x.floor) for x in others] == [(online.mean, -torch.inf)] * 2


def test_a_module_that_the_factory_keeps_is_copied_and_its_frozen_parts_stay_frozen():
    frozen = nn.BatchNorm1d(25).requires_grad_(False).eval()
    backbone = nn.Sequential(nn.Flatten(), frozen, nn.Linear(25, 3), nn.BatchNorm1d(3))
    networks = trained(lambda _: backbone)[0].learner
    online, prior = networks.online.encoder[0], networks.prior.encoder[0]
    assert torch.equal(prior[2].weight, backbone[2].weight)
    assert not torch.equal(online[2].weight, backbone[2].weight)
    assert (online[1].num_batches_tracked, online[3].num_batches_tracked) == (0, 8)


def test_the_factory_sets_the_optimiser_and_the_checkpoint_what_that_has_changed():
    class Counting(torch.optim.SGD):
        def step(self):
            self.param_groups[0]["calls"] = self.param_groups[0].get("calls", 0) + 1
            super().step()

    saved, _ = trained(None, optimiser=partial(Counting, weight_decay=0.1))
    agent = dmfp.make_agent(
        "boot-dqn", saved.task, **SMALL, optimiser=partial(Counting, weight_decay=0.5)
    )
    agent.load_state_dict(saved.state_dict())
    group = agent.optimiser.param_groups[0]
    assert (group["weight_decay"], group["calls"]) == (0.5, 8)


@pytest.mark.parametrize("options", [{}, {"head_layers": (4,)}, {"separate_networks": True}])
def test_a_larger_reward_leaves_the_learned_values_as_they_are(options):
    agent = dmfp.make_agent("dqn", Task(Discrete(2), Discrete(1)), 0, **SMALL, **options)
    for _ in range(50):
        agent.observe(0, 0, -0.01, 0, False, False)
    before = [agent.q_values([0, 1], averaged) for averaged in (False, True)]
    agent.observe(1, 0, 1.0, 1, True, False)  # no update falls on this step
    assert agent.return_scale.unit == 1
    after = [agent.q_values([0, 1], averaged) for averaged in (False, True)]
    np.testing.assert_allclose(after, before, 1e-4)


@pytest.mark.parametrize("options", [{}, {"optimiser": torch.optim.Adagrad, "learning_rate": 0.1}])
def test_a_far_larger_reward_is_learned_as_fast_as_the_first(options):
    options = SMALL | {"update_every": 1, "learning_rate": 0.01} | options
    agent = dmfp.make_agent("dqn", Task(Discrete(2), Discrete(1)), 0, **options)
    agent.network.split.bias.data += 1000  # as high as a hope may lift it
    for _ in range(20):
        agent.observe(0, 0, -1.0, 0, True, False)
    for _ in range(100):
        agent.observe(1, 0, 1e6, 0, True, False)
    np.testing.assert_allclose(agent.q_values([0, 1]).mean(axis=1) / 1e6, [[0], [1]], atol=0.15)


def test_a_rare_large_cost_is_not_the_unit_and_the_values_outlast_its_changes():
    agent = dmfp.make_agent("dqn", Task(Discrete(2), Discrete(1)), 0, warmup_steps=10**9)
    agent.observe(0, 0, -100.0, 0, False, False)
    before = agent.q_values([0, 1])
    for _ in range(63):
        agent.observe(0, 0, -1.0, 1, False, False)
    assert agent.return_scale.unit == pytest.approx(100 / 30)
    np.testing.assert_allclose(agent.q_values([0, 1]), before, 1e-4)
    agent.observe(0, 0, -1e20, 1, False, False)
    assert agent.return_scale.unit == pytest.approx(1e20 / 30)


def test_the_unit_stays_above_the_price_of_acting_while_an_agent_idles():
    agent = dmfp.make_agent("dqn", Task(Discrete(1), Discrete(2)), 0, warmup_steps=10**9)
    for action in [0, 1] * 8 + [0] * 1008:
        agent.observe(0, action, -1e-16 - 0.5 * action, 0, False, False)
    assert agent.return_scale.unit == pytest.approx(10 * 0.5)


def test_one_large_cost_is_no_price_of_acting():
    agent = dmfp.make_agent("dqn", Task(Discrete(1), Discrete(2)), 0, warmup_steps=10**9)
    for step in range(64):
        agent.observe(0, int(step > 31), -100.0 if step == 32 else -1.0, 0, False, False)
    assert agent.return_scale.unit == pytest.approx(100 / 30)


def test_the_unit_leaves_the_price_behind_once_episodes_succeed():
    agent = dmfp.make_agent("dqn", Task(Discrete(1), Discrete(2)), 0, warmup_steps=10**9)
    for step in range(128):
        agent.observe(0, step % 2, -1.0 - step % 2, 0, step % 8 == 7, False)
    assert agent.return_scale.unit == pytest.approx(1.5)  # the mean cost


def test_separate_networks_have_an_encoder_each():
    task, options = Task(Box(0, 1, (4,)), Discrete(2)), {"separate_networks": True, "heads": 3}
    agent = dmfp.make_agent("boot-dqn", task, encoder=lambda _: nn.LazyLinear(5), **options)
    assert len({member.encoder[0].weight.sum().item() for member in agent.network}) == 3
    assert agent.q_values([np.zeros(4)]).shape == (1, 3, 2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"encoder": "nets"}, "module:name"),
        ({"encoder": "torch.nn:Identty"}, "nearest is 'Identity'"),
        ({"encoder": 3}, "encoder must be"),
        ({"encoder": lambda space: 3}, "must return a torch.nn.Module"),
        ({"encoder": lambda: nn.Identity()}, "observation space"),
        ({"encoder": nn.Linear(5, 2)}, r"fails on a batch of float32 \[2, 4\]"),
        ({"encoder": nn.Unflatten(1, (2, 2))}, r"it gave float32 \[2, 2, 2\]"),
        ({"encoder": lambda space: nn.Linear(space.n, 2)}, "observation space Box"),
        ({"encoder": Applying(torch.squeeze)}, r"for 1 it gave float32 \[4\]"),
        ({"optimiser": "torch.optim:LBFGS"}, "closure"),
        ({"optimiser": lambda parameters: 0}, "lr="),
        ({"optimiser": lambda parameters, lr: 0}, "must return a torch.optim.Optimizer"),
    ],
)
def test_a_bad_factory_is_refused_by_name(options, cause):
    with pytest.raises(InputError, match=cause):
        dmfp.make_agent("dqn", Task(Box(0, 1, (4,)), Discrete(2)), **options)


class OnOneDevice(TorchDispatchMode):
    """Notes each operation that computes on the CPU, or in a precision that MPS lacks."""

    def __init__(self):
        super().__init__()
        self.strays, self.calls, self.transfers = set(), 0, 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        tensors = [x for x in args if isinstance(x, torch.Tensor) and x.ndim]
        is_move = function.__name__.startswith(("to.", "_to_copy", "lift_fresh", "detach"))
        if any(x.dtype == torch.float64 or not (x.is_meta or is_move) for x in tensors):
            self.strays.add(function.__name__)
        self.calls += 1
        self.transfers += function.__name__.startswith("_to_copy") and args[0].is_cpu
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("agent", ["bayes-ucbdqn", "boot-dqn", "boot-dqn-bsuite", "dqn"])
def test_an_update_stays_on_the_device_with_one_transfer_and_no_wait(agent, monkeypatch):
    monkeypatch.setattr(learner, "find_device", torch.device)  # meta holds no numbers to act on
    space = Dict(view=Box(0, 255, (8, 8, 3), np.uint8), speed=Box(-1, 1, (2,)), side=Discrete(4))
    options = {"device": torch.device("meta"), "warmup_steps": 99, "n_steps": 2, "target_every": 1}
    agent = dmfp.make_agent(agent, Task(space, Discrete(3)), 0, **options)
    for _ in range(64):
        agent.observe(space.sample(), 1, 1.0, space.sample(), False, False)
    with OnOneDevice() as mode:
        agent.update(agent.sample_slots())  # meta would refuse to show a number
    assert mode.transfers == 1
    assert mode.calls > 50
    assert not mode.strays
    assert {x["exp_avg"].device.type for x in agent.optimiser.state.values()} == {"meta"}


@given(st.lists(arrays(st.sampled_from([bool, "u1", "i4", "i8", "f4"]), array_shapes(min_side=0))))
def test_arrays_that_travel_as_one_arrive_as_they_were(sent):
    sent = [x.T for x in sent]
    for x, arrived in zip(sent, as_one(sent, torch.device("cpu")), strict=True):
        np.testing.assert_array_equal(arrived.numpy(), x, strict=True)


def test_a_checkpoint_is_written_and_read_without_a_second_replay():
    env = gym.wrappers.TimeLimit(Wide(), 100)
    options = {"warmup_steps": 10**6, "replay_size": 1000, "shared_layers": (1,)}
    agent = dmfp.train(("dqn", options), env, 9, out="run").agent
    size = agent.replay.frames.nbytes

    def peak(work):
        tracemalloc.start()
        work()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most / size

    assert peak(lambda: dmfp.save_agent(agent, "agent.npz")) < 0.6
    assert 1 < peak(lambda: dmfp.load_agent("agent.npz", env)) < 1.4
    assert 1 < peak(lambda: dmfp.train(env=env, resume="run", episodes=9)) < 1.7
    np.testing.assert_equal(dmfp.load_agent("run", env).state_dict(), agent.state_dict())

    content = bytearray(Path("agent.npz").read_bytes())
    content[len(content) // 2] ^= 1
    Path("agent.npz").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        dmfp.load_agent("agent.npz", env)


class Wide(gym.Env):
    observation_space, action_space = Box(-1, 1, (16_000,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        return self.np_random.random(16_000, np.float32), 0.0, False, False, {}
