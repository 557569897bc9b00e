"""A checked belief and objective: what every method of the posterior starts from."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol, TypeVar, cast

import numpy as np

from .. import checks
from ..belief.ranges import RewardRanges
from ..belief.tables import BeliefTables, Payoffs
from ..errors import require
from ..numerics.arrays import Floats
from .layer import Layer

ALMOST_ONE = 1 - 1e-9
"""Stands for no discount, and keeps a loop whose way out has underflowed solvable."""
Results = TypeVar("Results", bound=tuple[Floats, ...])


class Tabulated(Protocol):
    def tables(self) -> BeliefTables: ...


class Solution(NamedTuple):
    """What a method finds. The arrays are [N, A], or [H, N, A] for a horizon."""

    mean: Floats
    variance: Floats
    probability_best: Floats
    iterates: Floats | None = None
    converged: bool = True
    samples: Floats | None = None
    feedback: Floats | None = None


class Problem:
    def __init__(
        self,
        belief: Tabulated,
        gamma: float,
        horizon: int | None,
        tolerance: float = 1e-9,
        max_iterations: int = 500,
    ) -> None:
        require(hasattr(belief, "tables"), f"belief must be a Belief, not {type(belief).__name__}")
        self.gamma = checks.number("gamma", gamma)
        require(0 <= self.gamma <= 1, f"gamma must lie in [0, 1], not {gamma}")
        self.horizon = None if horizon is None else checks.whole("horizon", horizon, 1)
        self.tolerance = checks.number("tolerance", tolerance)
        require(self.tolerance > 0, "tolerance must be positive")
        self.max_iterations = checks.whole("max_iterations", max_iterations, 1)
        self.tables = belief.tables()
        self.layers = len(self.tables.counts)
        require(
            self.layers in (1, horizon),
            f"horizon must be {self.layers}: the belief has a layer for each of that many stages",
        )
        self.n_states, self.n_actions = self.tables.allowed.shape
        # A state whose mask rules out everything is never acted in, and must still have a value.
        self.allowed = self.tables.allowed | ~self.tables.allowed.any(axis=1, keepdims=True)
        self.layer = Layer(self.tables, 0)
        if horizon is None and self.gamma == 1:
            require(
                self.layer.may_end and self.tables.counts[0][:, [-1]].sum() > 0,
                "gamma must be below 1 without a horizon, unless episodes have been seen to end "
                "and every pair may end one",
            )
            self.gamma = ALMOST_ONE
        self.ceiling = _largest_return(self.layer.payoffs, float(gamma), self.horizon)
        self.shape = (*([self.horizon] if self.horizon else []), self.n_states, self.n_actions)

    def backwards(self) -> Iterator[tuple[int, Layer]]:
        """Each stage with its layer, from the last."""
        for stage in reversed(range(self.horizon or 0)):
            yield stage, Layer(self.tables, stage) if self.layers > 1 else self.layer

    def limits(self, ranges: RewardRanges) -> tuple[Floats, Floats]:
        """The least and the most that Q* can be. They broadcast to `shape`."""
        steps = range(self.horizon, 0, -1) if self.horizon else [math.inf]
        low, high = np.transpose([ranges.returns(self.gamma, x) for x in steps])
        shape = (-1, *[1] * (len(self.shape) - 1))
        return low.reshape(shape), high.reshape(shape)

    def newton(self, point: Floats, image: Floats, gradient: Floats) -> Floats:
        """The next values, given their `image` under a backup and the maximum's `gradient`."""
        slope = self.gamma * gradient * (image < self.ceiling)[:, None]
        return self._capped(point + self.layer.mean.solve(slope, image - point))

    def _capped(self, values: Floats) -> Floats:
        """A maximum of normals can pass the largest return that tied rewards allow."""
        return np.minimum(values, self.ceiling)

    def maximise(
        self, formula: Callable[[Floats, Floats], Results], mean: Floats, spread: Floats
    ) -> Results:
        """Apply a formula for the maximum to the allowed actions of each state.

        `spread` is deviations [N, A] or covariances [N, A, A]. Results that are per action are 0
        for the actions ruled out.
        """
        if self.allowed.all():
            value, *rest = formula(mean, spread)
            return cast(Results, (self._capped(value), *rest))
        sizes = self.allowed.sum(axis=1)
        results: list[Floats] = []
        for size in np.unique(sizes):
            states = np.flatnonzero(sizes == size)[:, None]
            actions = np.nonzero(self.allowed[states[:, 0]])[1].reshape(-1, size)
            if spread.ndim == 3:
                own = spread[states[:, :, None], actions[:, :, None], actions[:, None]]
            else:
                own = spread[states, actions]
            parts = formula(mean[states, actions], own)
            results = results or [np.zeros(mean.shape[: part.ndim]) for part in parts]
            for result, part in zip(results, parts, strict=True):
                result[(states, actions) if part.ndim == 2 else states[:, 0]] = part
        return cast(Results, (self._capped(results[0]), *results[1:]))


def _largest_return(payoffs: Payoffs | None, gamma: float, horizon: int | None) -> float:
    """A bound that holds at every stage, from the largest reward of a step and of an ending."""
    if payoffs is None:
        return math.inf
    step, final = max(payoffs.going_on[1], 0), max(payoffs.ending[1], 0)
    if gamma < 1:
        return max(final, step / (1 - gamma))
    return final + (step and step * (horizon or math.inf))
