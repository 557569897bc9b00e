"""The posterior of a policy's value, to first order in the errors of the rows.

With d the policy's discounted visits and Q its action values in some model, the true value is

    start . V + sum_(s, a) d(s, a) (E[reward + gamma V(next) | s, a] - Q(s, a))

up to a product of two errors. Each expectation is left to its pair's own visits. The pooled prior
takes a state's actions to be interchangeable, which those of a policy worth asking about are not;
so it supplies only the model, the noise of a pair seen a few times, and the pairs never tried.

A policy that was chosen from the log is cross-fitted: for each part of the log, the policy and the
model come from the other parts, and the expectations from this one.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from ..belief.pooled import Pooled
from ..numerics.arrays import Floats
from .chain import Chain
from .value import ValuePosterior

MODEL_MASS = 1.0
"""The most that a given policy's model shares between actions."""


class Start(NamedTuple):
    law: Floats
    episodes: float
    """How many it was counted from; infinite if it is known."""


class _Term(NamedTuple):
    """A weighted sum of reward + later(next state) over the rows of one part of the log."""

    weight: Floats
    rows: Floats
    """How many the part has, of each pair."""
    later: Floats
    part: int | None
    """None for the whole log."""


@dataclass(frozen=True, eq=False)
class _RowError:
    source: Pooled
    terms: tuple[_Term, ...]
    loads: Floats
    """On independent errors of unit variance."""
    gaps: Floats
    """The deviation that each untried pair adds. They may all err the same way."""

    def variance(self) -> float:
        variance = self.loads @ self.loads + np.abs(self.gaps).sum() ** 2
        unbiased = 1 + 1 / np.maximum(self.source.concentration, 1)
        for a, b in combinations_with_replacement(self.terms, 2):
            if None in (a.part, b.part) or a.part == b.part:
                shared = np.minimum(a.rows, b.rows) * a.weight * b.weight * unbiased
                both = (shared * self.source.covariance(a.later, b.later)).sum()
                variance += both if a is b else 2 * both
        return float(variance)

    def less(self, other: "_RowError") -> "_RowError":
        terms = self.terms + tuple(term._replace(weight=-term.weight) for term in other.terms)
        terms = () if other is self else terms  # they would cancel only up to rounding
        return _RowError(self.source, terms, self.loads - other.loads, self.gaps - other.gaps)

    def times(self, factor: float) -> "_RowError":
        terms = tuple(term._replace(weight=factor * term.weight) for term in self.terms)
        return _RowError(self.source, terms, factor * self.loads, factor * self.gaps)


class Valued(NamedTuple):
    value: ValuePosterior
    occupancy: Floats
    """The policy's discounted visits to each pair."""


def policy_value(
    pooled: Pooled, gamma: float, policy: Floats, start: Start, counted: bool = False
) -> Valued:
    """`counted` says that `policy` is the log's own frequencies, and so uncertain itself."""
    model = Pooled(pooled.own, np.minimum(pooled.mass, MODEL_MASS), pooled.effects)
    chain = Chain(model, gamma, policy)
    values, occupancy = chain.values(), chain.occupancy(start.law)
    later, visits = gamma * values, pooled.visits
    q, weight = chain.pooled.targets(later), occupancy / np.maximum(visits, 1)
    correction = (weight * visits * (pooled.own.targets(later) - q)).sum()
    choices = weight * np.sqrt(visits) * (q - values[:, None]) * counted
    terms = [_Term(weight, visits, later, None)]
    value = _assembled(pooled, gamma, start, values, occupancy, correction, terms, choices)
    return Valued(value, occupancy)


def cross_fitted(pooled: Pooled, gamma: float, chains: Iterable[Chain], start: Start) -> Valued:
    """Each chain has the posterior, and the policy chosen from it, without one part of the log.

    A pair with few rows is chosen mostly when none of them is held out, so no row tests the lead
    over the log's habit for which it was chosen. Half of that lead counts, give or take as much.
    The policy of the whole log may differ from the parts' policies as they do from one another.
    """
    visits, terms, correction = pooled.visits, [], 0.0
    values, occupancies, promised, tested = [], [], [], 0.0
    for part, chain in enumerate(chains):
        rest, rows = chain.pooled, visits - chain.pooled.visits
        values.append(chain.values())
        occupancies.append(chain.occupancy(start.law))
        later, weight = gamma * values[-1], occupancies[-1] / np.maximum(visits, 1)
        terms.append(_Term(weight, rows, later, part))
        q = rest.targets(later)
        total = visits * pooled.own.targets(later) - rest.visits * rest.own.targets(later)
        correction += (weight * (total - rows * q)).sum()
        habit = (rest.visits * q).sum(axis=1) / np.maximum(rest.visits.sum(axis=1), 1)
        lead = (q - habit[:, None]) * (rest.visits > 0)
        promised.append((occupancies[-1] * lead).sum())
        tested += (weight * rows * lead).sum()
    untested, value = (np.mean(promised) - tested) / 2, np.mean(values, axis=0)
    noise = pooled.covariance(gamma * value, gamma * value).clip(0) / np.maximum(visits, 1)
    instability = (np.var(occupancies, axis=0, ddof=1) * noise).sum()
    occupancy, choices = np.mean(occupancies, axis=0), np.zeros(visits.shape)
    found = _assembled(
        pooled, gamma, start, value, occupancy, correction - untested, terms, choices
    )
    return Valued(found.widened(math.sqrt(untested**2 + instability)), occupancy)


def _assembled(
    pooled: Pooled,
    gamma: float,
    start: Start,
    values: Floats,
    occupancy: Floats,
    correction: float,
    terms: list[_Term],
    choices: Floats,
) -> ValuePosterior:
    """The visits that no row vouches for keep the model's own doubt."""
    unvouched = occupancy - sum(term.weight * term.rows for term in terms)
    doubt, tried = unvouched * pooled.deviation(gamma * values), pooled.visits > 0
    modelled = start.law @ values
    starts = np.sqrt(start.law / start.episodes) * (values - modelled)
    loads = np.concatenate([starts, choices, doubt[tried]], None)
    error = _RowError(pooled, tuple(terms), loads, doubt[~tried])
    return ValuePosterior(float(modelled + correction), error)
