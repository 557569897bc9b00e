"""Environments as users write them."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Corridor(gym.Env):
    """Go right three times for 1. Any spaces can show its four cells and two actions."""

    def __init__(self, space=None, show=int, action_space=None, is_right=bool):
        self.observation_space, self.show = space or spaces.Discrete(4), show
        self.action_space, self.is_right = action_space or spaces.Discrete(2), is_right

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 0
        return self.show(0), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.cell = self.cell + 1 if self.is_right(action) else max(self.cell - 1, 0)
        return self.show(self.cell), float(self.cell == 3), self.cell == 3, False, {}


class Faulty(Corridor):
    """Goes wrong in its fourth episode."""

    def __init__(self, fault):
        super().__init__()
        self.fault, self.episodes = fault, 0

    def reset(self, **kwargs):
        self.episodes += 1
        return super().reset(**kwargs)

    def step(self, action):
        observation, reward, *rest = super().step(action)
        if self.episodes <= 3:
            return observation, reward, *rest
        if self.fault == "old":
            return observation, reward, rest[0], {}
        if self.fault == "outside":
            return 4, reward, *rest
        return observation, float(self.fault), *rest


def continuous_actions():
    return Corridor(action_space=spaces.Box(-1, 1, (4,)))


def vector():
    return gym.make_vec("FrozenLake-v1", 2)


class Doubled(gym.Wrapper):
    """Changes rewards where only a real transition can show it."""

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, 2 * reward, *rest


def doubled_rewards():
    return Doubled(gym.make("FrozenLake-v1", is_slippery=False))


def endless():
    """Never terminates and has no time limit; the last cell pays for as long as one stays."""

    class Endless(Corridor):
        def step(self, action):
            self.cell = int(np.clip(self.cell + (1 if action else -1), 0, 3))
            return self.cell, float(self.cell == 3), False, False, {}

    return Endless()


gym.register("Corridor-v0", Corridor, max_episode_steps=6)


class SelfTruncating(Corridor):
    """Keeps its limit to itself, as MiniGrid does."""

    def __init__(self, limit=30, table=False, slip=0.0):
        super().__init__()
        self.limit, self.slip = limit, slip
        if table:
            self.P = {
                s: {
                    0: [(1, max(s - 1, 0), 0, False)],
                    1: [(1 - slip, s + 1, float(s == 2), s == 2), (slip, s, 0, False)],
                }
                for s in range(3)
            }

    def reset(self, **kwargs):
        self.clock = 0
        return super().reset(**kwargs)

    def step(self, action):
        self.clock += 1
        if action and self.np_random.random() < self.slip:
            return self.cell, 0.0, False, self.clock == self.limit, {}
        return *super().step(action)[:3], self.clock == self.limit, {}


class Sentence(gym.Space):
    """Strings of no stated length, like MiniGrid's missions."""

    def __init__(self):
        super().__init__(dtype=str)


class Errand(gym.Env):
    """One step, in which a sentence says which of two actions pays."""

    WORDS = ("go to the red door", "go to the grün door")

    def __init__(self, text=None):
        self.observation_space = spaces.Dict(cell=spaces.Discrete(4), errand=text or Sentence())
        self.action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.wanted = int(self.np_random.integers(2))
        return {"cell": 0, "errand": self.WORDS[self.wanted]}, {}

    def step(self, action):
        return {"cell": 1, "errand": ""}, float(action == self.wanted), True, False, {}


class Placed(Corridor):
    """Starts where the options of `reset` say."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = (options or {}).get("cell", 0)
        return self.cell, {}
