"""How many states a table has found of late."""

from ..agent import State


class Discoveries:
    """Two marks of the steps and the states so far, which move on as the steps grow by a tenth."""

    def __init__(self, steps: int = 0, states: int = 0) -> None:
        self._marks = [steps, states, steps, states]

    def note(self, steps: int, states: int) -> None:
        """After an episode."""
        if steps > 1.1 * self._marks[2]:
            self._marks = [*self._marks[2:], steps, states]

    def share(self, steps: int, states: int) -> float | None:
        """Of the steps since the older mark."""
        since, known = self._marks[:2]
        return min((states - known) / (steps - since), 1.0) if steps > since else None

    def state_dict(self) -> State:
        return {"discoveries": self._marks}

    @classmethod
    def restored(cls, state: State, steps: int, states: int) -> "Discoveries":
        found = cls(steps, states)
        found._marks = list(state.get("discoveries", found._marks))
        return found
