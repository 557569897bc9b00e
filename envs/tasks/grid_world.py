"""Slippery grids from text maps.

`#` is a wall, `.` a free cell and `S` a start. Actions are left, right, down and up. The cell
acted from pays. A move into a wall stays put; any other succeeds with probability `success` and
otherwise goes to one of the other free neighbours, uniformly.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from dmfp_core.checks import number
from dmfp_core.errors import require
from dmfp_core.mdp import Mdp

from ..limits import MAX_REWARD, steps
from ..render import Layout
from ..table_env import TableEnv, range_of
from .grid_map import parse_map, read_map

MOVES = np.array([(0, -1), (0, 1), (1, 0), (-1, 0)])

_OPEN_GRID = ["S......", *["......."] * 5, "......G"]


def grid_world(
    map: str | Sequence[str] | None = None,
    map_file: str | Path | None = None,
    rewards: Mapping[str, float] | None = None,
    terminal: str = "T",
    absorbing: str = "G",
    success: float = 0.9,
    horizon: int | None = None,
    render_mode: str | None = None,
) -> TableEnv:
    """`rewards` maps symbols to what they pay, over the defaults G = T = 1 and g = 0.1.

    Acting from a `terminal` symbol pays and ends the episode; from an `absorbing` one it pays and
    stays. The default horizon is twice the sum of the map's sides.
    """
    require(map is None or map_file is None, "give either map or map_file, not both")
    number("success", success, 0, 1)
    pays = {".": 0.0, "S": 0.0, "G": 1.0, "T": 1.0, "g": 0.1, **(rewards or {})}
    for symbol, amount in pays.items():
        require(len(symbol) == 1, f"rewards: {symbol!r} is not a single symbol")
        number(f"the reward of {symbol!r}", amount, -MAX_REWARD, MAX_REWARD)
    text = read_map(map_file) if map_file else _OPEN_GRID if map is None else map
    layout = Layout.of(parse_map(text, "".join(dict.fromkeys(["#", *pays, *terminal, *absorbing]))))
    kind = layout.symbols[tuple(layout.cells.T)]
    require("S" in kind, "the map has no start; mark one with S")

    n = len(kind)
    index = np.full(np.add(layout.symbols.shape, 2), -1)
    index[tuple(layout.cells.T + 1)] = state = np.arange(n)
    neighbour = np.stack([index[tuple((layout.cells + 1 + move).T)] for move in MOVES], axis=1)
    ends = np.isin(kind, list(terminal))
    free = (neighbour >= 0) & ~(ends | np.isin(kind, list(absorbing)))[:, None]
    others = free.sum(axis=1) - 1
    slip = free[:, :, None] * free[:, None, :] * ((1 - success) / others.clip(1))[:, None, None]
    intended = np.where(free & (others > 0)[:, None], success, 1.0)
    probability = np.where(np.eye(4, dtype=bool), intended[:, :, None], slip)
    reward = np.array([pays.get(symbol, 0.0) for symbol in kind.tolist()], float)
    mdp = Mdp.from_outcomes(
        n_actions=4,
        start=(kind == "S") / np.sum(kind == "S"),
        pair=np.arange(4 * n).reshape(n, 4, 1),
        probability=probability,
        successor=np.where(free, neighbour, state[:, None])[:, None, :],
        reward=reward[:, None, None],
        terminates=ends[:, None, None],
    )
    horizon = steps(horizon, 2 * sum(layout.symbols.shape))
    return TableEnv(mdp, horizon, range_of(mdp), layout, render_mode)
