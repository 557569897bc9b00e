"""The five rooms of the Bayes-UCBVI experiment."""

from ..table_env import TableEnv
from .grid_world import grid_world

_FIVE_ROOMS = """
.....#.....#.....#.....#.....
.....#.....#.....#.....#.....
..g...........S...........G..
.....#.....#.....#.....#.....
.....#.....#.....#.....#.....
"""


def five_rooms(success: float = 0.9, horizon: int = 30, render_mode: str | None = None) -> TableEnv:
    """The start pays 0.01, the far left room 0.1 and the far right room 1."""
    return grid_world(
        _FIVE_ROOMS, rewards={"S": 0.01}, success=success, horizon=horizon, render_mode=render_mode
    )
