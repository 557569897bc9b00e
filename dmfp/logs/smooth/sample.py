"""A log made ready for regressions: what is known of each state, and the rows to learn from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dmfp_core.errors import require
from dmfp_core.numerics.arrays import Bools, Floats, Ints

from ..log import Log
from .features import Features, Propensity, region_of
from .inputs import StateInputs

MAX_ACTIONS, FEWEST_ROWS = 50, 100
LEARNED_FROM = 100_000
"""The most rows that models are fitted to. All rows then correct their errors."""
BATCH = 50_000
_FEWEST_UNITS = 200


class Places(NamedTuple):
    """Some states."""

    inputs: Floats
    region: Ints
    chances: Floats
    """Of each action, under the logged policy."""

    def take(self, which: Ints) -> "Places":
        return Places._make(x[which] for x in self)


class RowFeatures(NamedTuple):
    """Some rows whose outcome is known."""

    rows: Ints
    before: Floats
    """The features of their states."""
    after: Floats
    """Those of their next states, times the discount. They are 0 after a termination."""

    def take(self, which: Bools) -> "RowFeatures":
        return RowFeatures._make(x[which] for x in self)


class Sample:
    def __init__(self, log: Log, gamma: float) -> None:
        self.log, self.gamma, self.n_actions = log, gamma, len(log.actions)
        self.known = np.flatnonzero(log.known)
        require(
            self.n_actions <= MAX_ACTIONS,
            f"the log has {self.n_actions:,} actions, and the limit for continuous states is "
            f"{MAX_ACTIONS}; merge them",
        )
        require(
            len(self.known) >= FEWEST_ROWS,
            f"continuous states need {FEWEST_ROWS} rows whose outcome is known, and the log has "
            f"{len(self.known)}",
        )
        rng, self.inputs = np.random.default_rng(0), StateInputs(log.points)
        inputs = self.inputs.of(log.points.columns)
        some = np.sort(rng.permutation(len(log.state))[:LEARNED_FROM])
        state, action = log.state[some], log.action[some]
        targets = np.column_stack(
            [np.eye(self.n_actions)[action], log.reward[some], log.terminated[some]]
        )
        self.features = Features(inputs[state], targets, self.n_actions)

        half = rng.random(len(inputs)) < 0.5  # a state's chances come from the other half
        self._propensities = [
            Propensity(inputs[state[own]], action[own], self.n_actions)
            for own in (~half[state], half[state])
        ]
        chances = np.empty((len(inputs), self.n_actions), np.float32)
        for own, propensity in zip((half, ~half), self._propensities, strict=True):
            chances[own] = propensity.of(inputs[own])
        self.places = Places(inputs, region_of(inputs, self.features.regions), chances)  # type: ignore[arg-type]
        self.least_chance = max(0.003, 3 / len(log.state))
        """Below it, the log does not support an action."""
        self.stands_for = self._stand_ins()
        self.unit = self._units()
        """Each row's part of the log. The errors of different parts are independent."""
        self.learned = self.batch(some[log.known[some]])

    def place(self, inputs: Floats) -> Places:
        """Of states that are not the log's."""
        chances = np.mean([x.of(inputs) for x in self._propensities], axis=0)
        return Places(inputs, region_of(inputs, self.features.regions), chances)

    def described(self, states: Ints) -> Floats:
        return self.features.of(self.places.inputs[states], self.places.region[states])

    def batch(self, rows: Ints) -> RowFeatures:
        after = self.described(self.log.next_state[rows])
        after *= self.gamma * ~self.log.terminated[rows, None]
        return RowFeatures(rows, self.described(self.log.state[rows]), after)

    def batches(self) -> Iterator[RowFeatures]:
        """Of all the rows whose outcome is known."""
        if len(self.known) == len(self.learned.rows):
            return iter([self.learned])
        return map(self.batch, np.array_split(self.known, len(self.known) // BATCH + 1))

    def _stand_ins(self) -> Floats:
        """A row whose outcome is unknown did not terminate, so others like it count for it."""
        log, going = self.log, ~self.log.terminated
        kind = self.places.region[log.state].astype(np.int32) * self.n_actions + log.action
        ratio = (np.bincount(kind, going) + 1) / (np.bincount(kind, going & log.known) + 1)
        return np.where(going, ratio[kind], 1.0)

    def _units(self) -> Ints:
        """Episodes, or stretches of them if they are few."""
        episode, rows = self.log.episode, np.arange(len(self.log.episode))
        if episode[-1] + 1 >= _FEWEST_UNITS:
            return episode
        return rows // max(len(rows) // _FEWEST_UNITS, 1)
