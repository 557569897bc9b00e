"""Count the steps of episodes, and learn their limit from the truncations seen."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..task import Task

_CUTS_TO_OVERRULE = 5
"""One early truncation may be an interruption, so a stated limit yields only to several."""
_MANY, _FAR = 20, 16


@dataclass
class Clock:
    """The limit is the length of the longest episode, once that one has been truncated.

    An episode that runs on past that length makes the limit unknown again.
    """

    stated: int | None
    firm: bool
    """The user chose `stated`, so nothing overrules it."""
    step: int = 0
    total: int = 0
    longest: int = 0
    cuts: int = 0
    """How many episodes were truncated at step `longest`."""

    @classmethod
    def of(cls, task: Task, horizon: int | None) -> "Clock":
        return cls(horizon or task.stated_limit, horizon is not None and not task.limit_is_bound)

    @property
    def limit(self) -> int | None:
        if self.stated is None:
            return self.longest if self.cuts else None
        earlier = self.cuts >= _CUTS_TO_OVERRULE and self.longest < self.stated and not self.firm
        return self.longest if earlier else self.stated

    @property
    def reach(self) -> int | None:
        """Twice the longest episode, where many have ended and all far short of any limit."""
        longest, limit = self.longest, self.limit
        is_short = 0 < _MANY * longest <= self.total and (not limit or _FAR * longest <= limit)
        return 2 * longest if is_short else None

    def tick(self, terminated: bool, truncated: bool, steps: int = 1) -> None:
        """The flags are those of the last of the `steps`."""
        self.step += steps
        self.total += steps
        if self.step >= self.longest:
            if self.step > self.longest or not (terminated or truncated):
                self.longest, self.cuts = self.step, 0
            self.cuts += bool(truncated and not terminated)
        if terminated or truncated:
            self.step = 0

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """The steps within are counted and then forgotten, as a log's cuts are no time limits."""
        before = self.state()
        try:
            yield
        finally:
            self.restore(before)

    def state(self) -> list[int]:
        return [self.total, self.longest, self.cuts]

    def restore(self, state: list[int]) -> None:
        self.step, (self.total, self.longest, self.cuts) = 0, state
