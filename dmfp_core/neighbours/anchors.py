"""The states of the finite model, and for how many steps its actions are held."""

from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Floats
from .carrying import Carrier
from .coordinates import Frame
from .cover import cover
from .memory import Steps
from .tree import Tree, all_nearest

_FINEST = 0.05
_MOST_CANDIDATES = 12_000
_IMAGINED_STEPS, _IMAGINED_PULL = 12, 0.3
LONGEST_HOLD = 6
_PROBES = 200


class Anchors(NamedTuple):
    points: Floats
    tree: Tree
    spacing: Floats
    """The squared distance from each to the next."""
    hold: int
    blurring: float
    """The variance of a successor once it is spread over anchors, over what it was."""

    @classmethod
    def of(
        cls, steps: Steps, frame: Frame, carrier: Carrier, most: int, rng: np.random.Generator
    ) -> "Anchors":
        """`steps` are as observed. Random pulls put more anchors where there are more points."""
        seen = frame.points(
            steps.before[np.sort(rng.permutation(len(steps.action))[:_MOST_CANDIDATES])]
        )
        imagined = _imagined(seen, frame, carrier, most // 5, rng)
        points = np.vstack([imagined, seen])
        pull = rng.exponential(size=len(points)) ** -0.5
        pull[: len(imagined)] *= _IMAGINED_PULL
        points = points[cover(points, most, _FINEST / 4 if points.shape[1] == 1 else _FINEST, pull)]
        tree, probes = Tree.of(points), seen[rng.integers(len(seen), size=_PROBES)]
        hold, blurring = _hold_and_blurring(probes, tree, carrier, rng)
        spacing = all_nearest(tree, points, 2)[1][:, 1].copy()
        return cls(points, tree, spacing, hold if steps.allowed.all() else 1, blurring)


def _moved(carrier: Carrier, points: Floats, actions: np.ndarray) -> tuple[Floats, Floats]:
    """By the trend alone, with the log odds of terminating."""
    out, d = carrier.trend.at(points, carrier.digits[actions], actions), points.shape[1]
    return points + out[:, :d].clip(*carrier.ends[:, :d]), out[:, -1]


def _imagined(
    seen: Floats, frame: Frame, carrier: Carrier, starts: int, rng: np.random.Generator
) -> Floats:
    """Where random actions lead from the points seen, as long as that stays near them.

    Without these, a step off the beaten track would be taken to land back on it.
    """
    vectors, tree, found = frame.vectors(seen), Tree.of(seen), []
    is_whole = (abs(vectors - vectors.round()) < 1e-6).all(axis=0) & (np.ptp(vectors, axis=0) > 0.5)
    low, high = vectors.min(axis=0), vectors.max(axis=0)
    points = np.tile(seen[cover(seen, starts, _FINEST)], (2, 1))
    actions = np.zeros(len(points), int)
    for step in range(_IMAGINED_STEPS):
        changes = rng.random(actions.size) < (0.25 if step else 1)
        actions[changes] = rng.integers(len(carrier.digits), size=changes.sum())
        points, odds = _moved(carrier, points, actions)
        rounded = (frame.vectors(points).round().clip(low, high) - frame.centre) / frame.unit
        points = np.where(is_whole, rounded, points)
        goes_on = (odds < 0) & (all_nearest(tree, points)[1][:, 0] < frame.bandwidth / 2)
        points, actions = points[goes_on], actions[goes_on]
        found += [points] * (step % 3 == 2)
    return np.vstack(found)


def _hold_and_blurring(
    probes: Floats, tree: Tree, carrier: Carrier, rng: np.random.Generator
) -> tuple[int, float]:
    """Spreading a successor over anchors blurs it, once for each hold, and may drown what an
    action does in one step. But a hold must not cross all that has been seen, and gains nothing
    where the task's own noise blurs more."""
    n_actions, live = len(carrier.digits), ~carrier.ended
    if not live.any():
        return 1, 1.0
    each = np.array([_moved(carrier, probes, np.full(_PROBES, a))[0] for a in range(n_actions)])
    arrived = each[rng.integers(n_actions, size=_PROBES), np.arange(_PROBES)]
    blur = np.sqrt(np.quantile(all_nearest(tree, arrived)[1], 0.7))
    gaps = np.ptp(each, axis=0) / 2, arrived - probes, carrier.residuals[live, : probes.shape[1]]
    effect, move, noise = (np.median(np.linalg.norm(x, axis=1)) + 1e-3 for x in gaps)
    steps = min(2.5 * np.sqrt(blur / effect), 3.5 / move, (blur / noise) ** 2, LONGEST_HOLD)
    return max(round(steps), 1), float(1 + (blur / noise) ** 2)
