"""The belief of a model-based agent whose observations are quantities."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np

from ..agent import State
from ..belief.model import Model
from ..belief.scale import Logged, reward_scale, seen_range
from ..errors import InputError, require
from ..numerics.arrays import Bools, Floats
from ..spaces import Codec
from .anchored import Anchored
from .memory import Memory

MAX_NEAR_ACTIONS = 128


class Neighbours:
    """A pair's Dirichlet law is made of its neighbours' transitions, carried over to it."""

    def __init__(
        self, categories: Bools, actions: Codec, options: Any, declared: tuple[float, float] | None
    ) -> None:
        require(
            actions.size <= MAX_NEAR_ACTIONS,
            f"there are {actions.size:,} actions, and with continuous observations the limit is "
            f"{MAX_NEAR_ACTIONS}; offer fewer with `action_bins`",
        )
        self.n_actions, self._options = actions.size, options
        each = np.indices(actions.radices).reshape(-1, actions.size).T
        self._centre, self._unit = each.mean(axis=0), np.maximum(each.std(axis=0), 0.5)
        self.digits = np.ascontiguousarray((each - self._centre) / self._unit)
        """Of each action, in units of their deviation."""
        self.memory = Memory(categories, each.shape[1], actions.size)
        self._declared = options.reward_range or declared
        self._total, self._logged, self._extremes = 0.0, Logged(), list[float]()

    def add(
        self,
        step: tuple[Floats, int, float, Floats],
        terminated: bool,
        first: bool,
        mask: Bools | None,
        place: Floats | None = None,
    ) -> None:
        """`place` has the digits of an action that lies between levels."""
        (before, action, reward, after), allowed = step, True if mask is None else mask
        digits = self.digits[action] if place is None else (place - self._centre) / self._unit
        self.memory.add(before, action, digits, reward, after, terminated, first, allowed)
        paid = [reward, *self._extremes] + [0.0] * bool(terminated)
        self._total, self._extremes = self._total + reward, [min(paid), max(paid)]

    @contextmanager
    def logging(self) -> Iterator[None]:
        """As for a table."""
        steps, total = self.memory.added - self._logged.steps, self._total - self._logged.total
        try:
            yield
        finally:
            self._logged = Logged(self.memory.added - steps, self._total - total)

    @property
    def reward_range(self) -> tuple[float, float]:
        return self._declared or seen_range(self._extremes, self._options.presumed_top)

    def anchored(self, count: int, fineness: int = 1) -> Anchored:
        """From the first `count` transitions in its memory."""
        require(count, "the belief has no transitions yet, and so no states")
        steps, gamma = self.memory.steps.at(np.s_[:count]), self._options.objective_gamma
        return Anchored(steps, self.memory.categories, self.digits, gamma, fineness)

    def model_of(self, anchored: Anchored, visits: Floats) -> Model:
        """Its steps are holds, and its rewards their means by the step."""
        means, hold = anchored.outcomes.reward[anchored.allowed.ravel()], anchored.hold
        means_or_end = np.append(means, [0.0] * (anchored.ends > 0))
        low, top = means_or_end.min(), means_or_end.max()
        extremes = [float(low), float(top if top - low > 1e-9 * abs(low) else low)]
        bounds = self._declared or seen_range(extremes, self._options.presumed_top)
        everything = Logged(self.memory.added / hold, self._total / hold)
        logged = Logged(self._logged.steps / hold, self._logged.total / hold)
        scale = reward_scale(means, everything, logged, extremes, bounds, bool(self._declared))
        return anchored.model(visits, scale)

    def model(self) -> Model:
        anchored = self.anchored(self.memory.size)
        return self.model_of(anchored, anchored.visits)

    def fix_rewards(self, *_: Any) -> NoReturn:
        raise InputError("known rewards need finite observations; make them so with `bins`")

    def tables(self) -> NoReturn:
        raise InputError("continuous observations have no table of Q*; `inspect` draws its maps")

    def state_dict(self) -> State:
        paid = self._total, self._logged, self._extremes
        return self.memory.state_dict() | {"memory_paid": paid}

    def load_state_dict(self, state: State) -> None:
        self.memory.load_state_dict(state)
        total, logged, extremes = state["memory_paid"]
        self._total, self._logged, self._extremes = total, Logged(*logged), list(extremes)
