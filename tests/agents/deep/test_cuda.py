"""The deep agents on an NVIDIA GPU, against themselves on the CPU. Skipped without one."""

import gymnasium as gym
import numpy as np
import pytest
from commands import ROOT, episodes
from commands import dmfp as command
from gymnasium.spaces import Box, Dict, Discrete, Text

import dmfp
from dmfp_core.agent import Task

torch = pytest.importorskip("torch")
nn = torch.nn

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA"),
    pytest.mark.usefixtures("here"),
]
SMALL = {"batch_size": 32, "warmup_steps": 60, "update_every": 1, "replay_size": 500}


class Recurrent(nn.Module):
    """Has layers that cuDNN runs, and one that draws random numbers."""

    def __init__(self, space):
        super().__init__()
        self.first = nn.Sequential(nn.Conv1d(6, 6, 3), nn.BatchNorm1d(6), nn.Dropout(0.3))
        self.gru = nn.GRU(3, 8, batch_first=True)

    def forward(self, x):
        return self.gru(self.first(x))[0][:, -1]


CASES = {
    "vector": (Box(-1, 1, (4,)), {"n_steps": 3, "head_layers": (8,)}),
    "discrete": (Discrete(9), {}),
    "separate": (Discrete(9), {"separate_networks": True}),
    "image": (Box(0, 1, (10, 10, 4), bool), {}),
    "atari": (Box(0, 255, (4, 84, 84), np.uint8), {}),
    "dict": (Dict(view=Box(0, 9, (8, 8, 3), np.uint8), side=Discrete(4), errand=Text(5)), {}),
    "own": (Box(-1, 1, (6, 5)), {"encoder": Recurrent, "optimiser": torch.optim.RMSprop}),
}


def make(name, case, device, seed=0, **options):
    space, own = CASES[case]
    task = Task(space, Discrete(3))
    return dmfp.make_agent(name, task, seed, device=device, **SMALL | own | options)


def feed(agent, steps):
    """Fixed episodes of five steps, with masks. Returns the Q-values of their observations."""
    space, rng = agent.task.observation_space, np.random.default_rng(steps)
    space.seed(steps)
    seen, masks = [space.sample() for _ in range(steps + 1)], ~np.eye(3, dtype=bool)
    for i in range(steps):
        assert agent.act(seen[i], masks[i % 3]) != i % 3
        following = masks[(i + 1) % 3]
        agent.observe(seen[i], (i + 1) % 3, rng.random(), seen[i + 1], i % 5 == 4, False, following)
    return agent.q_values(seen)


@pytest.mark.parametrize("case", [case for case in CASES if case != "own"])
def test_updates_agree_with_those_on_the_cpu(name, case, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    untrained = feed(make(name, case, "cpu", warmup_steps=99), 65)
    on_card = make(name, case, "cuda")
    expected, found = feed(make(name, case, "cpu"), 65), feed(on_card, 65)
    assert all(x.is_cuda for x in on_card.network.parameters())
    assert np.abs(found - expected).max() < 0.02 * np.abs(expected - untrained).max()


@pytest.mark.parametrize("case", CASES)
def test_a_seed_repeats_and_a_restored_agent_goes_on_exactly(name, case):
    first, second, restored = (make(name, case, "cuda", seed) for seed in (0, 0, 1))
    np.testing.assert_array_equal(feed(first, 70), feed(second, 70))
    restored.load_state_dict(first.state_dict())
    np.testing.assert_array_equal(feed(restored, 10), feed(first, 10))
    np.testing.assert_equal(restored.state_dict(), first.state_dict())


def test_torchs_generator_and_settings_are_left_as_they_were():
    before = torch.cuda.get_rng_state()
    feed(make("boot-dqn", "own", "cuda"), 65)
    assert torch.equal(torch.cuda.get_rng_state(), before)
    assert not torch.backends.cudnn.deterministic


@pytest.mark.parametrize("case", ["dict", "own"])
@pytest.mark.parametrize(("source", "goal"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_checkpoint_moves_between_devices(name, case, source, goal, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setattr(nn.Dropout, "forward", lambda _, x: x)  # each device draws its own
    saved, env = make(name, case, source), gym.Env()
    env.observation_space, env.action_space = CASES[case][0], Discrete(3)
    feed(saved, 70)
    dmfp.save_agent(saved, "agent.npz")
    loaded = dmfp.load_agent("agent.npz", env, device=goal, **CASES[case][1])
    assert {x.device.type for x in loaded.network.parameters()} == {goal}
    np.testing.assert_equal(loaded.state_dict(), saved.state_dict())
    np.testing.assert_allclose(feed(loaded, 5), feed(saved, 5), atol=2e-3)


def test_the_commands_train_resume_and_evaluate_on_either_device(name, capsys):
    train = f"train --agent {name} --env Taxi-v4 --action-masks --horizon 40 --device cuda"
    assert command(f"{train} --episodes 4 --out whole") == 0
    assert command(f"{train} --episodes 2 --out broken") == 0
    assert command("train --resume broken --episodes 4") == 0
    assert episodes("broken") == episodes("whole")
    assert command("train --resume broken --episodes 5 --device cpu") == 0
    assert command("train --resume broken --episodes 6 --device cuda:0") == 0
    capsys.readouterr()
    assert command("evaluate broken --episodes 2") == 0
    on_card = capsys.readouterr().out
    assert command("evaluate broken --episodes 2 --device cpu") == 0
    assert capsys.readouterr().out == on_card


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_vector_environment_is_played_as_on_the_cpu(name, mode):
    def steps(device):
        envs = gym.make_vec("CartPole-v1", 3, mode)
        run = dmfp.train((name, SMALL | {"device": device}), envs, steps=80, seed=0)
        envs.close()
        assert run.agent.learner.updates > 10
        return run.steps

    np.testing.assert_array_equal(steps("cuda"), steps("cpu"))


def test_an_update_never_makes_the_host_wait(name):
    agent = make(name, "dict", "cuda")
    feed(agent, 70)
    torch.cuda.set_sync_debug_mode("error")
    try:
        agent.update(agent.sample_slots())
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert np.isfinite(agent.metrics()["train/loss"])


def test_an_agent_of_the_first_release_has_its_values():
    env, data = gym.Env(), ROOT / "tests/data/format-1-agents"
    env.observation_space, env.action_space = Box(-np.inf, np.inf, (3,)), Discrete(3)
    agent = dmfp.load_agent(data / "numbers.npz", env, device="cuda")
    with np.load(data / "expected.npz") as expected:
        found = agent.packed_values(expected["numbers.observations"])
        np.testing.assert_allclose(found, expected["numbers.q"], atol=1e-5)
