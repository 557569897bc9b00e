"""Which dimensions matter, judged by how much worse held-out steps are predicted without each.

Two things are linked if shuffling one spoils the prediction of the other. A dimension matters if a
chain of links joins it to the action, the reward or termination.
"""

import numpy as np

from ..numerics.arrays import Bools, Floats, Ints
from .memory import Steps
from .trend import Basis, outputs_of

_BUMPS, _FITTED, _JUDGED = 96, 12_000, 6000
_SIGNIFICANT, _LEAST_SHARE = 3.5, 0.08
"""A link needs this many standard errors, and an effect of this share of the output's deviation,
or of four times its error if that is less."""
_LEAST_WEIGHT = 0.1
_LEAST_EPISODES, _MANY_EPISODES = 9, 30
"""With many, a standard error takes an episode for one piece of evidence."""


def held_out(steps: Steps) -> Bools:
    """A third of the episodes, since a number that is constant in each would give them away. While
    those are few, a third of the steps, in stretches."""
    out = steps.first.cumsum() % 3 == 1
    is_fair = steps.first.sum() >= _LEAST_EPISODES and 0.15 < out.mean() < 0.55
    return np.asarray(out if is_fair else np.arange(out.size) // 8 % 3 == 1)


def relevance(steps: Steps, rng: np.random.Generator) -> tuple[Bools, Floats]:
    """The dimensions that matter, which are all if none is seen to, or if a mask may depend on
    them. Then the weights of all, and of the action's digits in a `Basis`."""
    d, width = steps.before.shape[1], steps.digits.shape[1]
    out, weights = held_out(steps), np.ones(d + width)
    if not out.any():
        return np.ones(d, bool), weights
    fitted = steps.at(_sample(np.flatnonzero(~out), steps.ended, _FITTED, rng))
    rows, episode = _sample(np.flatnonzero(out), steps.ended, _JUDGED, rng), steps.first.cumsum()
    evidence = episode[rows] if episode[-1] >= _MANY_EPISODES else rows
    group = np.unique(evidence, return_inverse=True)[1]
    for _ in range(2):  # the first weights make the second trend better
        spoils, bends = _shuffled(Basis(fitted, weights, _BUMPS, rng), steps.at(rows), group, rng)
        bends = (bends / bends.max()) ** 0.5 if bends.any() else np.ones(d + 1)
        weights = np.maximum(bends, _LEAST_WEIGHT).repeat([1] * d + [width])
    links = np.column_stack([spoils[:, :d], spoils[:, d:].any(axis=1)])
    joined = np.arange(d + 1) == d
    for _ in range(d):
        joined |= (links | links.T)[joined].any(axis=0)
    kept = joined[:d] | ~joined[:d].any() | ~steps.allowed.all()
    return kept, weights


def _sample(rows: Ints, ended: Bools, size: int, rng: np.random.Generator) -> Ints:
    """Terminations are often few, so they are drawn apart."""
    rows = rng.permutation(rows)
    return np.append(rows[ended[rows]][: size // 2], rows[~ended[rows]][:size])


def _shuffled(
    basis: Basis, steps: Steps, group: Ints, rng: np.random.Generator
) -> tuple[Bools, Floats]:
    """For each dimension and then the action: which outputs it is linked to, and how much of that
    no straight line explains."""
    trend, (shown, speaks), (n, d) = basis.rough(), outputs_of(steps), steps.before.shape
    count, other = speaks.sum(axis=0) + 1e-9, steps.at(rng.permutation(n))
    usual = trend.at(steps.before, steps.digits, steps.action)
    error, first = (shown - usual) * speaks, shown[speaks.argmax(axis=0), np.arange(d + 3)]
    gap = (shown - first) * speaks
    spread = abs(gap - gap.sum(axis=0) / count * speaks).sum(axis=0) / count
    spread[spread <= 1e-9 * abs(first)] = np.inf
    left = abs(error).sum(axis=0) / count
    unit, least = np.minimum(spread, [left + 0.1 * spread, 4 * left + 0.02 * spread])

    def harm(change: Floats, power: int = 1) -> tuple[Floats, Floats]:
        """With its standard error. Squares see more in noise, but a few crashes drown them."""
        added = abs(error - change * speaks) ** power - abs(error) ** power
        mean = added.sum(axis=0) / count
        sums = [np.bincount(group, x) for x in (added - mean * speaks).T]
        return mean, np.linalg.norm(sums, axis=1) / count + abs(mean) / np.sqrt(count)

    spoils, bends = np.zeros((d + 1, d + 3), bool), np.zeros(d + 1)
    for c in range(d + 1):
        points = np.where(np.arange(d) == c, other.before, steps.before)
        source = other if c == d else steps
        change = trend.at(points, source.digits, source.action) - usual
        means, doubts = zip(harm(change), harm(change, 2), strict=True)
        size = np.linalg.norm(change * speaks, axis=0) / np.sqrt(count)
        is_clear = (np.array(means) > _SIGNIFICANT * np.array(doubts)).any(axis=0)
        spoils[c] = is_clear & (size > _LEAST_SHARE * least)
        moved = (points - steps.before).sum(axis=1) + (source.digits - steps.digits).sum(axis=1)
        slope = moved @ (change * speaks) / (moved**2 @ speaks + 1e-300)
        mean, doubt = harm(change - np.outer(moved, slope))
        bends[c] = (np.maximum(mean - 1.5 * doubt, 0) / unit).sum()
    return spoils, bends
