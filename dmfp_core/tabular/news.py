"""What has been learned since the last plan, and whether that is enough to plan again."""

from ..belief.model import Model

_GROWTH = 0.25
_WORK_PER_STEP = 150_000
"""Backups that each step pays for. Counting them, and not time, keeps runs repeatable."""


class News:
    """A pair's first visit is news everywhere. So is a return to a state in which a pair's count
    has grown by a quarter, or its mean reward has moved by more than its deviation."""

    def __init__(self, model: Model, work: float) -> None:
        self._model, self._wait = model, work / _WORK_PER_STEP
        self._pairs: dict[tuple[int, int], list[float]] = {}
        self._changed: set[int] = set()
        self._due = False
        self.path: list[int] = []
        """The states acted in since the plan."""

    @property
    def affordable(self) -> bool:
        """Whether the steps since the plan have paid for another."""
        return len(self.path) >= self._wait

    @staticmethod
    def always_affordable(work: float) -> bool:
        return work <= _WORK_PER_STEP

    def add(self, state: int, action: int, reward: float) -> None:
        self.path.append(state)
        model = self._model
        if state >= model.n_seen:
            self._changed.add(state)
            self._due = True
        elif not self._due and state not in self._changed:
            pair = self._pairs.get((state, action))
            if pair is None:
                at = 0, action, state
                belief = model.reward_mean.item(at), model.reward_variance.item(at)
                pair = self._pairs[state, action] = [model.visits.item(at), *belief, 0, 0.0]
            before, mean, variance, added, drift = pair
            pair[3:] = added, drift = added + 1, drift + reward - mean
            self._due = before == 0
            if added >= _GROWTH * before or 0 < variance < (drift / (before + added)) ** 2:
                self._changed.add(state)

    def matters_in(self, state: int) -> bool:
        """In a state that is new and untried, all actions look alike whatever else is known."""
        self._due = self._due or state in self._changed
        return self._due and (state < self._model.n_seen or state in self._changed)
