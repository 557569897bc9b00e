"""A log of transitions, checked and numbered."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from dmfp_core.numerics.arrays import Bools, Floats, Ints

from .labels import UNNAMED
from .points import Points
from .sheet import require_few


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """The arrays have one entry for each row. An episode's rows are adjacent, and in order."""

    episode: Ints
    """Numbered from 0, in order of appearance."""
    state: Ints
    """An index into `points`, and into `states`."""
    action: Ints
    """An index into `actions`."""
    reward: Floats
    next_state: Ints
    """As `state`, or `UNNAMED` where the log does not say. Unless such a row terminated, its
    outcome is unknown: it only shows what was done."""
    terminated: Bools
    points: Points
    actions: list[Hashable]
    action_columns: tuple[str, ...]
    spare: pd.DataFrame
    """The columns that are neither used nor ruled out, for some rows, whose indices label them."""
    allowed: Bools | None = None
    """[states, actions], where the actions that exist in each state were given."""

    @cached_property
    def states(self) -> list[Hashable]:
        """The log's own names: numbers, text, or tuples of them for several columns."""
        require_few(len(self.points), "state", self.state_columns)
        return list(self.points)

    @property
    def state_columns(self) -> tuple[str, ...]:
        return self.points.names

    @property
    def known(self) -> Bools:
        """Whether each row's outcome is."""
        return np.asarray(self.terminated | (self.next_state != UNNAMED))

    @property
    def first_rows(self) -> Ints:
        return np.flatnonzero(np.diff(self.episode, prepend=-1))

    def evenly_known(self) -> "Log":
        """With as large a share of each pair's terminations unknown as of its other rows.

        An unknown outcome is never a termination. Leaving out only such rows would overstate how
        often episodes end, by much if they are short.
        """
        unknown, ends = ~self.known, np.flatnonzero(self.terminated)
        if not (unknown.any() and ends.size):
            return self
        pair = pd.factorize(self.state * np.int64(len(self.actions)) + self.action)[0]
        share = np.bincount(pair, unknown) / np.bincount(pair, ~self.terminated).clip(1)
        rank, step = pd.Series(pair[ends]).groupby(pair[ends]).cumcount(), share[pair[ends]]
        terminated = self.terminated.copy()
        terminated[ends] = np.floor(rank * step + 0.5) == np.floor((rank + 1) * step + 0.5)
        return replace(self, terminated=terminated)

    @property
    def size(self) -> str:
        return (
            f"{len(self.state):,} rows, {self.episode[-1] + 1:,} episodes, "
            f"{len(self.points):,} states, {len(self.actions):,} actions"
        )

    def __repr__(self) -> str:
        return f"Log({self.size})"
