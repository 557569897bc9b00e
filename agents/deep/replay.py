"""A replay memory that holds each frame once.

Frames and transitions lie in two rings. A transition names its two observations by the number of
their first frame, so consecutive steps, and overlapping stacks, share their frames.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmfp_core.agent import State
from dmfp_core.errors import require, require_memory

from .observations import Bytes

Field = tuple[type[np.generic], tuple[int, ...]]
"""The type and shape of one value stored with each transition."""


class Replay:
    def __init__(
        self, size: int, depth: int, frame_bytes: int, fields: Mapping[str, Field]
    ) -> None:
        require(size >= 2 * depth, f"replay_size must be at least {2 * depth}, for one transition")
        fields = {"starts": (np.int64, (2,)), **fields}
        record = np.dtype([(name, *field) for name, field in fields.items()])
        require_memory(size * (frame_bytes + record.itemsize), f"a replay_size of {size:,}")
        self.size, self._stack = size, np.arange(depth)
        # The system hands out these pages only as they are written.
        self.frames: Bytes = np.zeros((size, frame_bytes), np.uint8)
        self.columns: dict[str, NDArray[Any]] = {
            name: np.zeros((size, *shape), dtype) for name, (dtype, shape) in fields.items()
        }
        self.written = 0  # frames, ever
        self.added = 0  # transitions, ever
        self.dropped = 0  # of those, how many have lost a frame

    def __len__(self) -> int:
        return self.added - self.dropped

    def add(self, observation: Bytes, next_observation: Bytes, **values: Any) -> list[int]:
        """Store a transition. Returns the slots dropped, each intact until a later `add`."""
        depth = len(self._stack)
        if self.written == 0 or self._read(self.written - depth).tobytes() != observation.tobytes():
            self._write(observation)
        start = self.written - depth
        shifted = observation[1:].tobytes() == next_observation[:-1].tobytes()
        self._write(next_observation[-1:] if shifted else next_observation)

        starts, slots = self.columns["starts"], []
        while len(self) and starts[self.dropped % self.size, 0] < self.written - self.size:
            slots.append(self.dropped % self.size)
            self.dropped += 1
        # Each transition writes a frame and the oldest holds two, so this slot was already free.
        slot = self.added % self.size
        starts[slot] = start, self.written - depth
        for name, value in values.items():
            self.columns[name][slot] = value
        self.added += 1
        return slots

    def slots(self) -> NDArray[np.int64]:
        """Where the transitions lie, oldest first."""
        return np.arange(self.dropped, self.added) % self.size

    def sample(self, n: int, rng: np.random.Generator) -> NDArray[np.int64]:
        return rng.integers(self.dropped, self.added, n) % self.size

    def observations(self, slots: NDArray[np.int64]) -> Bytes:
        """[2 N, depth, frame_bytes]: the N observations, then the N that followed them."""
        return self._read(self.columns["starts"][slots].T.reshape(-1, 1))

    def state_dict(self) -> State:
        """Views of the filled part, not copies."""
        return {
            "frames": self.frames[: self.written],
            **{name: column[: self.added] for name, column in self.columns.items()},
            "counters": [self.written, self.added, self.dropped],
        }

    def load_state_dict(self, state: State) -> None:
        written, added, dropped = state["counters"]
        rings = [("frames", self.frames, written)]
        rings += [(name, column, added) for name, column in self.columns.items()]
        for name, ring, filled in rings:
            require(
                np.shape(state[name]) == ring[:filled].shape,
                f"the saved replay ({name}) does not fit this task and replay_size",
            )
        for name, ring, filled in rings:
            ring[:filled] = state[name]
        self.written, self.added, self.dropped = written, added, dropped

    def _read(self, starts: int | NDArray[np.int64]) -> Bytes:
        return self.frames.take((starts + self._stack) % self.size, axis=0)

    def _write(self, frames: Bytes) -> None:
        for frame in frames:
            self.frames[self.written % self.size] = frame
            self.written += 1
