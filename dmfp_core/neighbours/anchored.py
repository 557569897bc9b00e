"""The finite MDP that some transitions imply. It depends on nothing else, so it is never saved."""

import functools
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from threadpoolctl import ThreadpoolController

from ..belief.evidence import Census
from ..belief.model import Model
from ..belief.rows import Rows
from ..belief.scale import RewardScale
from ..numerics.arrays import Bools, Floats, Ints
from ..planning.objective import Objective
from ..turns import TURN
from .anchors import Anchors
from .memory import Steps
from .outcomes import Landings
from .smoothing import fit_carrier
from .tree import Tree, all_nearest

MOST_ANCHORS, _LEAST_ANCHORS, _MOST_PAIRS = 3000, 500, 15_000
MASS = 0.02
"""That of the base, which ends as all transitions have, or leads to any anchor."""
_MOST_VISITS = 300.0
_TREND_WORTH = 100.0
"""The trend says as much about a pair as this many times the mean visits of its anchor's pairs."""
_FOCUS = 0.1
"""Every transition between quantities is a new one, so each says less about hidden finds."""
_NOTHING_FOUND = 1e-3
"""While all places pay alike, any find lies elsewhere, and the focus is divided by this."""
_ENDS_FOUND = 0.015
"""Its divisor where they pay alike but staying alive pays. Only the ways to fail are then left."""
_DISCOUNT = 0.99
"""Of a hold, where the user gives none."""


@functools.cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Within this context a seed repeats a run, whatever the number of cores."""
    with TURN, _libraries().limit(limits=1, user_api="blas"):
        yield


def unknown_share(visits: Floats) -> Floats:
    """The base's. It fades fast, or over a long wait it would add up to a fear of waiting."""
    return np.asarray(MASS / (MASS + visits * (1 + visits)))


class Anchored:
    def __init__(
        self, steps: Steps, categories: Bools, digits: Floats, gamma: float, fineness: int = 1
    ) -> None:
        """`gamma` is the user's discount, or 1. `fineness` multiplies the number of anchors."""
        rng = np.random.default_rng(len(steps.action))
        most = fineness * int(np.clip(_MOST_PAIRS // len(digits), _LEAST_ANCHORS, MOST_ANCHORS))
        with one_thread():
            self.frame, self._carrier = fit_carrier(steps, categories, digits, rng)
            self.anchors = Anchors.of(steps, self.frame, self._carrier, most, rng)
        points, self.hold = self.anchors.points, self.anchors.hold
        self.is_discounted, self.objectives = gamma < 1, dict[int, Objective]()
        """Whether the user gave a discount; and by the limit in holds, what to plan for."""
        self.gamma = gamma if gamma < 1 else _DISCOUNT ** (1 / self.hold)
        self.allowed = np.ones((len(digits), len(points)), bool)
        if not steps.allowed.all():
            beside = all_nearest(Tree.of(self.frame.points(steps.before)), points)[0][:, 0]
            self.allowed = np.ascontiguousarray(steps.allowed[beside].T)
        self.outcomes = self.outcomes_from(points, self.allowed)
        self.visits = self.visits_at(self.outcomes.far).reshape(self.allowed.shape)
        self.ends = float(steps.ended.mean())
        """The share of the transitions that terminated."""
        self._starts = Counter(self.nearest(steps.before[steps.first])[0][:, 0].tolist())

    def nearest(self, vectors: Floats, k: int = 1) -> tuple[Ints, Floats]:
        k = min(k, len(self.anchors.points))
        return all_nearest(self.anchors.tree, self.frame.points(vectors), k)

    def outcomes_from(self, points: Floats, wanted: Bools) -> Landings:
        return Landings.of(self._carrier, self.anchors, self.gamma, points, wanted)

    def visits_at(self, far: Floats) -> Floats:
        """What the neighbours are worth. It grows as their density would in three dimensions."""
        return np.asarray(1 / (1 / _MOST_VISITS + (far / self.frame.bandwidth) ** 1.5))

    def rows(self, share: Floats) -> Rows:
        """With this `share` of each for the base."""
        x, n = self.outcomes, len(self.anchors.points)
        share = np.where(self.allowed, share, 1.0).ravel()
        base = np.append(np.full(n, (1 - self.ends) / n), self.ends)
        own = x.probability * (1 - share).repeat(np.diff(x.start))
        return Rows(x.start, x.successor.astype(np.uint32), own, share, base)

    def model(self, visits: Floats, scale: RewardScale) -> Model:
        """`visits` are its own, plus any made since."""
        x, rows, shape = self.outcomes, self.rows(unknown_share(visits)), (1, *visits.shape)
        n, lengths, visits = shape[2], np.diff(x.start), (visits * self.allowed)[None]
        paid = np.where(x.successor == n, x.ending.repeat(lengths), x.going_on.repeat(lengths))
        worth = MASS + _TREND_WORTH * visits.sum(axis=1, keepdims=True) / self.allowed.sum(axis=0)
        mass = worth * self.anchors.blurring  # the spread that anchors add is no doubt
        variance = (x.noise + x.ends * (1 - x.ends) * (x.ending - x.going_on) ** 2).reshape(shape)
        reward = np.where(self.allowed, x.reward.reshape(shape), -np.inf)
        found = max(np.ptp(reward.max(axis=1)) / scale.room, _NOTHING_FOUND)
        found += _ENDS_FOUND * (self.ends > 0 and scale.average > 0)
        return Model(
            rows,
            x.probability * (visits + mass).ravel().repeat(lengths),
            np.arange(1, paid.size + 1, dtype=np.uint32),
            np.append(paid - scale.average, [0.0, 0.0]),
            visits,
            reward,
            variance / (visits + worth + 1),
            visits + mass,
            mass=mass,
            prior_mass=MASS,
            n_seen=n,
            uniform=float(rows.base[0]),
            base_squares=float((rows.base**2).sum()),
            census=Census(n, 1, 0, self.ends > 0, round(scale.steps)),
            novelty=np.ones((1, 1, n)),
            focus=np.full((1, 1, n), _FOCUS / min(found, 1)),
            scale=scale,
            origin=0.0 if self.ends else scale.low,
            starts=dict(self._starts),
        )
