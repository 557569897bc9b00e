"""Two operations tasks whose observations are whole numbers, with their best policies."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from scipy.stats import poisson

from dmfp_core.numerics.arrays import Floats, Ints

DAYS = 100
_LUCK = np.arange(25)


class _Counting(gym.Env[Ints, int]):
    """Each day's luck is drawn whatever the action, so policies on one seed meet the same."""

    sizes: tuple[int, ...]
    first: tuple[int, ...]

    def __init__(self) -> None:
        self.observation_space = gym.spaces.MultiDiscrete(list(self.sizes))
        self.action_space: Any = gym.spaces.Discrete(11)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Ints, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = np.array(self.first)
        return self._state, {}

    def step(self, action: int) -> tuple[Ints, float, bool, bool, dict[str, Any]]:
        self._state, reward = self._day(self._state, int(action))
        return self._state, float(reward), False, False, {}

    @abstractmethod
    def _day(self, state: Ints, action: int) -> tuple[Ints, float]: ...

    @abstractmethod
    def backup(self, later: Floats) -> Floats:
        """The exact action values [A, *sizes], given tomorrow's values."""

    def best_policy(self) -> Callable[[Ints, int], int]:
        value, tables = np.zeros(self.sizes), []
        for _ in range(DAYS):
            q = self.backup(value)
            value = q.max(axis=0)
            tables.append(q.argmax(axis=0))
        return lambda state, day: int(tables[DAYS - 1 - day][tuple(state)])


class CarRental(_Counting):
    """Jack's (Sutton and Barto, 2018, example 4.2). Up to 5 cars move overnight between two lots of
    20, for 2 each, even if they are not there. A rental pays 10."""

    sizes, first, _asked, _returned = (21, 21), (10, 10), (3, 4), (3, 2)

    @staticmethod
    def _moved(state: Any, action: int) -> Ints:
        cars = np.clip(action - 5, -state[1], state[0])
        return np.minimum([state[0] - cars, state[1] + cars], 20)

    def _day(self, state: Ints, action: int) -> tuple[Ints, float]:
        cars = self._moved(state, action)
        asked, returned = self.np_random.poisson([self._asked, self._returned])
        rented = np.minimum(cars, asked)
        return np.minimum(cars - rented + returned, 20), 10 * rented.sum() - 2 * abs(action - 5)

    def backup(self, later: Floats) -> Floats:
        cars, asked, returned = np.ix_(np.arange(21), _LUCK, _LUCK)
        rented, moves, paid = np.minimum(cars, asked), np.zeros((2, 21, 21)), np.zeros((2, 21))
        for lot, means in enumerate(zip(self._asked, self._returned, strict=True)):
            chance = poisson.pmf(asked, means[0]) * poisson.pmf(returned, means[1])
            np.add.at(moves[lot], (cars, np.minimum(cars - rented + returned, 20)), chance)
            paid[lot] = 10 * (chance * rented).sum(axis=(1, 2))
        morning = paid[0][:, None] + paid[1] + moves[0] @ later @ moves[1].T
        states = np.indices(self.sizes)
        return np.array(
            [morning[tuple(self._moved(states, a))] - 2 * abs(a - 5) for a in range(11)]
        )


class StockRoom(_Counting):
    """The stock, and the orders of the last two days. An order of up to 10 costs 2 a unit, and is
    on the shelf three mornings later. Demand is Poisson(5). A sale pays 4, a lost one costs 1, and
    a unit left over 0.3."""

    sizes, first = (41, 11, 11), (10, 0, 0)

    @staticmethod
    def _after(state: Any, order: Any, demand: Any) -> tuple[Any, Any]:
        sold = np.minimum(state[0], demand)
        reward = 4 * sold - (demand - sold) - 0.3 * (state[0] - sold) - 2 * order
        return (np.minimum(state[0] - sold + state[1], 40), state[2], order), reward

    def _day(self, state: Ints, action: int) -> tuple[Ints, float]:
        arrived, reward = self._after(state, action, self.np_random.poisson(5))
        return np.array(arrived), reward

    def backup(self, later: Floats) -> Floats:
        order, *state, demand = np.ix_(*map(np.arange, (11, *self.sizes, _LUCK.size)))
        arrived, reward = self._after(state, order, demand)
        return np.asarray((reward + later[arrived]) @ poisson.pmf(_LUCK, 5))
