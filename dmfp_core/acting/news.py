"""What has been learned since the last plan, and whether that is worth another.

Each round pays for one plan, and each step for a fixed number of backups. Work is counted and never
timed, so a seed repeats a run. A plan outlives its round until

    (4 g)^2 * (plans paid for since) >= 1

where g is the largest share by which a pair's count has grown, at most a quarter. The square is
there because a policy loses to second order in the error of its values.
"""

from collections import deque

import numpy as np

from ..agent import State
from ..belief.model import Model
from ..numerics.arrays import Floats

_GROWTH = 0.25
WORK_PER_STEP = 150_000
"""The backups that each step pays for."""
_RECENT_STEPS = 15


class News:
    """A pair's first visit is news everywhere. So is a return to a state in which a pair's count
    has grown by a quarter, or its mean reward has moved by more than its deviation."""

    def __init__(self, planned: list[Floats], price: float, patience: float) -> None:
        self._planned, self._n_seen = planned, planned[0].shape[1]
        """The visits and the rewards' means and variances that the plan used, each [A, states]."""
        self._price, self.patience = price, patience
        self._pairs: dict[int, list[float]] = {}
        """By their place in `_planned`: those three numbers, the new visits, and their excess."""
        self._changed: set[int] = set()
        self._due, self._growth = False, 0.0
        self.steps = self.rounds = 0
        self.exists = False
        """Whether there is news in any state."""
        self.recent: deque[int] = deque(maxlen=_RECENT_STEPS)
        """The last states acted in."""

    @classmethod
    def since(cls, model: Model, work: float) -> "News":
        """Under a prior mass c, a visit moves a row by 1 / c at most. So where a plan is dear, up
        to (2 c)^2 times as much must be paid for it."""
        price = work / WORK_PER_STEP
        arrays = model.visits, model.reward_mean, model.reward_variance
        patience = max(min((2 * model.prior_mass) ** 2, price), 1.0)
        return cls([x[0, :, : model.n_seen] for x in arrays], price, patience)

    @staticmethod
    def calls_for_patches(model: Model, work: float) -> bool:
        """Whether a plan costs more than a step pays for, and one visit says much."""
        return work > WORK_PER_STEP and model.prior_mass <= 1

    @property
    def affordable(self) -> bool:
        """Whether the steps and rounds since the plan have paid for another."""
        return self._paid >= 1

    @property
    def outdated(self) -> bool:
        """Whether a new round needs a new plan."""
        return (1 if self._due else min(self._growth / _GROWTH, 1) ** 2) * self._paid >= 1

    @property
    def _paid(self) -> float:
        return (self.steps / self._price + self.rounds) / self.patience

    def add(self, state: int, action: int, reward: float) -> None:
        self.steps += 1
        self.recent.append(state)
        if state >= self._n_seen:
            self._changed.add(state)
            self._due = self.exists = True
        elif not self._due:
            key = action * self._n_seen + state
            if (pair := self._pairs.get(key)) is None:
                visits, means, variances = self._planned
                pair = [visits.item(key), means.item(key), variances.item(key), 0.0, 0.0]
                self._pairs[key], self._due = pair, pair[0] == 0
            before, mean, variance, added, drift = pair
            pair[3] = added = added + 1.0
            pair[4] = drift = drift + reward - mean
            n = before + added
            if drift * drift > variance * (n * n) > 0.0 or added >= _GROWTH * before:
                self._changed.add(state)
                self._growth, self.exists = _GROWTH, True
            elif added > self._growth * before:
                self._growth = added / before

    def matters_in(self, state: int) -> bool:
        """In a state that is new and untried, all actions look alike whatever else is known."""
        if state in self._changed:
            self._due = True
            return True
        return self._due and state < self._n_seen

    def state_dict(self) -> State:
        numbers = self._price, self.patience, self._due, self._growth, self.steps, self.rounds
        return {
            "news_numbers": numbers,
            "news_planned": np.stack(self._planned),
            "news_pairs": np.array([[key, *pair] for key, pair in self._pairs.items()]),
            "news_changed": sorted(self._changed),
        }

    @classmethod
    def restored(cls, state: State) -> "News":
        news = cls(list(state["news_planned"]), *state["news_numbers"][:2])
        news._due, news._growth, news.steps, news.rounds = state["news_numbers"][2:]
        news._pairs = {int(key): rest for key, *rest in state["news_pairs"].tolist()}
        news._changed = set(state["news_changed"])
        news.exists = bool(news._changed)
        return news
