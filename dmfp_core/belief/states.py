"""The states that an agent has met, and the actions that exist in each."""

import numpy as np

from ..agent import State
from ..errors import InputError, require_memory
from ..numerics.arrays import Bools
from .evidence import grown


class StateIndex:
    """Numbers state codes in order of first sight, so that nothing learned depends on the codes."""

    def __init__(self, n_actions: int, max_states: int, bytes_per_state: int) -> None:
        self.n_actions, self.max_states = n_actions, max_states
        self.bytes_per_state = bytes_per_state
        self.codes: list[int] = []
        self.index: dict[int, int] = {}
        self.allowed: Bools | None = None
        """[at least the states restricted, A]; None while no mask has been seen."""

    def admit(self, code: int) -> int:
        """The index of a state, which is stored if it is new."""
        if code not in self.index:
            self._require_room(len(self.codes) + 1)
            self.index[code] = len(self.codes)
            self.codes.append(code)
        return self.index[code]

    def has_mask(self, code: int, mask: Bools) -> bool:
        """A quick test, which may miss one that is written in another way."""
        state, allowed = self.index.get(code), self.allowed
        if (
            state is None
            or allowed is None
            or state >= len(allowed)
            or type(mask) is not np.ndarray
        ):
            return False
        row: Bools = allowed[state]
        return mask.dtype.kind == "b" and mask.ndim == 1 and mask.tobytes() == row.tobytes()

    def restrict(self, state: int, mask: Bools) -> bool:
        """Returns whether that changes the state's actions."""
        allowed = self.allowed
        if allowed is None or state >= len(allowed):
            known = np.ones((0, self.n_actions), bool) if allowed is None else allowed
            allowed = self.allowed = grown(known, state + 1, True)
        row: Bools = allowed[state]
        before, row[:] = row.tobytes(), mask
        return before != row.tobytes()

    def state_dict(self) -> State:
        return {"codes": [hex(code) for code in self.codes], "allowed": self.allowed}

    def load_state_dict(self, state: State) -> None:
        self._require_room(len(state["codes"]))
        self.codes[:] = [int(code, 16) for code in state["codes"]]
        self.index.clear()
        self.index.update((code, i) for i, code in enumerate(self.codes))
        self.allowed = None if state["allowed"] is None else np.array(state["allowed"])

    def _require_room(self, n: int) -> None:
        if n > self.max_states:
            raise InputError(
                f"the task has more than {self.max_states:,} distinct states; raise max_states, "
                "use fewer bins, or use the agent bayes-ucbdqn"
            )
        require_memory(n * self.bytes_per_state, f"a table over {n:,} states")
