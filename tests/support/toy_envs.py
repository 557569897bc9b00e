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
    return Corridor(action_space=spaces.Box(-1, 1, (1,)))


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
