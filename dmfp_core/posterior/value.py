"""The posterior of a policy's value, as the caller gets it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import scipy

from .. import checks
from ..belief.ranges import Range
from ..errors import require


class Error(Protocol):
    """How an estimate depends on the chance in a log."""

    @property
    def source(self) -> object:
        """Errors of one source can be subtracted."""

    def variance(self) -> float: ...

    def less(self, other: Self) -> Self: ...

    def times(self, factor: float) -> Self: ...


@dataclass(frozen=True, eq=False, repr=False)
class ValuePosterior:
    """A normal posterior over a policy's expected discounted return, cut to what the rewards allow.

    Subtract two of the same model to get the posterior of their difference, in which the errors
    that they share cancel.
    """

    mean: float
    """The posterior mean, which is the estimate of the value."""
    _error: Error
    _own: Mapping[object, float] = field(default_factory=dict)
    """The deviations of errors that no other value shares."""
    _limits: Range = (-math.inf, math.inf)

    @cached_property
    def std(self) -> float:
        """The posterior standard deviation."""
        variance = self._error.variance() + sum(x**2 for x in self._own.values())
        return math.sqrt(max(variance, 0))

    def interval(self, level: float = 0.9) -> tuple[float, float]:
        """The ends of the central interval that holds `level` of the probability."""
        require(0 < checks.number("level", level) < 1, f"`level` must lie in (0, 1), not {level}")
        reach = float(scipy.special.ndtri((1 + level) / 2)) * self.std
        return max(self.mean - reach, self._limits[0]), min(self.mean + reach, self._limits[1])

    def probability_above(self, value: float = 0.0) -> float:
        """The posterior probability that the true value exceeds `value`."""
        gap = self.mean - checks.number("value", value)
        inside = self.std and self._limits[0] <= value < self._limits[1]
        return float(scipy.special.ndtr(gap / self.std) if inside else gap > 0)

    def within(self, limits: Range) -> "ValuePosterior":
        return replace(self, mean=float(np.clip(self.mean, *limits)), _limits=limits)

    def widened(self, deviation: float) -> "ValuePosterior":
        """By an independent error."""
        return replace(self, _own={**self._own, object(): deviation})

    def times(self, factor: float) -> "ValuePosterior":
        own = {key: factor * deviation for key, deviation in self._own.items()}
        return ValuePosterior(factor * self.mean, self._error.times(factor), own)

    def __sub__(self, other: "ValuePosterior") -> "ValuePosterior":
        if not isinstance(other, ValuePosterior):
            return NotImplemented
        same = self._error.source is other._error.source
        require(same, "only values of the same model can be subtracted")
        own = {k: self._own.get(k, 0) - other._own.get(k, 0) for k in {**self._own, **other._own}}
        limits = self._limits[0] - other._limits[1], self._limits[1] - other._limits[0]
        return ValuePosterior(self.mean - other.mean, self._error.less(other._error), own, limits)

    def __repr__(self) -> str:
        return "ValuePosterior(mean={:.6g}, 90% interval=[{:.6g}, {:.6g}])".format(
            self.mean, *self.interval()
        )
