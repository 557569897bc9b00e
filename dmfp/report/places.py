"""Where a task's states lie in a picture. Only reports read this; no agent does."""

from collections import Counter
from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from dmfp_core.acting import TabularAgent
from dmfp_core.numerics.arrays import Bools, Floats, Ints
from dmfp_core.wrapping.chain import is_transparent
from dmfp_envs.table_env import TableEnv

_MOST_SIDE = 512


class Placed(NamedTuple):
    """Entries of a picture. A cell may have several states, and a state several cells."""

    walls: Bools
    """[rows, columns]."""
    cell: Ints
    """Counted in reading order."""
    state: Ints
    """Of the agent's model."""
    visits: Floats
    axes: str = ""


def symbols_of(inner: Any) -> Any:
    """The map of our grids and of Gymnasium's, whose states are the cells that are not "#"."""
    if isinstance(inner, TableEnv) and "S" in inner.layout.symbols:
        return inner.layout.symbols
    if isinstance(inner, FrozenLakeEnv):
        return np.char.replace(np.asarray(inner.desc).astype(str), "F", ".")
    if isinstance(inner, CliffWalkingEnv):
        symbols = np.full(inner.shape, ".")
        symbols[-1] = ["S", *"C" * (inner.shape[1] - 2), "G"]
        return symbols
    return None


class Mapped:
    """Each observation's code has one cell."""

    def __init__(self, walls: Bools, cell_of: Callable[[int], int], axes: str = "") -> None:
        self.walls, self._cell_of, self._axes, self._cells = walls, cell_of, axes, list[int]()

    def placed(self, codes: list[int], visits: Floats) -> Placed:
        self._cells += map(self._cell_of, codes[len(self._cells) :])
        return Placed(self.walls, np.array(self._cells), np.arange(len(codes)), visits, self._axes)


class Tracked:
    """Observations that need not say where the agent stands, so that is noted as it goes."""

    def __init__(self, agent: TabularAgent, walls: Bools, where: Callable[[], int]) -> None:
        self._agent, self.walls, self._where = agent, walls, where
        self._stood = Counter[tuple[int, int]]()

    def note(self, observation: Any) -> None:
        self._stood[self._agent.observations.encode(observation), int(self._where())] += 1

    def rows(self) -> list[list[int]]:
        """A state of the belief, a cell, and how often the one was seen in the other."""
        index = self._agent.belief.index
        return [[index[code], cell, n] for (code, cell), n in self._stood.items() if code in index]

    def restore(self, rows: list[list[int]]) -> None:
        codes = self._agent.belief.codes
        self._stood = Counter({(codes[state], cell): n for state, cell, n in rows})

    def placed(self, codes: list[int], visits: Floats) -> Placed:
        state, cell, times = np.reshape(self.rows(), (-1, 3)).astype(int).T
        share = times / np.bincount(state, times)[state]
        return Placed(self.walls, cell, state, share * visits[state])


class _OnMiniGrid(Tracked):
    def __init__(self, agent: TabularAgent, inner: Any) -> None:
        walls, self._inner = np.zeros((inner.height, inner.width), bool), inner
        super().__init__(
            agent, walls, lambda: inner.agent_pos[1] * inner.width + inner.agent_pos[0]
        )

    def placed(self, codes: list[int], visits: Floats) -> Placed:
        """With the walls of the latest episode."""
        self.walls.flat[:] = [getattr(x, "type", "") == "wall" for x in self._inner.grid.grid]
        return super().placed(codes, visits)


def places_of(env: gym.Env[Any, Any], agent: TabularAgent) -> Mapped | Tracked | None:
    """For finite observations. It calls no wrapper, since one may have a memory or draw lots."""
    inner: Any = env.unwrapped
    if any(x.__name__ == "MiniGridEnv" for x in type(inner).__mro__):
        return _OnMiniGrid(agent, inner)
    walls, cells = np.zeros((5, 5), bool), np.empty(0, int)
    if isinstance(inner, TaxiEnv):
        cells = np.arange(500) // 20  # its row and column are the leading digits
    elif (symbols := symbols_of(inner)) is not None and max(symbols.shape) <= _MOST_SIDE:
        cells = np.flatnonzero(~(walls := symbols == "#"))
    if not cells.size or inner.observation_space != gym.spaces.Discrete(cells.size):
        return _of_two_numbers(agent.observations.radices)
    if is_transparent(env) and env.observation_space == inner.observation_space:
        return Mapped(walls, cells.item)
    name = "state" if isinstance(inner, TableEnv) else "s"
    return Tracked(agent, walls, lambda: cells[getattr(inner, name)])


def _of_two_numbers(radices: list[int]) -> Mapped | None:
    """Beside any flags. The first goes across, and the second up."""
    numbers = [i for i, radix in enumerate(radices) if radix > 2]
    if len(numbers) != 2 or max(radices) > _MOST_SIDE:
        return None
    (across, up), units = (radices[i] for i in numbers), [prod(radices[i + 1 :]) for i in numbers]

    def cell_of(code: int) -> int:
        return (up - 1 - code // units[1] % up) * across + code // units[0] % across

    return Mapped(np.zeros((up, across), bool), cell_of, "[{}] across, [{}] up".format(*numbers))
