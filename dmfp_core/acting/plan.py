"""A policy table, with what it was planned for."""

from typing import Any, NamedTuple

import numpy as np

from ..agent import State
from ..planning.objective import Objective


class Plan(NamedTuple):
    table: Any
    """Weights [T, A, N]. Entry k is for k + 1 steps to go, and the last for all earlier steps."""
    known: int
    """How many of the belief's states it covers."""
    objective: Objective
    stages: int
    """How many steps to go it covers."""
    edition: object
    """That of the belief when it was made."""

    def weights(self, state: int | None, to_go: int) -> list[Any]:
        """In a state that it does not know, all actions have the same."""
        if state is None or state >= self.known:
            return [True] * self.table.shape[1]
        return self.table[min(to_go, len(self.table)) - 1, :, state].tolist()  # type: ignore[no-any-return]

    def serves(self, objective: Objective, to_go: int, edition: object) -> bool:
        same = (self.objective, self.edition) == (objective, edition)
        return same and self.stages >= min(objective.sweeps, to_go)

    def state_dict(self) -> State:
        terms = self.known, self.objective, self.stages
        return {"lasting_table": self.table, "lasting_terms": terms}

    @classmethod
    def restored(cls, state: State, edition: object) -> "Plan":
        known, objective, stages = state["lasting_terms"]
        return cls(np.array(state["lasting_table"]), known, Objective(*objective), stages, edition)
