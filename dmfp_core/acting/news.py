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
from ..planning.tally import DUE, GROWN, GROWTH, count_step, is_news

WORK_PER_STEP = 150_000
"""The backups that each step pays for."""
_RECENT_STEPS = 15


class News:
    """A pair's first visit is news everywhere. So is a return to a state in which a pair's count
    has grown by a quarter, or its mean reward has moved by more than its deviation."""

    def __init__(self, planned: list[Floats], price: float = 1, patience: float = 1) -> None:
        """`planned` has the visits and the rewards' means and variances, each [A, states]."""
        (n_actions, self._n_seen), self._price, self.patience = planned[0].shape, price, patience
        self._pairs, self._marks = np.zeros((5, n_actions, self._n_seen)), np.zeros(2)
        self._pairs[0], self._pairs[1], self._pairs[2] = planned
        self._changed = np.zeros(self._n_seen, bool)
        self.tally = self._pairs, self._changed, self._marks
        """As `count_step` takes it."""
        self._found: set[int] = set()
        """The states acted in that the plan does not know."""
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
        due, growth = self._marks.tolist()
        return (1 if due else min(growth / GROWTH, 1) ** 2) * self._paid >= 1

    @property
    def _paid(self) -> float:
        return (self.steps / self._price + self.rounds) / self.patience

    def add(self, state: int, action: int, reward: float) -> None:
        self.steps += 1
        self.recent.append(state)
        if state >= self._n_seen:
            self._found.add(state)
            self._marks[DUE] = self.exists = True
        elif count_step(self._pairs, self._changed, self._marks, state, action, reward):
            self.exists = True

    def counted(self, steps: int) -> None:
        """Compiled code has put so many in the `tally`."""
        self.steps += steps
        self.exists = self.exists or self._marks.item(GROWN) == GROWTH

    def matters_in(self, state: int) -> bool:
        """In a state that is new and untried, all actions look alike whatever else is known."""
        if state >= self._n_seen:
            return state in self._found
        return is_news(self._changed, self._marks, state)

    def state_dict(self) -> State:
        (due, growth), flat = self._marks.tolist(), self._pairs.reshape(5, -1)
        keys = np.flatnonzero(flat[3])
        return {
            "news_numbers": (self._price, self.patience, due > 0, growth, self.steps, self.rounds),
            "news_planned": self._pairs[:3],
            "news_pairs": np.column_stack([keys, flat[:, keys].T]),
            "news_changed": np.flatnonzero(self._changed).tolist() + sorted(self._found),
        }

    @classmethod
    def restored(cls, state: State) -> "News":
        price, patience, due, growth, steps, rounds = state["news_numbers"]
        news, changed = cls(list(state["news_planned"]), price, patience), state["news_changed"]
        news._marks[:], news.steps, news.rounds = (due, growth), steps, rounds
        listed = np.reshape(state["news_pairs"], (-1, 6))
        news._pairs.reshape(5, -1)[:, listed[:, 0].astype(int)] = listed[:, 1:].T
        news._changed[[x for x in changed if x < news._n_seen]] = True
        news._found, news.exists = {x for x in changed if x >= news._n_seen}, bool(changed)
        return news
