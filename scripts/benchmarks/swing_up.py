"""The cartpole swing-up of bsuite (Osband et al., 2020), where moving costs and rest is free."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

GRAVITY, MASS, POLE_MASS, HALF_LENGTH, FORCE = 9.8, 1.1, 0.1, 0.5, 10.0
TICK, DURATION, TRACK, COST = 0.01, 10.0, 3.0, 0.1

Observation = NDArray[np.float32]


class SwingUp(gym.Env[Observation, int]):
    """The pole starts hanging. Push left, rest or push right; a push costs 0.1.

    A step pays 1 while the pole is high and slow and the cart is central. `level` is the setting
    of bsuite's sweep, from 0 to 19: each makes both conditions stricter by 0.05.
    """

    def __init__(self, level: int = 0) -> None:
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (8,), np.float32)
        self.action_space: gym.Space[Any] = gym.spaces.Discrete(3)
        self.height, self.centre = level / 20, 1 - level / 20

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.x, self.speed, tilt, self.spin = self.np_random.uniform(-0.05, 0.05, 4).tolist()
        self.angle, self.time = math.pi + tilt, 0.0
        return self._observation(), {}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        push, sin, cos = int(action) - 1, math.sin(self.angle), math.cos(self.angle)
        thrust = (FORCE * push + POLE_MASS * HALF_LENGTH * self.spin**2 * sin) / MASS
        turn = (GRAVITY * sin - cos * thrust) / HALF_LENGTH / (4 / 3 - POLE_MASS * cos**2 / MASS)
        self.x += TICK * self.speed
        self.speed += TICK * (thrust - POLE_MASS * HALF_LENGTH * turn * cos / MASS)
        self.angle += TICK * self.spin
        self.spin += TICK * turn
        self.time += TICK
        is_up = math.cos(self.angle) > self.height and abs(self.spin) < 1
        reward = (is_up and abs(self.x) < self.centre) - COST * abs(push)
        return self._observation(), reward, self.time > DURATION or abs(self.x) > TRACK, False, {}

    def _observation(self) -> Observation:
        cart = self.x / TRACK, self.speed / TRACK
        pole = math.sin(self.angle), math.cos(self.angle), self.spin
        signs = (1 if within else -1 for within in (abs(self.x) < self.centre, abs(self.spin) < 1))
        return np.array([*cart, *pole, self.time / DURATION, *signs], np.float32)
