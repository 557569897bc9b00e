"""A policy's value by double reinforcement learning (Kallus and Uehara, 2020):

    value = E V(first state) + sum_rows w (reward + gamma V(next) - Q(s, a))

Q is linear in the features, and solves the Bellman equation by least squares over the rows, each
weighted by policy(a | s) / propensity(a | s). A row's w is that ratio times a linear function that
solves the transposed equation, and so stands for how often the policy meets its state. The error is
a product of those of Q and w. Both come from other parts of the log than the row.

A policy is [states, A + 1]. Its last action is to do as the log did.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from dmfp_core.numerics.arrays import Floats, Ints
from dmfp_core.posterior.value import ValuePosterior

from .sample import Batch, Places, Sample

PARTS = 5
_RIDGE = 1.0
"""In rows."""


class Followed(NamedTuple):
    """A policy that does as the log did wherever the log does not support it."""

    policy: Floats
    unsupported: Floats
    """What was moved, [states, A]."""

    @classmethod
    def of(cls, sample: Sample, places: Places, policy: Floats) -> "Followed":
        policy = policy.astype(np.float32)
        moved = policy[:, :-1] * (places.chances < sample.least_chance)
        policy[:, :-1] -= moved
        policy[:, -1] += moved.sum(axis=1)
        return cls(policy, moved)


class Origin(NamedTuple):
    """Where a policy starts."""

    places: Places
    law: Floats
    units: Ints | None
    """The part of the log of each, if they are the log's first states."""


class Equation:
    """The Bellman equation of one policy, over the actions that it uses."""

    def __init__(self, sample: Sample, policy: Floats) -> None:
        self._sample, self._policy = sample, policy
        self.used = np.flatnonzero(policy.any(axis=0))

    def ratios(self, rows: Ints) -> Floats:
        """[rows, used actions]."""
        sample, log = self._sample, self._sample.log
        state, action = log.state[rows], log.action[rows]
        chance = np.maximum(sample.places.chances[state, action], sample.least_chance)
        taken = np.where(
            self.used == sample.n_actions, 1, (action[:, None] == self.used) / chance[:, None]
        )
        return np.asarray(self.at(state) * taken * sample.stands_for[rows, None])

    def at(self, states: Ints) -> Floats:
        return np.asarray(self._policy[states][:, self.used], float)

    def sums(self, batch: Batch) -> Floats:
        """The matrix, with the right-hand side as its last column."""
        log, size, ratios = self._sample.log, batch.before.shape[1], self.ratios(batch.rows)
        sums = np.zeros((len(self.used), size, len(self.used) * size + 1))
        for a, ratio in enumerate(ratios.T):
            (own,) = np.nonzero(ratio)
            before, rows = batch.before[own], batch.rows[own]
            weighted, later = before * ratio[own, None], self.at(log.next_state[rows])
            sums[a, :, a * size : (a + 1) * size] = weighted.T @ before
            sums[a, :, -1] = weighted.T @ log.reward[rows]
            for b, chance in enumerate(later.T):
                (on,) = np.nonzero(chance)
                step = weighted[on].T @ (batch.after[own[on]] * chance[on, None])
                sums[a, :, b * size : (b + 1) * size] -= step
        return sums.reshape(-1, sums.shape[2])

    def solved(self, sums: Floats, start: Floats | None = None) -> tuple[Floats, Floats]:
        """The coefficients of Q, and those of w for these features of the start. Both are
        [features, used actions]. The ridge draws each action's Q to a constant that all share."""
        k, size = len(self.used), len(sums) // len(self.used)
        ridge = _RIDGE * np.eye(len(sums))
        ridge[::size, ::size] -= _RIDGE * (1 - 1e-9) / k
        factors = lu_factor(sums[:, :-1] + ridge)
        q = lu_solve(factors, sums[:, -1])
        w = q if start is None else lu_solve(factors, start.T.ravel(), trans=1)
        return q.reshape(k, size).T, w.reshape(k, size).T


@dataclass(frozen=True, eq=False)
class _UnitError:
    source: Sample
    shares: Floats
    """What each unit of the log adds to the error."""
    gaps: Floats
    """The deviation that unsupported steps add, by region and action. They may all err alike."""

    def variance(self) -> float:
        return float(len(self.shares) * self.shares.var(ddof=1) + np.abs(self.gaps).sum() ** 2)

    def less(self, other: "_UnitError") -> "_UnitError":
        return _UnitError(self.source, self.shares - other.shares, self.gaps - other.gaps)


class Estimate(NamedTuple):
    value: ValuePosterior
    use: Floats
    """The policy's discounted steps, [regions, A + 1]."""
    unsupported: Floats
    """Those of them that the log does not support, [regions, A]."""


def estimate(
    sample: Sample, policies: Sequence[Floats], firsts: Sequence[Floats], origin: Origin, part: Ints
) -> Estimate:
    """With one policy for all parts, or one for each. `firsts` are their rows at the `origin`."""
    log, learned, places, n_units = sample.log, sample.learned, sample.places, sample.unit[-1] + 1
    follows = [Followed.of(sample, places, x) for x in policies]
    starts = [Followed.of(sample, origin.places, x) for x in firsts]
    equations = [
        Equation(sample, np.vstack([x.policy, y.policy]))
        for x, y in zip(follows, starts, strict=True)
    ]
    own = [learned.take(part[learned.rows] == k) for k in range(PARTS)]
    sums = [[equation.sums(x) for x in own] for equation in equations]
    shape = len(sample.features.regions), sample.n_actions + 1
    first_values, use, moved = np.zeros(len(origin.law)), np.zeros(shape), np.zeros(shape)
    solutions = []

    def count(where: Places, followed: Followed, steps: Floats) -> None:
        for a in range(shape[1]):
            use[:, a] += np.bincount(where.region, steps * followed.policy[:, a], shape[0])
        for a in range(shape[1] - 1):
            moved[:, a] += np.bincount(where.region, steps * followed.unsupported[:, a], shape[0])

    def at_origin() -> Iterator[tuple[Ints, Floats]]:
        for some in np.array_split(np.arange(len(origin.law)), len(origin.law) // 50_000 + 1):
            yield some, sample.features.of(origin.places.inputs[some], origin.places.region[some])

    chances = np.hstack([x.policy for x in starts]) * origin.law[:, None]
    start = np.hsplit(sum(x.T @ chances[some] for some, x in at_origin()), len(starts))
    sizes = np.bincount(part[sample.known], minlength=PARTS) / len(sample.known)
    for k, share in enumerate(sizes):
        i = k % len(policies)
        rest = np.sum(sums[i], axis=0) - sums[i][k]
        q, w = equations[i].solved(rest, start[i][:, equations[i].used])
        solutions.append((q, w * (len(learned.rows) - len(own[k].rows)) / len(sample.known)))
        count(origin.places, starts[i], share * origin.law)
    for some, features in at_origin():
        for k, (q, _) in enumerate(solutions):
            first = starts[k % len(starts)].policy[some][:, equations[k % len(starts)].used]
            first_values[some] += sizes[k] * (features @ q * first).sum(axis=1)

    shares, squares = np.zeros(n_units), 0.0
    for whole in sample.batches():
        for k, (q, w) in enumerate(solutions):
            i, batch = k % len(policies), whole.take(part[whole.rows] == k)
            arrived, ratios = log.next_state[batch.rows], equations[i].ratios(batch.rows)
            target = log.reward[batch.rows] + (batch.after @ q * equations[i].at(arrived)).sum(
                axis=1
            )
            errors, weights = target[:, None] - batch.before @ q, batch.before @ w * ratios
            shares += np.bincount(sample.unit[batch.rows], (weights * errors).sum(axis=1), n_units)
            squares += (ratios * errors**2).sum() / len(sample.known)
            later = Followed._make(x[arrived] for x in follows[i])
            count(places.take(arrived), later, weights.sum(axis=1) * batch.after[:, 0])
    modelled = origin.law @ first_values
    mean, moved = float(modelled + shares.sum()), moved.clip(0)
    if origin.units is not None:
        shares += np.bincount(origin.units, origin.law * (first_values - modelled), n_units)
    use[:, -1] -= moved.sum(axis=1)
    error = _UnitError(sample, shares, moved * np.sqrt(squares))
    return Estimate(ValuePosterior(mean, error), use.clip(0) + moved, moved[:, :-1])
