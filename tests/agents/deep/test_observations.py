"""Encoders, and the replay's sharing of frames."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Sequence, Tuple
from hypothesis import given, settings
from hypothesis import strategies as st

from dmfp_agents import make_agent
from dmfp_agents.deep.observations import Packing
from dmfp_agents.deep.options import PRESETS
from dmfp_agents.deep.replay import Replay
from dmfp_core.agent import Task
from dmfp_core.errors import InputError

SPACES = {
    "offset": Discrete(70, start=-3),
    "huge": Discrete(2**62),
    "digits": MultiDiscrete([[3, 10**7], [2, 5]], start=[[1, 0], [-1, 0]]),
    "bits": MultiBinary(9),
    "unbounded": Box(-np.inf, np.inf, (2, 3), np.float64),
    "scalar": Box(0, 1e4, ()),
    "ram": Box(0, 255, (16,), np.uint8),
    "minatar": Box(0, 1, (10, 10, 4), bool),
    "grey": Box(0, 255, (8, 12), np.uint8),
    "colour": Box(0, 1, (36, 40, 3)),
    "stack": Box(0, 255, (4, 36, 36), np.uint8),
    "odd": Tuple([Box(0, 255, (7, 7, 3), np.uint8), Discrete(4), Box(0, 1, (5, 5, 1))]),
    "nested": Dict(
        view=Box(0, 255, (5, 7, 1), np.uint8),
        rest=Tuple([Discrete(3), Box(-1, 1, (2,)), Box(0, 1, (2, 5, 5))]),
    ),
}


@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
def test_each_encoder_learns_to_tell_two_observations_apart(space):
    space.seed(1)
    pair = space.sample(), space.sample()
    agent = make_agent(
        "bayes-ucbdqn", Task(space, Discrete(1)), 0, heads=2, batch_size=4, warmup_steps=0,
        update_every=1, replay_size=1000, pseudo_weight=1e-6,
    )  # fmt: skip
    for _ in range(40):
        for observation, reward in zip(pair, (1.0, -1.0), strict=True):
            agent.observe(observation, 0, reward, observation, True, False)
    np.testing.assert_allclose(agent.q_values(pair).mean(axis=(1, 2)), [1, -1], atol=0.3)
    assert agent.exploit(pair[0]) == 0
    assert agent.learner.network.size < 2_000_000


def test_distinct_large_categories_get_distinct_rows():
    layout = Packing(Tuple([Discrete(4097), Discrete(2**40)]))
    values = [(a, b) for a in (0, 1, 4095, 4096) for b in (0, 1, 4096, 2**24, 2**36, 2**40 - 1)]
    rows = layout.unpack(np.stack([layout.pack(value) for value in values])).rows
    assert len(np.unique(rows, axis=0)) == len(values)
    assert rows.max() == layout.n_rows - 1


def test_bounded_numbers_are_scaled_and_images_get_their_channels_first():
    layout = Packing(Tuple([Box(np.float32([0, -np.inf]), 10), Box(0, 255, (6, 5, 3), np.uint8)]))
    picture = np.arange(90, dtype=np.uint8).reshape(6, 5, 3)
    _, numbers, (image,) = layout.unpack(layout.pack(([7.5, -40], picture))[None])
    np.testing.assert_array_equal(numbers, [[0.5, -40]])
    np.testing.assert_array_equal(image[0], np.moveaxis(picture, 2, 0))


@pytest.mark.parametrize(
    ("key", "observation"),
    [
        ("offset", 67),
        ("offset", 1.5),
        ("digits", [[0, 0], [0, 0]]),
        ("bits", [2] * 9),
        ("grey", np.full((8, 12), 256)),
        ("grey", np.full((8, 12), 0.5)),
        ("nested", {"view": 0}),
        ("nested", None),
    ],
)
def test_an_observation_outside_its_space_is_refused(key, observation):
    with pytest.raises(InputError, match="does not fit"):
        Packing(SPACES[key]).pack(observation)


@pytest.mark.parametrize("space", [Sequence(Discrete(2)), Tuple([])])
def test_a_space_without_an_encoder_is_refused(space):
    with pytest.raises(InputError, match="observation space"):
        Packing(space)


@settings(deadline=None, max_examples=60)
@given(st.integers(1, 3), st.integers(0, 9), st.lists(st.tuples(st.booleans(), st.booleans())))
def test_the_replay_returns_what_a_list_would(depth, spare, steps):
    rng = np.random.default_rng(0)
    replay, stored, dropped = Replay(2 * depth + spare, depth, 1, {"n": (np.int64, ())}), [], []

    def fresh():  # from two values only, so that unrelated frames often coincide
        return rng.integers(2, size=(depth, 1), dtype=np.uint8)

    following = fresh()
    for n, (restart, shift) in enumerate(steps):
        observation = fresh() if restart else following
        following = np.vstack([observation[1:], fresh()[:1]]) if shift else fresh()
        dropped += replay.columns["n"][replay.add(observation, following, n=n)].tolist()
        stored.append((observation, following))

        kept = replay.columns["n"][replay.slots()].tolist()
        assert kept
        assert dropped + kept == list(range(n + 1))
        expected = [stored[k][side] for side in (0, 1) for k in kept]
        np.testing.assert_array_equal(replay.observations(replay.slots()), expected)
        assert set(replay.sample(20, rng)) <= set(replay.slots())


class Flicker(gym.Env):
    """Random frames, and episodes of ten steps."""

    observation_space, action_space = Box(0, 255, (84, 84), np.uint8), Discrete(18)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.step(0)[0], {}

    def step(self, action):
        self.steps += 1
        return (
            self.np_random.integers(256, size=(84, 84), dtype=np.uint8),
            0,
            self.steps > 10,
            0,
            {},
        )


def test_a_million_atari_frames_fit_in_eight_gigabytes():
    env = gym.wrappers.FrameStackObservation(Flicker(), 4)
    preset = {key: value for key, value in PRESETS["atari"].items() if "epsilon" not in key}
    agent, seen = make_agent("bayes-ucbdqn", env, 0, **preset | {"replay_size": 1000}), []
    for seed in range(3):
        observation, _ = env.reset(seed=seed)
        for _ in range(10):
            following, reward, terminated, truncated, _ = env.step(0)
            agent.observe(observation, 0, reward, following, terminated, truncated)
            seen.append((observation, following))
            observation = following

    replay = agent.replay
    assert replay.written == 3 * (4 + 10)
    (images,) = agent.layout.unpack(replay.observations(replay.slots())).images
    np.testing.assert_array_equal(images, np.concatenate(np.swapaxes(seen, 0, 1)))
    assert 1000 * sum(x.nbytes for x in (replay.frames, *replay.columns.values())) < 7.2e9
    assert np.shares_memory(agent.state_dict()["replay.frames"], replay.frames)
