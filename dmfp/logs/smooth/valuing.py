"""A policy's value by double reinforcement learning (Kallus and Uehara, 2020):

    value = E V(first state) + sum_rows w (reward + gamma V(next) - Q(s, a))

Q is linear in the features, and solves the Bellman equation by least squares over the rows, each
weighted by policy(a | s) / propensity(a | s). A row's w is that ratio times a linear function that
solves the transposed equation, and so stands for how often the policy meets its state. The error is
a product of those of Q and w. Both come from other parts of the log than the row.

A policy is [states, A + 1]. Its last action is to do as the log did.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from dmfp_core.numerics.arrays import Bools, Floats, Ints
from dmfp_core.posterior.value import ValuePosterior

from .sample import BATCH, Places, RowFeatures, Sample

PARTS = 5
_RIDGE = 3.0
"""In rows, for a single step. The equation of a longer episode is that much weaker."""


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

    def __init__(self, sample: Sample, policy: Floats, also: Bools | bool = False) -> None:
        self._sample, self._policy = sample, policy
        self.used = np.flatnonzero(policy.any(axis=0) | also)
        state, squares = sample.log.state[sample.learned.rows], sample.learned.before**2
        chances = np.pad(sample.places.chances[state], ((0, 0), (0, 1)), constant_values=1)
        shares = self.at(state)
        ratios = shares / chances[:, self.used].clip(sample.least_chance)
        unit = _RIDGE * (1 - sample.learned.after[:, 0].mean())
        self.ridge = unit * (squares.T @ ratios + 1e-9) / (squares.T @ shares + 1e-9)
        """[features, used actions]. It weighs as a row does where that feature is large."""
        self.ridge[0] = unit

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

    def sums(self, batch: RowFeatures) -> Floats:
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
        ridge = np.diag(self.ridge.T.ravel())
        ridge[::size, ::size] -= self.ridge[0, 0] * (1 - 1e-9) / k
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

    loads: Floats
    """The deviation that the ridge adds, by feature and action."""

    def variance(self) -> float:
        return float(
            len(self.shares) * self.shares.var(ddof=1)
            + np.abs(self.gaps).sum() ** 2
            + np.sum(self.loads**2)
        )

    def less(self, other: "_UnitError") -> "_UnitError":
        return _UnitError(
            self.source,
            self.shares - other.shares,
            self.gaps - other.gaps,
            self.loads - other.loads,
        )

    def times(self, factor: float) -> "_UnitError":
        return _UnitError(
            self.source, factor * self.shares, factor * self.gaps, factor * self.loads
        )


class Appraisal(NamedTuple):
    value: ValuePosterior
    use: Floats
    """The policy's discounted steps, [regions, A + 1]."""
    unsupported: Floats
    """Those of them with an action that the log does not support."""
    beyond: Floats
    """The negative weights. They show how far the policy strays beyond the log's states."""


class _Judge:
    """One policy, with its equation summed over each part of the log."""

    def __init__(
        self,
        sample: Sample,
        policy: Floats,
        first: Floats,
        origin: Origin,
        parts: list[RowFeatures],
    ) -> None:
        self._sample = sample
        self.follows = Followed.of(sample, sample.places, policy)
        self.first = Followed.of(sample, origin.places, first)
        self.equation = Equation(
            sample, self.follows.policy, np.asarray(self.first.policy.any(axis=0))
        )
        self._sums, self._sizes = (
            [self.equation.sums(x) for x in parts],
            [len(x.rows) for x in parts],
        )
        self.chances = self.first.policy[:, self.equation.used]
        weights = self.chances * origin.law[:, None]
        described = _described(sample, origin.places)
        self._start = np.sum([x.T @ weights[some] for some, x in described], axis=0)

    def without(self, part: int) -> tuple[Floats, Floats]:
        """Two pairs of Q and w, for one row's share of the log. Each takes its Q from one half of
        the other parts and its w from the other half, or the product of errors would be a bias."""
        others = [(part + i) % PARTS for i in range(1, PARTS)]
        found = []
        for half in (others[::2], others[1::2]):
            q, w = self.equation.solved(np.sum([self._sums[i] for i in half], axis=0), self._start)
            found.append((q, w * sum(self._sizes[i] for i in half)))
        q, w = np.swapaxes(found, 0, 1)
        return q, w[::-1]

    def unmatched(self, q: Floats, w: Floats) -> Floats:
        """The ridge leaves steps that no row stands for. They may be worth what any state is."""
        sample, used = self._sample, self.equation.used
        rows, before, _ = sample.learned.take(np.arange(len(sample.learned.rows)) % 10 == 0)
        values = (before @ q.mean(axis=0) * self.equation.at(sample.log.state[rows])).sum(axis=1)
        steps = self.equation.ridge * w.mean(axis=0) / (sum(self._sizes) * (PARTS // 2) / PARTS)
        loads = np.zeros((sample.features.size - 1, sample.n_actions + 1))
        loads[:, used] = steps[1:] * values.std()
        return loads


def _described(sample: Sample, places: Places) -> Iterator[tuple[Ints, Floats]]:
    for some in np.array_split(np.arange(len(places.region)), len(places.region) // BATCH + 1):
        yield some, sample.features.of(places.inputs[some], places.region[some])


def estimate(
    sample: Sample, policies: Sequence[Floats], firsts: Sequence[Floats], origin: Origin, part: Ints
) -> Appraisal:
    """With one policy for all parts, or one for each. `firsts` are their rows at the `origin`."""
    log, learned, n_units = sample.log, sample.learned, sample.unit[-1] + 1
    parts = [learned.take(part[learned.rows] == k) for k in range(PARTS)]
    judges = [_Judge(sample, *x, origin, parts) for x in zip(policies, firsts, strict=True)]
    judges *= PARTS // len(judges)
    solved = [judge.without(k) for k, judge in enumerate(judges)]
    sizes = np.bincount(part[sample.known], minlength=PARTS) / len(sample.known)
    use, moved = np.zeros((2, len(sample.features.regions), sample.n_actions + 1))

    def count(region: Ints, followed: Followed, steps: Floats) -> None:
        for total, shares in zip((use, moved), followed, strict=True):
            for a, share in enumerate(shares.T):
                total[:, a] += np.bincount(region, steps * share, len(total))

    values = np.zeros((PARTS, len(origin.law)))
    for some, features in _described(sample, origin.places):
        for k, (judge, (q, _)) in enumerate(zip(judges, solved, strict=True)):
            values[k, some] = (features @ q.mean(axis=0) * judge.chances[some]).sum(axis=1)
    for judge, size in zip(judges, sizes, strict=True):
        count(origin.places.region, judge.first, size * origin.law)

    shares, squares, beyond = np.zeros(n_units), 0.0, np.zeros(use.shape)
    for whole in sample.batches():
        for k, (judge, (q, w)) in enumerate(zip(judges, solved, strict=True)):
            rows, before, after = whole.take(part[whole.rows] == k)
            arrived, ratios = log.next_state[rows], judge.equation.ratios(rows)
            later = (after @ q * judge.equation.at(arrived)).sum(axis=2, keepdims=True)
            errors = log.reward[rows, None] + later - before @ q
            weights = before @ w * ratios / (2 * len(sample.known))
            shares += np.bincount(sample.unit[rows], (weights * errors).sum(axis=(0, 2)), n_units)
            squares += (ratios * errors.mean(axis=0) ** 2).sum() / len(sample.known)
            followed = Followed._make(x[arrived] for x in judge.follows)
            count(sample.places.region[arrived], followed, weights.sum(axis=(0, 2)) * after[:, 0])
            places = sample.places.region[log.state[rows], None], judge.equation.used
            np.add.at(beyond, places, -weights.sum(axis=0).clip(max=0))
    modelled, moved = values @ origin.law, moved.clip(0)
    mean = float(sizes @ modelled + shares.sum())
    if origin.units is not None:
        shares += np.bincount(
            origin.units, origin.law * (sizes @ values - sizes @ modelled), n_units
        )
    usual = np.linalg.norm(origin.law)  # a regression reaches one state with some negative weights
    beyond *= max(1 - usual / max(beyond.sum(), 1e-100), 0)
    use[:, -1] -= moved.sum(axis=1)
    use = np.maximum(use.clip(0) + moved, beyond)
    loads = np.mean([x.unmatched(*y) for x, y in zip(judges, solved, strict=True)], axis=0)
    value = ValuePosterior(
        mean, _UnitError(sample, shares, (moved + beyond / 2) * squares**0.5, loads)
    )
    if beyond.sum() > use.sum() / 2:  # the weights are then too wild to correct anything
        value = replace(value, mean=float(np.median(modelled)))
    return Appraisal(value, use, moved, beyond)
