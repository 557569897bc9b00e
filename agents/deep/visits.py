"""The replay's transitions by pair: which they are, and how much weight each head has on them."""

import bisect
from collections import deque
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from dmfp_core.errors import require_memory

from .cells import Cells
from .observations import Bytes, Packing, Singles
from .replay import Replay, Slots

_MOST_CELLS, _LEAST_CELLS, _ENTRIES = 2**18, 64, 2**25
_POOL = 8191  # Pairs share this many draws of the pseudo-visit's weights.
_TICKS = 2**20  # Weights are summed as integers, so that a sum does not depend on its history.


class Visits:
    """A pair is a cell and an action. The replay has the columns "cell" and "next_cell" for it."""

    def __init__(self, replay: Replay, layout: Packing, heads: int, actions: int, seed: int):
        size = min(max(_ENTRIES // (heads * actions), _LEAST_CELLS), _MOST_CELLS)
        require_memory(8 * heads * (size * actions + _POOL), f"counting for {heads:,} heads")
        self.seed, self._replay, rng = seed, replay, np.random.default_rng(seed)
        self.cells = Cells(layout, size, rng)
        self._pool = rng.standard_exponential((_POOL, heads), dtype=np.float32)
        self._actions = np.arange(actions)
        self._ticks = np.zeros((size * actions, heads), np.int64)
        self._slots: dict[int, deque[int]] = {}  # of each tried pair, oldest first
        self._tried: list[int] = []  # sorted, so that the order does not depend on history

    @property
    def per_pair(self) -> float:
        """The mean number of visits of the pairs that have been tried."""
        return len(self._replay) / max(len(self._tried), 1)

    def add(self, slot: int) -> None:
        pair = self._weigh(slot, 1)
        if pair not in self._slots:
            bisect.insort(self._tried, pair)
            self._slots[pair] = deque()
        self._slots[pair].append(slot)

    def drop(self, slot: int) -> None:
        """The oldest transition."""
        pair = self._weigh(slot, -1)
        self._slots[pair].popleft()
        if not self._slots[pair]:
            del self._slots[pair], self._tried[bisect.bisect_left(self._tried, pair)]

    def _weigh(self, slot: int, sign: int) -> int:
        pair = int(self._pairs(slot))
        self._ticks[pair] += sign * _in_ticks(self._replay.columns["weights"][slot])
        return pair

    def _pairs(self, slots: int | Slots) -> NDArray[np.int64]:
        cells, actions = (self._replay.columns[name][slots] for name in ("cell", "action"))
        return np.asarray(cells * np.int64(len(self._actions)) + actions)

    def sample(self, n: int, rng: np.random.Generator) -> Slots:
        """Of n pairs drawn evenly among those tried, one transition each."""
        slots, tried = self._slots, self._tried
        groups = [slots[tried[i]] for i in rng.integers(len(tried), size=n).tolist()]
        draws = rng.random(n).tolist()
        return np.array([x[int(u * len(x))] for x, u in zip(groups, draws, strict=True)], np.int64)

    def pseudo_weights(self, cells: Slots) -> Singles:
        pairs = cells[:, None] * len(self._actions) + self._actions
        return self._pool.take(pairs % _POOL, axis=0).transpose(0, 2, 1)

    def shares(self, cells: Slots, pseudo: Singles, mean: float, more: Singles | float) -> Singles:
        """[N, heads, actions]: the part of a pair's whole weight that is its pseudo-visit's.

        That weight is `mean` times `pseudo`, and `more` is added to that of the real visits.
        """
        own = pseudo.transpose(0, 2, 1) * np.float32(mean * _TICKS)
        ticks = self._ticks.reshape(-1, *own.shape[1:]).take(cells, axis=0)
        real = ticks.astype(np.float32) + np.float32(more * _TICKS + 1e-20)
        return np.asarray(own / (own + real)).transpose(0, 2, 1)

    def regroup(self, sample: Slots) -> None:
        """Fit the cells to the observations in the replay, and count those again."""
        replay, slots, observations = (
            self._replay,
            self._replay.slots(),
            self._replay.before(sample),
        )
        step = max(2**21 // observations[0].size, 1)

        def batches() -> Iterator[Bytes]:
            for read in (replay.before, replay.after):
                yield from map(read, np.split(slots, range(step, len(slots), step)))

        cells = np.reshape(self.cells.regroup(observations, batches, len(slots)), (2, -1))
        replay.columns["cell"][slots], replay.columns["next_cell"][slots] = cells
        self.recount()

    def recount(self) -> None:
        self._ticks, self._slots = np.zeros(self._ticks.shape, np.int64), {}
        slots = self._replay.slots()
        for part in np.split(slots, range(2**14, len(slots), 2**14)):
            pairs = self._pairs(part)
            np.add.at(self._ticks, pairs, _in_ticks(self._replay.columns["weights"][part]))
            for slot, pair in zip(part.tolist(), pairs.tolist(), strict=True):
                self._slots.setdefault(pair, deque()).append(slot)
        self._tried = sorted(self._slots)


def _in_ticks(weights: Singles) -> NDArray[np.int64]:
    return (weights * _TICKS).astype(np.int64)
