"""What has been seen of an MDP, before any prior: its states, transitions, starts and endings."""

from array import array
from collections import Counter

import numpy as np

from ..agent import State
from ..checks import whole
from ..errors import require_memory
from ..numerics.arrays import Floats, Ints
from .depth import depth
from .evidence import END, Census, Evidence, Totals, record, record_sorted, totals_of
from .scale import Logged
from .states import StateIndex

BATCH = 2**20
"""The most numbers, or transitions, to take in at once."""
_BYTES_PER_PAIR = 128


class Experience:
    """States are known by integer codes below `n_states`, which may be astronomically large."""

    def __init__(self, n_states: int, n_actions: int, layers: int, max_states: int) -> None:
        self.n_states, self.n_actions, self.layers = n_states, n_actions, layers
        self.width = layers * n_actions
        require_memory(2 * self.width * _BYTES_PER_PAIR, f"a belief with {n_actions:,} actions")
        self.states = StateIndex(n_actions, max_states, self.width * _BYTES_PER_PAIR)
        self.codes, self.index = self.states.codes, self.states.index
        self.endings: set[int] = set()
        """The codes of observations that were met only at the end of episodes."""
        self.starts = Counter[int]()
        """How many episodes have begun in each state, by its index."""
        self.extremes: list[float] = []
        """The lowest and highest reward, termination counting as 0. `evidence` updates them."""
        self.rewards_count = True
        """False where the mean rewards are given, so that those seen move no extreme."""
        self.logged = Logged()
        self.seen, self.n_edges = Evidence.empty(), 1
        self.pending = array("d")
        """Flat triples of a pair, an outcome and a reward."""

    def admit(self, code: int) -> int:
        """The index of a state, which is stored if it is new."""
        if code not in self.index:
            self.states.admit(whole("code", code, 0, self.n_states - 1))
            self.endings.discard(code)
        return self.index[code]

    def add(self, code: int, action: int, reward: float, next_code: int | None, layer: int) -> int:
        """A transition whose arguments are known to be good. Returns the index of its state."""
        try:
            state, outcome = self.index[code], END if next_code is None else self.index[next_code]
        except KeyError:
            state, outcome = self.admit(code), END if next_code is None else self.admit(next_code)
        pair = state * self.width + layer * self.n_actions + action
        self.pending.fromlist([pair, outcome, reward])
        return state

    def add_sorted(self, pairs: Ints, outcomes: Ints, rewards: Floats) -> None:
        """Many good transitions between stored states, numbered as in `Evidence` and by pair."""
        for first in range(0, len(pairs), BATCH):  # room is made as if each were a new edge
            batch = pairs[first:][:BATCH], outcomes[first:][:BATCH], rewards[first:][:BATCH]
            self.seen = self.evidence().with_room(0, self.n_edges + len(batch[0]))
            self.n_edges = record_sorted(self.seen, self.n_edges, *batch, len(self.codes))
        if len(pairs):
            extremes = [rewards.min(), rewards.max()] if self.rewards_count else []
            self.widen(extremes + [0.0] * (END in outcomes))

    def ended_in(self, code: int) -> None:
        """An episode terminated on this observation. Unless it is also acted in, it is no state
        that waits to be found, so its prior mass goes to termination."""
        new = code not in self.index and code not in self.endings
        if new and len(self.endings) < self.states.max_states:
            self.endings.add(whole("code", code, 0, self.n_states - 1))

    def widen(self, rewards: list[float]) -> None:
        if rewards := rewards + self.extremes:
            self.extremes = [float(min(rewards)), float(max(rewards))]

    def evidence(self) -> Evidence:
        """The statistics, after taking in the transitions that wait in one batch."""
        pending, pairs = self.pending, len(self.codes) * self.width
        if pending or pairs > self.seen.visits.size:
            self.seen = self.seen.with_room(pairs, self.n_edges + len(pending) // 3)
        if pending:
            self.n_edges, low, high, ends = record(self.seen, self.n_edges, np.frombuffer(pending))
            self.widen([low, high] * self.rewards_count + [0.0] * ends)
            self.pending = array("d")
        return self.seen

    @property
    def waiting(self) -> int:
        return self.n_states - len(self.codes) - len(self.endings)

    def survey(self) -> tuple[Census, Totals, Floats]:
        """With the tried pairs' average rewards."""
        totals, seen, pairs = self.totals(), self.seen, len(self.codes) * self.width
        counts = len(self.codes), self.waiting, len(self.endings), totals.ends > 0, self.n_edges - 1
        return Census(*counts), totals, seen.reward_average[:pairs].compress(seen.distinct[:pairs])

    def totals(self) -> Totals:
        return totals_of(self.evidence(), self.n_edges)

    def depth(self) -> int:
        """How many steps from the start the farthest state seen is."""
        return depth(self.evidence(), len(self.codes), self.width)

    def reward_statistics(self) -> tuple[Floats, Floats]:
        """Each pair's average reward and sum of squared deviations, [L, A, states seen]."""
        seen, n = self.evidence(), len(self.codes)
        average, squares = (
            x[: n * self.width].reshape(n, self.layers, self.n_actions).transpose(1, 2, 0)
            for x in (seen.reward_average, seen.reward_squares)
        )
        return average, squares

    def state_dict(self) -> State:
        seen = self.evidence().trimmed(len(self.codes) * self.width, self.n_edges)
        own = {
            "endings": [hex(code) for code in sorted(self.endings)],
            "start_counts": np.array(sorted(self.starts.items()), int),
            "reward_range": self.extremes,
            "logged_rewards": self.logged,
        }
        return seen._asdict() | self.states.state_dict() | own

    def load_state_dict(self, state: State) -> None:
        self.states.load_state_dict(state)
        self.endings = {int(code, 16) for code in state["endings"]}
        self.starts = Counter(dict(np.asarray(state.get("start_counts", ())).tolist()))
        self.seen = Evidence._make(np.array(state[name]) for name in Evidence._fields)
        self.n_edges, self.pending = self.seen.outcome.size, array("d")
        self.extremes = [float(x) for x in state["reward_range"]]
        self.logged = Logged(*state["logged_rewards"])
