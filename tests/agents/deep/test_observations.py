"""Encoders, and the replay's sharing of frames."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Sequence, Tuple
from gymnasium.vector.utils import concatenate, create_empty_array
from hypothesis import given, settings
from hypothesis import strategies as st

from dmfp_agents import make_agent
from dmfp_agents.deep.inputs import AsInSpace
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
    assert sum(x.numel() for x in agent.network.parameters()) < 2_000_000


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


@settings(deadline=None, max_examples=150)
@given(
    st.integers(1, 3),
    st.sampled_from([0, 1, 2, 5, 9, 40, 70]),
    st.lists(st.tuples(st.sampled_from([0, 0, 1, 2]), st.booleans(), st.booleans()), max_size=120),
)
def test_the_replay_returns_what_a_list_would(depth, spare, steps):
    rng = np.random.default_rng(0)
    replay, stored, dropped = Replay(2 * depth + spare, depth, 1, {"n": (np.int64, ())}), [], []

    def fresh():  # from two values only, so that unrelated frames often coincide
        return rng.integers(2, size=(depth, 1), dtype=np.uint8)

    latest = [fresh() for _ in range(3)]
    for n, (stream, restart, shift) in enumerate(steps):
        observation = fresh() if restart else latest[stream]
        latest[stream] = np.vstack([observation[1:], fresh()[:1]]) if shift else fresh()
        slots = replay.add(observation, latest[stream], stream, n=n)
        dropped += replay.columns["n"][slots].tolist()
        stored.append((observation, latest[stream]))

        kept = replay.columns["n"][replay.slots()].tolist()
        assert kept
        assert dropped + kept == list(range(n + 1))
        expected = [stored[k][side] for side in (0, 1) for k in kept]
        np.testing.assert_array_equal(replay.observations(replay.slots(), replay.slots()), expected)
        assert set(replay.sample(20, rng)) <= set(replay.slots())
        for k, onward in zip(kept, replay.columns["onward"][replay.slots()], strict=True):
            if onward:
                assert [x[0] for x in steps[k + 1 : k + onward + 1]].index(
                    steps[k][0]
                ) == onward - 1
                np.testing.assert_array_equal(stored[k][1], stored[k + onward][0])


def test_streams_share_their_frames_as_one_does():
    replay = Replay(1000, 4, 1, {})
    frames = np.arange(240, dtype=np.uint8).reshape(8, 30, 1)
    for step in range(26):
        for stream, own in enumerate(frames):
            replay.add(own[step : step + 4], own[step + 1 : step + 5], stream)
    assert replay.written == frames.size


@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
def test_a_users_encoder_gets_the_observations_as_their_space_has_them(space):
    space.seed(0)
    layout, observations = Packing(space), [space.sample() for _ in range(3)]
    prepare, packed = AsInSpace(layout), np.stack([layout.pack(x) for x in observations])
    batch = prepare([pytest.importorskip("torch").from_numpy(x) for x in prepare.arrays(packed)])
    expected = concatenate(space, observations, create_empty_array(space, 3))

    def compare(tensors, arrays, space):
        if isinstance(space, Dict | Tuple):
            assert type(tensors) is type(arrays)
            for key in space.keys() if isinstance(space, Dict) else range(len(space)):
                compare(tensors[key], arrays[key], space[key])
        elif isinstance(space, Discrete | MultiDiscrete):
            np.testing.assert_array_equal(tensors.numpy(), arrays, strict=True)
        else:
            np.testing.assert_allclose(tensors.numpy(), np.float32(arrays), 1e-6, 1e-6, strict=True)

    compare(batch, expected, space)


def test_an_image_is_scaled_by_what_it_shows_and_not_by_its_bounds():
    views = np.random.default_rng(0).integers(3, 6, (65, 7, 7, 3), np.uint8)
    agent = make_agent("dqn", Task(Box(0, 255, (7, 7, 3), np.uint8), Discrete(1)), batch_size=1)
    for view in views[:64]:
        agent.observe(view, 0, 0.0, view, False, False)
    (image,) = agent.learner.inputs(agent.replay.before(agent.replay.slots())).images
    assert image.mean(0).abs().max() < 1e-5
    assert image.square().mean().item() == pytest.approx(1)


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
    (images,) = agent.layout.unpack(replay.observations(replay.slots(), replay.slots())).images
    np.testing.assert_array_equal(images, np.concatenate(np.swapaxes(seen, 0, 1)))
    assert 1000 * sum(x.nbytes for x in (replay.frames, *replay.columns.values())) < 7.3e9
    assert np.shares_memory(agent.state_dict()["replay.frames"], replay.frames)
