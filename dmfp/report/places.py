"""Where a task's states lie in a picture. Only reports read this; no agent does."""

from collections import Counter
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from dmfp_core.acting import TabularAgent
from dmfp_core.numerics.arrays import Bools, Floats, Ints
from dmfp_core.run.wrappers import observation_codes
from dmfp_envs.table_env import TableEnv

MOST_SIDE = 512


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
    """Each observation has one cell."""

    def __init__(self, walls: Bools, cell_of: Any, axes: str = "") -> None:
        self.walls, self._cell_of, self._axes, self._cells = walls, cell_of, axes, list[int]()

    @classmethod
    def of(cls, env: gym.Env[Any, Any], agent: TabularAgent) -> "Mapped | None":
        inner: Any = env.unwrapped
        if isinstance(inner, TaxiEnv):
            walls = np.zeros((5, 5), bool)
            rows, columns, _, _ = np.transpose([[*inner.decode(s)] for s in range(500)])
            cells = 5 * rows + columns
        elif (symbols := symbols_of(inner)) is not None:
            cells = np.flatnonzero(~(walls := symbols == "#"))
        else:
            return cls._of_two_numbers(agent.observations.radices)
        if (codes := observation_codes(env, len(cells))) is None:
            return cls(walls, cells.item)
        return cls(walls, dict(zip(codes, cells.tolist(), strict=True)).__getitem__)

    @classmethod
    def _of_two_numbers(cls, radices: list[int]) -> "Mapped | None":
        """Beside any flags. The first goes across, and the second up."""
        numbers = [i for i, radix in enumerate(radices) if radix > 2]
        if len(numbers) != 2 or max(radices) > MOST_SIDE:
            return None
        across, up = (radices[i] for i in numbers)
        units = [int(np.prod(radices[i + 1 :], dtype=object)) for i in numbers]

        def cell_of(code: int) -> int:
            return (up - 1 - code // units[1] % up) * across + code // units[0] % across

        return cls(np.zeros((up, across), bool), cell_of, "[{}] across, [{}] up".format(*numbers))

    def placed(self, codes: list[int], visits: Floats) -> Placed:
        self._cells += map(self._cell_of, codes[len(self._cells) :])
        return Placed(self.walls, np.array(self._cells), np.arange(len(codes)), visits, self._axes)


class Tracked:
    """MiniGrid's observations need not say where the agent stands, so that is noted as it goes."""

    def __init__(self, inner: Any, agent: TabularAgent) -> None:
        self._inner, self._agent = inner, agent
        self.walls = np.zeros((inner.height, inner.width), bool)
        self._stood = Counter[tuple[int, int]]()

    def note(self, observation: Any) -> None:
        x, y = self._inner.agent_pos
        self._stood[
            self._agent.observations.encode(observation), int(y * self._inner.width + x)
        ] += 1

    def rows(self) -> list[list[int]]:
        """A state of the belief, a cell, and how often the one was seen in the other."""
        index = self._agent.belief.index
        return [[index[code], cell, n] for (code, cell), n in self._stood.items() if code in index]

    def restore(self, rows: list[list[int]]) -> None:
        codes = self._agent.belief.codes
        self._stood = Counter({(codes[state], cell): n for state, cell, n in rows})

    def placed(self, codes: list[int], visits: Floats) -> Placed:
        walls = [getattr(x, "type", "") == "wall" for x in self._inner.grid.grid]
        state, cell, times = np.reshape(self.rows(), (-1, 3)).astype(int).T
        share = times / np.bincount(state, times)[state]
        return Placed(np.reshape(walls, self.walls.shape), cell, state, share * visits[state])
