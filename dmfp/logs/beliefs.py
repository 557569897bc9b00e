"""Hand a log's rows to the shared belief: all of them, or all but one part."""

from collections.abc import Iterator

import numpy as np

from dmfp_core.belief import Belief, BeliefOptions
from dmfp_core.belief.evidence import END
from dmfp_core.belief.ranges import Range
from dmfp_core.errors import require
from dmfp_core.numerics.arrays import Ints

from .log import Log

PARTS = 5
_FEWEST_EPISODES, _PIECES = 20, 50


class SortedRows:
    """The rows whose outcome is known, by pair."""

    def __init__(self, log: Log, declared: Range | None) -> None:
        self._declared = declared
        self._log = log = log.evenly_known()
        known = np.flatnonzero(log.known)
        require(known.size, "the log has no row with a next state or a termination")
        pairs = log.state[known].astype(np.int32) * len(log.actions) + log.action[known]
        order = np.argsort(pairs, kind="stable")
        self._pairs, self._rows = pairs[order].astype(np.int32), known[order].astype(np.int32)

    def belief(self) -> Belief:
        belief = self._belief(slice(None))
        if (allowed := self._log.allowed) is not None:
            for state in np.flatnonzero(~allowed.all(axis=1)):
                belief.restrict(int(state), allowed[state])
        return belief

    def without_each_part(self, seed: int) -> Iterator[Belief]:
        part = _parts(self._log.episode, seed)[self._rows]
        return (self._belief(part != left_out) for left_out in range(PARTS))

    def _belief(self, kept: slice | np.ndarray) -> Belief:
        log, rows, n = self._log, self._rows[kept], len(self._log.states)
        belief = Belief(
            n, len(log.actions), BeliefOptions(max_states=n, reward_range=self._declared)
        )
        for state in range(n):
            belief.experience.admit(state)
        outcomes = np.where(log.terminated[rows], END, log.next_state[rows].astype(np.int32))
        belief.add_sorted(self._pairs[kept], outcomes, log.reward[rows].astype(float, copy=False))
        return belief


def _parts(episode: Ints, seed: int) -> Ints:
    """Deal whole episodes out at random. If there are few, deal stretches of the log instead."""
    if episode[-1] + 1 < _FEWEST_EPISODES:
        episode = np.arange(len(episode)) // max(len(episode) // _PIECES, 1)
    dealt = np.random.default_rng(seed).permutation(int(episode[-1]) + 1) % PARTS
    return dealt.astype(np.int8)[episode]
