import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from toy_envs import Corridor

from dmfp import train
from dmfp_agents import make_agent
from dmfp_core import InputError
from dmfp_core.masks import checked_mask
from dmfp_core.spaces import codec

GRID, SQUARE = spaces.MultiDiscrete([2, 3]), spaces.MultiDiscrete([2, 2])
NAMED = spaces.Dict(a=spaces.Discrete(2), b=spaces.Discrete(3))


@pytest.mark.parametrize(
    ("space", "mask", "allowed"),
    [
        (spaces.Discrete(3), np.int8([1, 0, 1]), [0, 2]),
        (spaces.Discrete(3), (0.0, 1.0, 1.0), [1, 2]),
        (spaces.Discrete(3), [[True, False, False]], [0]),
        (GRID, (np.int8([0, 1]), np.int8([1, 0, 1])), [3, 5]),
        (GRID, [[0, 1], [1, 0, 1]], [3, 5]),
        (GRID, [0, 1, 1, 0, 1], [3, 5]),
        (GRID, [0, 1, 1, 0, 0, 1], [1, 2, 5]),
        (GRID, [[0, 1, 1], [0, 0, 1]], [1, 2, 5]),
        (SQUARE, ([0, 1], [1, 0]), [2]),
        (SQUARE, np.array([[0, 1], [1, 0]]), [1, 2]),
        (SQUARE, [1, 1, 1, 1], [0, 1, 2, 3]),
        (NAMED, {"b": [1, 0, 1], "a": [0, 1]}, [3, 5]),
        (spaces.MultiBinary(3), np.int8([1, 2, 0]), [4, 6]),
        (spaces.MultiBinary(3), [0, 1, 1, 1, 1, 0], [4, 6]),
    ],
)
def test_each_convention_is_read_rightly(space, mask, allowed):
    assert np.flatnonzero(checked_mask(mask, codec(space, "action"))).tolist() == allowed


@pytest.mark.parametrize(
    ("space", "mask", "message"),
    [
        (SQUARE, [0, 1, 1, 0], "two ways"),
        (SQUARE, [[0, 1], [1, 0]], "two ways"),
        (spaces.MultiBinary(3), [1, 0, 1], "two ways"),
        (GRID, ([1, 0, 1], [0, 1]), "sizes"),
        (spaces.Discrete(3), [0, -np.inf, 0], "logits"),
        (spaces.Discrete(3), [0, -1e9, 0], "logits"),
        (spaces.Discrete(3), [0, 1, 2], "list of actions"),
        (spaces.Discrete(3), [0, 2], "2 entries for 3 actions"),
        (spaces.Discrete(3), {0, 2}, "not an array"),
        (spaces.Discrete(3), [0, 0, 0], "no action"),
    ],
)
def test_a_doubtful_mask_is_refused(space, mask, message):
    with pytest.raises(InputError, match=message):
        checked_mask(mask, codec(space, "action"))


class OnlyRight(gym.Wrapper):
    """Allows only going right, and says so in one library's way."""

    def __init__(self, way):
        super().__init__(Corridor())
        self.way = way
        if way == "method":
            self.env = Corridor(action_space=SQUARE, is_right=lambda a: a.tolist() == [1, 0])
            self.env.action_masks = lambda: [False, True, True, False]
        if way == "observation":
            self.observation_space = spaces.Dict(
                observation=spaces.Discrete(4), action_mask=spaces.MultiBinary(2)
            )

    def shown(self, cell):
        if self.way == "observation":
            return {"observation": cell, "action_mask": np.int8([0, cell < 3])}, {}
        return cell, {self.way: [1] if self.way.endswith("actions") else [0, cell < 3]}

    def reset(self, **kwargs):
        return self.shown(self.env.reset(**kwargs)[0])

    def step(self, action):
        cell, reward, ended, _, _ = self.env.step(action)
        observation, info = self.shown(cell)
        return observation, reward, False, ended, info  # the last mask is empty


@pytest.mark.parametrize("name", ["dmfp", "q-learning", "dqn"])
@pytest.mark.parametrize(
    "way",
    ["action_mask", "action_masks", "legal_actions", "admissible_actions", "method", "observation"],
)
def test_masks_are_found_where_other_libraries_put_them(name, way):
    env = OnlyRight(way)
    assert train(make_agent(name, env, 0), env, 5, 0, action_masks=True).steps.tolist() == [3] * 5


def test_an_environment_without_masks_is_named():
    with pytest.raises(InputError, match=r"has no info\['action_mask'\]"):
        train(make_agent("ce", Corridor(), 0), Corridor(), 1, 0, action_masks=True)


@pytest.mark.parametrize(
    ("n", "given", "first"),
    [
        *((3, x, 2) for x in ([2], {2}, np.array([2]), [0, 0, 1], [False, False, True])),
        *((2, x, 0) for x in ([1, 1], [0, 1], [1, 0])),
        (2, np.int8([0, 1]), 1),
    ],
)
def test_admissible_actions_are_a_list_or_else_plainly_a_mask(n, given, first):
    class Choosy(gym.Env):
        observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(n)

        def reset(self, *, seed=None, options=None):
            return 0, {"admissible_actions": given}

        def step(self, action):
            return 0, -float(action), True, False, {}

    assert train("dmfp", Choosy(), 5, 0, action_masks=True).returns.max() == -first
