"""The posterior over Q*, as the caller gets it."""

from dataclasses import dataclass, field, replace

import numpy as np
import scipy

from .. import checks
from ..belief.ranges import within
from ..errors import require
from ..numerics.arrays import Bools, Floats
from .bracket import ABOVE, BELOW, Ends
from .reward_laws import RewardLaws


@dataclass(frozen=True, eq=False)
class QPosterior:
    """What `q_posterior` returns: the posterior over the optimal action values, Q*.

    Arrays are [S, A] under a discount alone, and [H, S, A] for a horizon, first stage first.
    """

    method: str
    """The method that found it."""
    mean: Floats = field(repr=False)
    """The posterior mean of Q*, or for a bracket Q* in the mean MDP, kept within the 50% interval.
    It is -inf for an action that a mask rules out."""
    variance: Floats = field(repr=False)
    """The posterior variance of Q*. A bracket has that of a normal with as wide a 90% interval."""
    probability_best: Floats = field(repr=False)
    """The probability that each action has the largest Q* of its state."""
    iterates: Floats = field(repr=False)
    """[T, S, A], the mean on its way: Newton's iterates under a discount, or for a horizon the
    sweeps of value iteration from 0. Monte Carlo under a discount has only its final mean."""
    converged: bool
    """Whether the iteration settled. If it did not, the numbers cannot be trusted."""
    states: list[int] = field(repr=False)
    """The observation code of each row; -1 stands for states never seen, in a space too large to
    list."""
    allowed: Bools = field(repr=False)
    """[S, A], false where a mask rules the action out."""
    samples: Floats | None = field(default=None, repr=False)
    """Monte Carlo's draws of Q*, along a new first axis."""
    feedback: Floats | None = field(default=None, repr=False)
    """Linear response's own warning sign, [S] or [H, S]. Above 0.15 a state's rows are too
    uncertain for the method: its variance is then widened by an empirical rule."""
    _laws: RewardLaws | None = field(default=None, repr=False)
    _ends: Ends | None = field(default=None, repr=False)
    _limits: tuple[Floats, Floats] | None = field(default=None, repr=False)

    @property
    def std(self) -> Floats:
        """The posterior standard deviation of Q*."""
        return np.sqrt(self.variance)

    @property
    def standard_error(self) -> Floats | None:
        """Monte Carlo's sampling error in `mean`; None for the other methods."""
        return None if self.samples is None else np.sqrt(self.variance / len(self.samples))

    def at_stage(self, stage: int) -> "QPosterior":
        """One stage of a posterior with a horizon, with arrays [S, A]."""
        require(self.mean.ndim == 3, "stage: only a posterior with a horizon has stages")
        horizon = len(self.mean)
        stage = checks.whole("stage", stage, 0)
        require(stage < horizon, f"stage must be below {horizon}")
        return replace(
            self,
            mean=self.mean[stage],
            variance=self.variance[stage],
            probability_best=self.probability_best[stage],
            iterates=self.iterates[: horizon - stage],
            samples=None if self.samples is None else self.samples[:, stage].copy(),
            feedback=None if self.feedback is None else self.feedback[stage],
            _ends=self._ends and Ends._make(x[:, :, stage] for x in self._ends),
            _limits=self._limits and (self._limits[0][stage], self._limits[1][stage]),
        )

    def within(self, low: Floats, high: Floats) -> "QPosterior":
        """With no value and no interval beyond these limits."""
        limits = low, high
        samples = None if self.samples is None else within(self.samples, limits)
        return replace(self, mean=within(self.mean, limits), samples=samples, _limits=limits)

    def bracketed(self, ends: Ends) -> "QPosterior":
        """With intervals from `ends`, and the mean within the middle one."""
        found = replace(self, _ends=ends)
        (low, high), middle = found.interval(0.9), found.interval(0.5)
        width = np.subtract(high, low, out=np.zeros(low.shape), where=self.allowed)
        variance = (width / (2 * scipy.special.ndtri(0.95))) ** 2
        return replace(found, mean=within(self.mean, middle), variance=variance)

    def interval(self, level: float = 0.9) -> tuple[Floats, Floats]:
        """The ends of the central credible interval that holds `level` of the probability."""
        require(0 < checks.number("level", level) < 1, f"level must lie in (0, 1), not {level}")
        low, high = self._quantile((1 - level) / 2), self._quantile((1 + level) / 2)
        if self._limits:
            low, high = within(low, self._limits), within(high, self._limits)
        return np.minimum(low, high), np.maximum(low, high)

    def _quantile(self, level: float) -> Floats:
        if self.samples is not None:
            draws = np.where(self.allowed, self.samples, 0.0)
            return np.where(self.allowed, np.quantile(draws, level, axis=0), -np.inf)
        if self._ends is not None:
            z = float(scipy.special.ndtri(level))
            end = self._ends.quantile(ABOVE if z > 0 else BELOW, z)
            return np.where(self.allowed, end, -np.inf)
        if self._laws is not None:
            return self.mean + self._laws.offset(level)
        return self.mean + float(scipy.special.ndtri(level)) * self.std
