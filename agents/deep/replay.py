"""A replay memory that holds each frame once.

Frames and transitions lie in two rings. A transition names the frames of its two observations by
their numbers, so consecutive steps, and overlapping stacks, share their frames. The steps of
several environments may be mixed: each is a stream.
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
Slots = NDArray[np.int64]


class Replay:
    """Beside `fields`, a transition has these columns.

    "views": the frames of the observation, and of the next one. "onward": how many transitions
    later its stream went on from there, or 0. "oldest": no later transition has an older frame.
    """

    def __init__(
        self, size: int, depth: int, frame_bytes: int, fields: Mapping[str, Field]
    ) -> None:
        require(size >= 2 * depth, f"replay_size must be at least {2 * depth}, for one transition")
        own: dict[str, Field] = {
            "views": (np.int64, (2, depth)),
            "onward": (np.int32, ()),
            "oldest": (np.int64, ()),
        }
        fields = {**own, **fields}
        record = np.dtype([(name, *field) for name, field in fields.items()])
        require_memory(size * (frame_bytes + record.itemsize), f"a replay_size of {size:,}")
        self.size, self._reach = size, max(size // 8, depth)
        # The system hands out these pages only as they are written.
        self.frames: Bytes = np.zeros((size, frame_bytes), np.uint8)
        self.columns: dict[str, NDArray[Any]] = {
            name: np.zeros((size, *shape), dtype) for name, (dtype, shape) in fields.items()
        }
        self.written = 0  # frames, ever
        self.added = 0  # transitions, ever
        self.dropped = 0  # of those, how many may have lost a frame
        self._tips: dict[int, tuple[int, list[int]]] = {}
        """For each stream, its last transition and the frames of the observation that it led to."""

    def __len__(self) -> int:
        return self.added - self.dropped

    def add(
        self, observation: Bytes, next_observation: Bytes, stream: int = 0, /, **values: Any
    ) -> list[int]:
        """Store a transition. Returns the slots dropped, each intact until a later `add`."""
        columns, (last, before) = self.columns, self._tips.pop(stream, (-1, []))
        if not before or self._read(before).tobytes() != observation.tobytes():
            before = self._write(observation)
        elif last >= self.dropped:
            columns["onward"][last % self.size] = self.added - last
        if observation[1:].tobytes() == next_observation[:-1].tobytes():
            after = before[1:] + self._write(next_observation[-1:])
        else:
            after = self._write(next_observation)
        self._tips[stream] = self.added, after
        recent = self.written - self._reach  # A stream that pauses must not pin its old frames.
        self._tips = {key: tip for key, tip in self._tips.items() if tip[1][0] >= recent}
        oldest = min([before[0], *(frames[0] for _, frames in self._tips.values())])

        slots = []
        while len(self) and columns["oldest"][self.dropped % self.size] < self.written - self.size:
            slots.append(self.dropped % self.size)
            self.dropped += 1
        # Each transition writes a frame and the oldest holds two, so this slot was already free.
        values |= {"views": (before, after), "onward": 0, "oldest": oldest}
        for name, value in values.items():
            columns[name][self.added % self.size] = value
        self.added += 1
        return slots

    def slots(self) -> Slots:
        """Where the transitions lie, oldest first."""
        return np.arange(self.dropped, self.added) % self.size

    def sample(self, n: int, rng: np.random.Generator) -> Slots:
        return rng.integers(self.dropped, self.added, n) % self.size

    def spread(self, n: int = 512) -> Slots:
        """Up to n slots, evenly from the oldest to the latest."""
        return np.arange(self.dropped, self.added, max(-(-len(self) // n), 1)) % self.size

    def onward(self, slots: Slots) -> Slots:
        """The transition with which each one's stream went on, or itself if there was none."""
        return np.asarray((slots + self.columns["onward"][slots]) % self.size)

    def before(self, slots: Slots) -> Bytes:
        """The observations [N, depth, frame_bytes] that these transitions start from."""
        return self._read(self.columns["views"][slots, 0])

    def after(self, slots: Slots) -> Bytes:
        return self._read(self.columns["views"][slots, 1])

    def observations(self, slots: Slots, later: Slots) -> Bytes:
        """Those that these transitions start from, then those that the `later` ones lead to."""
        views = self.columns["views"]
        return self._read(np.concatenate([views[slots, 0], views[later, 1]]))

    def buffers(self) -> dict[str, NDArray[Any]]:
        return {"frames": self.frames, **self.columns}

    def state_dict(self) -> State:
        """Views of the filled part, not copies."""
        return {
            "frames": self.frames[: self.written],
            **{name: column[: self.added] for name, column in self.columns.items()},
            "counters": [self.written, self.added, self.dropped],
        }

    def load_state_dict(self, state: State) -> None:
        written, added, dropped = state["counters"]
        rings = {k: x[: written if k == "frames" else added] for k, x in self.buffers().items()}
        for name, ring in rings.items():
            require(
                np.shape(state[name]) == ring.shape,
                f"the saved replay ({name}) does not fit this task and replay_size",
            )
        for name, ring in rings.items():
            if not np.may_share_memory(ring, state[name]):  # A checkpoint is read in place.
                ring[:] = state[name]
        self.written, self.added, self.dropped = written, added, dropped
        frames = self.columns["views"][(added - 1) % self.size, 1].tolist()
        is_recent = added and frames[0] >= written - self._reach
        self._tips = {0: (added - 1, frames)} if is_recent else {}

    def _read(self, frames: Any) -> Bytes:
        return np.asarray(self.frames.take(np.remainder(frames, self.size), axis=0))

    def _write(self, frames: Bytes) -> list[int]:
        for frame in frames:
            self.frames[self.written % self.size] = frame
            self.written += 1
        return list(range(self.written - len(frames), self.written))
