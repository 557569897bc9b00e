"""Where a policy leaves what a log supports."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dmfp_core.numerics.arrays import Floats

from .policies import Names

_MOST_UNTRIED, _MOST_THIN = 0.01, 0.05
"""Shares of a policy's steps."""
_NAMED = 3
_FEWEST_SPANS = 10


class SupportWarning(UserWarning):
    """A value rests on more than the log can show.

    `FittedModel.support` shows the pairs of a state and an action that a policy relies on. A pair
    is weak if it has under 10 rows, and the policy uses it over twice as much as the log did. The
    warning comes when:

    - the policy spends over 1% of its discounted steps on untried pairs, or over 5% on weak ones;
    - it spends over 1% of them in states that it does not name, and acts there as the log did;
    - the log has fewer rows than ten times the policy's discounted steps. The interval is then all
      that the rewards allow.
    """


@dataclass(frozen=True)
class Support:
    names: Names
    rows: Floats
    """Of each pair, in the log."""
    use: Floats
    """The policy's discounted visits."""
    weak: Floats
    """Those of them that too few rows stand behind."""
    untried: Floats
    """Those that none do."""
    unnamed: Floats
    """By state, those in the states that the policy does not name."""

    def faults(self) -> Iterator[str]:
        steps = self.use.sum()
        yield from too_short(self.rows.sum(), steps)
        if self.untried.sum() > _MOST_UNTRIED * steps or self.weak.sum() > _MOST_THIN * steps:
            places = [
                f"{self.names.pair(s, a)} (support {self.rows[s, a]:.0f})"
                for s, a in _top(self.weak)
            ]
            yield (
                f"the policy leaves what the log supports in {self.weak.sum() / steps:.0%} of its "
                f"steps, most of all with {', '.join(places)}; model.support(policy) lists all"
            )
        if (unnamed := self.unnamed / steps).sum() > _MOST_UNTRIED:
            worst = self.names.states[int(unnamed.argmax())]
            yield (
                f"the policy spends {unnamed.sum():.0%} of its steps in states that it does not "
                f"name, such as {worst!r}; there it acts as the log did"
            )

    def table(self) -> pd.DataFrame:
        share, weak = self.use / self.use.sum(), self.weak > self.use / 4
        states, actions = np.nonzero(share)
        order = np.argsort(-(share / (self.rows + 1) + weak)[states, actions], kind="stable")
        pairs = states[order], actions[order]
        return self.names.frame(
            *pairs,
            support=self.rows[pairs].astype(int),
            share_of_steps=share[pairs],
            supported=~weak[pairs],
        )


def too_short(rows: float, steps: float) -> Iterator[str]:
    """A first-order posterior needs the log to span the policy's discounted steps many times."""
    if rows < _FEWEST_SPANS * steps * (1 - 1e-3):
        cure = "use a longer log" + " or a lower `gamma`" * int(steps > 2)
        yield (
            f"the log has too few rows ({rows:,.0f}) for the discounted steps of an episode "
            f"({steps:.3g}), so the interval is all that the rewards allow; {cure}"
        )


def _top(weight: Floats) -> list[tuple[int, int]]:
    order = np.argsort(-weight, axis=None, kind="stable")[: min(_NAMED, np.count_nonzero(weight))]
    return [divmod(int(pair), weight.shape[1]) for pair in order]
