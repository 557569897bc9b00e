"""What the rewards seen so far say about the size of a task's values.

Each of these follows a factor on all rewards, so that such a factor changes nothing that an agent
does. The exception is `top_reward` before anything has paid.
"""

import math

import numpy as np

from dmfp_core.agent import State

from .replay import Replay

_LEAST_UNIT = 1e-30  # so that single precision can divide by it
_MOST_UNITS = 30  # in the largest reward or cost
_SAVED = (
    "fixed_unit", "best", "price", "episodes", "successes", "_top", "_largest", "_is_free",
    "_peaks", "_costs", "_costly", "_usual_cost",
)  # fmt: skip
_NEW = 0.0, 0.0, 0.0


class ReturnScale:
    """A return is here the best discounted sum over a stretch of an environment's rewards.

    The sums are discounted backwards, so that they need no memory of the episode. They run on
    through a truncation, as values do.
    """

    def __init__(self, declared_top: float | None, fixed_unit: float | None) -> None:
        self.declared, self.fixed_unit = declared_top, fixed_unit
        self.best, self.price, self.episodes = 0.0, 0.0, 0
        self.successes = 0
        """The episodes that paid more than they cost or, where every step costs, came to an end."""
        self._top = self._largest = 0.0  # of the rewards, and of their sizes
        self._is_free = False  # whether an episode has gone on at no cost
        self._peaks = self._costs = self._usual_cost = 0.0
        self._costly = 0  # steps
        self._running: dict[int, tuple[float, ...]] = {}
        """Each stream's discounted sum, and its episode's highest such sum and plain sum."""

    def add(self, stream: int, reward: float, gamma: float, terminated: bool, cut: bool) -> float:
        """Returns the factor that carries what has been learned over to the new `unit`.

        Before any reward, and where the top reward falls, the old unit was a guess. What was hoped
        in that unit is then as well hoped in the new one, and the factor is 1.
        """
        old_unit, old_top, is_first = self.unit, self.top_reward, not self._largest
        gain, peak, total = self._running.get(stream, _NEW)
        gain, total = max(reward + gamma * gain, 0.0), total + reward
        self.best, peak = max(self.best, gain), max(peak, gain)
        self._top, self._largest = max(self._top, reward), max(self._largest, abs(reward))
        self._is_free = self._is_free or (reward == 0 and not terminated)
        if reward < 0:
            self._costs, self._costly = self._costs - reward, self._costly + 1
            if self._costly.bit_count() == 1:
                self._usual_cost = self._costs / self._costly
        if terminated or cut:
            self.successes += bool(total > 0 or (terminated and not self._is_free))
            self._peaks, self.episodes = self._peaks + peak, self.episodes + 1
            peak = total = 0.0
        is_over = terminated or (cut and gamma == 1)
        self._running[stream] = _NEW if is_over else (gain, peak, total)
        was_guess = is_first or (self.top_reward < old_top and self.unit < old_unit)
        return 1.0 if was_guess else old_unit / self.unit

    def reprice(self, replay: Replay) -> float:
        """Returns a factor, as `add` does."""
        old_unit, self.price = self.unit, _price_of_acting(replay)
        return old_unit / self.unit

    @property
    def mean(self) -> float:
        """Over the episodes that have ended."""
        return self._peaks / max(self.episodes, 1)

    @property
    def top_reward(self) -> float:
        """The largest seen. Until something has paid, the declared one or a guess.

        Where every step costs, an end to the costs is prize enough. Otherwise they say nothing
        of the prize, which in DeepSea is thousands of times a step's cost, and we guess 1.
        """
        guess = float(self._is_free or not self._largest)
        return self._top or (guess if self.declared is None else self.declared)

    @property
    def unit(self) -> float:
        """The networks learn values in multiples of this.

        It is not the largest cost, beside which the usual ones would drown in a network's errors.
        Until something pays it is well above the price, or the hope would be too far to learn.
        """
        sizes = self.top_reward, self._usual_cost, self._largest / _MOST_UNITS
        unpaid = 0.0 if self._top else 10 * self.price / (1 + self.successes)
        return self.fixed_unit or max(max(*sizes, unpaid) or 1.0, _LEAST_UNIT)

    def ceiling(self, gamma: float) -> float:
        """The value of earning the top reward in every step, or once if it is a cost."""
        top = max(self.top_reward, self.declared or -math.inf)
        return top if top <= 0 else top / (1 - gamma) if gamma < 1 else math.inf

    def state_dict(self) -> State:
        saved = {name.lstrip("_"): getattr(self, name) for name in _SAVED}
        return saved | {"running": list(self._running.get(0, _NEW))}

    def load_state_dict(self, state: State) -> None:
        vars(self).update({name: state[name.lstrip("_")] for name in _SAVED})
        self._running = {0: tuple(state["running"])}


def _price_of_acting(replay: Replay) -> float:
    """How much a step's cost depends on its action, apart from its state.

    It is the root mean square, over the actions, of the mean change of cost on switching to one.
    Costs that come from the state cancel, since they are no reason to stay idle. Each square is the
    mean product of two different changes, so that one rare, large cost does not pass for a price.
    """
    slots, actions, rewards = replay.slots(), replay.columns["action"], replay.columns["reward"]
    later = replay.onward(slots)
    switched = actions[later] != actions[slots]
    before, after = slots[switched], later[switched]
    changes = np.minimum(rewards[after], 0, dtype=float) - np.minimum(rewards[before], 0)
    counts, sums, squares = (np.bincount(actions[after], changes**k) for k in range(3))
    products = (sums**2 - squares) / np.maximum(counts - 1, 1)
    return math.sqrt(max(products.sum(), 0) / max(len(after), 1))
