"""Fit a `Carrier`. How far it smooths is what predicts held-out transitions best."""

import numpy as np

from ..numerics.arrays import Bools, Floats, Ints
from .carrying import ACTIONS_APART, Carrier, all_carried, mean_reward
from .coordinates import Frame
from .memory import Steps
from .regression import chance_of
from .relevance import relevance
from .tree import Tree
from .trend import Basis, Trend, far_off, outputs_of

_BUMPS = 256
_KERNELS = (32, 1.0), (16, 10.0), (8, 100.0)
"""Neighbours, and the sharpness of their weights. Of equals, the first is kept."""
_JUDGED = 600, 150, 250
"""Held-out steps: usual ones, those far off the trend, and those that terminated."""
_CHANCY_ENDS, _CHANCY = 20, 0.1
"""Termination is a matter of chance if this many were given less than this chance, in the mean."""
_MOST_GOALS, _GOAL_ROWS, _GOAL_SLACK = 4, 8000, 1.05
_LEAST_REPEATS = 5
_BEYOND = 0.2
"""A trend may pay this share of the range above all rewards seen, so that growth is followed."""


def fit_carrier(
    steps: Steps, categories: Bools, digits: Floats, rng: np.random.Generator
) -> tuple[Frame, Carrier]:
    """A number that is constant in each episode may be a goal. Its link to rare rewards is hard to
    see while the agent ignores it, so a few such are kept unless they predict those worse."""
    frame = Frame.of(steps.before, categories)
    kept, weights = relevance(steps.within(frame), rng)
    is_fixed = (steps.before == steps.after)[~steps.ended].all(axis=0)[frame.columns]
    if is_fixed.sum() <= _MOST_GOALS and not steps.ended.all():  # alone it would bend nothing
        weights[: kept.size][is_fixed] = 1

    def fitted(columns: Bools) -> tuple[Frame, Carrier]:
        own, chosen = frame.only(columns), np.append(columns, [True] * digits.shape[1])
        return own, _carrier(steps.within(own), weights[chosen], digits, rng)

    found, paid = fitted(kept), steps.reward
    is_rare = steps.ended.any() or 0.6 < np.mean(paid == np.median(paid)) < 1
    if not (is_rare and 0 < (is_fixed & ~kept).sum() <= _MOST_GOALS):
        return found
    wider, rows = fitted(kept | is_fixed), rng.permutation(paid.size)[:_GOAL_ROWS]
    without, with_them = (_payoff_error(*x, steps, rows) for x in (found, wider))
    return wider if with_them < _GOAL_SLACK * without else found


def _payoff_error(frame: Frame, carrier: Carrier, steps: Steps, rows: Ints) -> float:
    """Of the reward and of termination, held out, as shares of their variances."""
    some = steps.at(rows)
    means = all_carried(carrier, frame.points(some.before), some.action, rows)
    errors = mean_reward(*means.T[-3:]) - some.reward, means[:, -1] - some.ended
    variances = steps.reward.var(), steps.ended.var()
    return sum(float(np.mean(x**2) / y) for x, y in zip(errors, variances, strict=True) if y > 0)


def _carrier(steps: Steps, weights: Floats, digits: Floats, rng: np.random.Generator) -> Carrier:
    plain, smooth = Basis(steps, weights, _BUMPS, rng).fitted(rng)
    (shown, speaks), live = outputs_of(steps), ~steps.ended
    ends = np.array([shown.min(axis=0), shown.max(axis=0)])
    ends[1, -3] += _BEYOND * np.ptp(ends[:, -3])
    tree = Tree.of(np.column_stack([steps.before, steps.action * ACTIONS_APART]))
    residuals, off = _residuals(smooth, steps), np.zeros(shown.shape, bool)
    off[live, :-2] = far_off(shown[live, :-2], (shown - residuals)[live, :-2])
    seen = steps.reward.copy(), steps.ended.copy(), ends
    carrier = Carrier(smooth, digits, tree, residuals, *seen, 0, 0.0, ends[0], np.empty((0, 0, 0)))
    judged = _judged(np.where(live, off.any(axis=1), 2), rng)
    carrier = _tuned(carrier, steps, *judged)
    if (biased := off.any(axis=0) & (carrier.trust < 0.5)).any():  # what lay off was luck
        trend = smooth.mixed(plain, biased)
        carrier = carrier._replace(trend=trend, residuals=_residuals(trend, steps))
        carrier = _tuned(carrier, steps, *judged)
    local = (off.any(axis=0) & ~biased) | (carrier.trust > 0.5)
    missed = carrier.residuals[steps.ended, -1]
    local[-1] |= missed.size < _CHANCY_ENDS or missed.mean() < 1 - _CHANCY
    own = _own_means(steps, shown, speaks, rng)
    return carrier._replace(trust=np.where(local, 1.0, carrier.trust), own=own)


def _residuals(trend: Trend, steps: Steps) -> Floats:
    predicted = trend.at(steps.before, steps.digits, steps.action)
    predicted[:, -1] = chance_of(predicted[:, -1])
    shown, speaks = outputs_of(steps)
    return np.ascontiguousarray((shown - predicted) * speaks)


def _judged(kind: Ints, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Some steps of each kind, and how many each stands for."""
    rows = [rng.permutation(np.flatnonzero(kind == k))[:size] for k, size in enumerate(_JUDGED)]
    some = np.concatenate(rows)
    return some, (np.bincount(kind) / np.maximum(np.bincount(kind[some]), 1))[kind[some]]


def _tuned(carrier: Carrier, steps: Steps, rows: Ints, stands_for: Floats) -> Carrier:
    """With the best kernel. Its trust is by least squares, and 0 unless that clearly helps."""
    some = steps.at(rows)
    shown, speaks = outputs_of(some)
    weight, asked = speaks * stands_for[:, None], (some.before, some.action, rows)
    unit = np.maximum(carrier.ends[1] - carrier.ends[0], 1e-100)

    def total(x: Floats) -> Floats:
        return np.asarray((weight * x).sum(axis=0))

    def predicted(neighbours: int, sharpness: float, trust: float) -> Floats:
        tried = carrier._replace(neighbours=neighbours, sharpness=sharpness)
        return all_carried(tried._replace(trust=np.full(unit.size, trust)), *asked)

    alone, best, least = predicted(1, 0.0, 0.0), carrier, np.inf
    error = (shown - alone) / unit
    for neighbours, sharpness in _KERNELS:
        shift = (predicted(neighbours, sharpness, 1.0) - alone) / unit
        trust = (total(shift * error) / (total(shift**2) + 1e-300)).clip(0, 1)
        left = error - trust * shift
        is_clear = total(shift * error) > 3 * np.linalg.norm(weight * shift * left, axis=0)
        trust *= is_clear | (total(left**2) < 0.9 * total(error**2))
        score = np.log(total((error - trust * shift) ** 2 + 1e-7) + 1e-300).sum()
        if score < least - 0.05:
            best = carrier._replace(neighbours=neighbours, sharpness=sharpness, trust=trust)
            least = score
    return best


def same_rows(rows: Floats, rng: np.random.Generator) -> Ints:
    """A number for each row, which equal rows share."""
    return np.unique((rows * rng.normal(size=rows.shape[1])).sum(axis=1), return_inverse=True)[1]


def _own_means(steps: Steps, shown: Floats, speaks: Bools, rng: np.random.Generator) -> Floats:
    """As in `Carrier`. A few repeats may agree by luck, unless all repeats have agreed."""
    pair = same_rows(np.column_stack([steps.before, steps.action]), rng)
    if pair.size - pair.max() <= 2 * _LEAST_REPEATS:
        return np.empty((0, 0, 0))
    own = np.empty((pair.size, 2, shown.shape[1]))
    for o, (values, weight) in enumerate(zip(shown.T, speaks.T, strict=True)):
        count = np.bincount(pair, weight)
        mean = np.bincount(pair, weight * values) / np.maximum(count, 1)
        squares = np.bincount(pair, weight * (values - mean[pair]) ** 2)
        repeats = (count - 1).clip(0)
        pooled = squares.sum() / max(repeats.sum(), 1)
        is_sure = repeats.sum() >= _LEAST_REPEATS and pooled <= 1e-20 * values.var()
        variance = np.maximum(squares / np.maximum(repeats, 1), pooled) / np.maximum(count, 1)
        variance[count < (2 if is_sure else _LEAST_REPEATS)] = np.inf
        own[:, 0, o], own[:, 1, o] = mean[pair], variance[pair]
    return own
