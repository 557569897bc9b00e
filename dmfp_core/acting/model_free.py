"""The base of the agents that keep action values and no model."""

import math
from abc import abstractmethod
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ..agent import Agent, State
from ..belief.evidence import END, grown
from ..belief.states import StateIndex
from ..checks import whole
from ..errors import InputError, require, require_memory
from ..masks import checked_mask, mask_after
from ..numerics.arrays import Bools, Floats
from ..task import Task
from .batch import Batch
from .clock import Clock
from .discoveries import Discoveries
from .elsewhere import merit_elsewhere, most_merit
from .finite_spaces import FiniteSpaces
from .options import ObjectiveOptions
from .returned import checked_weights

First = ArrayLike | Callable[[np.random.Generator], ArrayLike]
_SAVED = ("clock", "codes", "discoveries")
"""Names in a checkpoint, beside those of attributes."""
_MOST_REPLAYS = 20
_REPLAYED_ROWS = 500_000
"""A long log is replayed less often, to stay within this many updates."""


class ModelFreeAgent(Agent):
    """The base of agents that keep action values and no model.

    A subclass supplies `choose` and `update`, which see states as rows of its tables.
    Each name in `tables`, and `visits`, is an attribute [states, actions] that starts at 0, grows
    as states are found, and is saved in checkpoints. `add_table` gives one another shape or first
    value. `exploit` is greedy on `q` where it has tried, and elsewhere takes the action that has
    done best in other states.
    """

    @dataclass(frozen=True)
    class Options(ObjectiveOptions):
        max_states: int = 1_000_000
        """The most distinct states to keep; one more is an error."""

        def __post_init__(self) -> None:
            super().__post_init__()
            require(self.max_states > 0, "max_states must be positive")

    tables: ClassVar[tuple[str, ...]] = ("q",)
    """The names of the arrays [states, actions] to keep."""
    q: Floats
    """The action values."""
    visits: Floats
    """How often each action was tried in each state."""

    def __init__(self, task: Task, options: Options, seed: int | None = None) -> None:
        super().__init__(task, options, seed)
        spaces = self._finite_spaces = FiniteSpaces(task)
        self.observations, self.actions = spaces.observations, spaces.actions
        self.episode_clock = Clock.of(task, options.horizon)
        self.gamma, self._discoveries = options.objective_gamma, Discoveries()
        self._states = StateIndex(self.actions.size, options.max_states, 0)
        self._everything = np.ones(self.actions.size, bool)
        self._logged_rows: array[float] | None = None
        self._merit: Floats | None = None
        """Of each action, until the next update."""
        self._first_rows: dict[str, First | None] = {}
        """For each table, what a new state starts with; None leaves its row as it is."""
        for name in dict.fromkeys(("q", "visits", *self.tables)):
            self._keep_table(name, (self.actions.size,), None)

    def add_table(
        self, name: str, shape: int | tuple[int, ...] | None = None, first: First = 0.0
    ) -> None:
        """Keep an array [states, *shape] as the attribute `name`. Call this in `__init__`.

        Args:
            name: a new name, or one of `tables`. `q` may have another first value, but not shape.
            shape: that of one state's row. Default: one number for each action.
            first: what a new state's row holds, or a function that draws it from the generator
                that it is given.
        """
        by_action = (self.actions.size,)
        sizes = by_action if shape is None else np.atleast_1d(shape).tolist()
        row = tuple(whole(f"each size of the table {name}", size, 1) for size in sizes)
        is_free = name in self._first_rows or not (hasattr(self, name) or name in _SAVED)
        require(is_free and name != "visits", f"a table cannot be named {name!r}, which is taken")
        require(name != "q" or row == by_action, f"a row of q has the shape {by_action}")
        require(not self._states.codes, "add tables in __init__, before any state has been seen")
        self._keep_table(name, row, first)
        self._built_in |= {name}
        if not callable(first):
            self._first_rows[name] = self._checked_row(name, first)

    @abstractmethod
    def choose(self, state: int) -> Any:
        """Weights of the actions. Those that are not `allowed` are never taken."""

    @abstractmethod
    def update(self, state: int, action: int, reward: float, next_state: int | None) -> None:
        """Learn from a transition that `visits` counts already; `next_state` is None at the end."""

    def key(self, code: int, step: int) -> int:
        """What tells one row from another: by default the observation alone."""
        return code

    def allowed(self, state: int) -> Bools:
        """Which actions the state has, by its latest mask."""
        known = self._states.allowed
        return self._everything if known is None or state >= len(known) else known[state]

    def greedy(self, scores: Floats, state: int) -> Bools:
        """The allowed actions with the highest score."""
        allowed = self.allowed(state)
        return np.asarray(allowed & (scores == scores[allowed].max()))

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        code, mask = self._finite_spaces.situation(observation, action_mask)
        chosen = self.choose(self._row(code, self.episode_clock.step, mask))
        weights = checked_weights(self, chosen, self.actions.size)
        return self._finite_spaces.draw(weights, mask, self)

    def observe(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool,
        truncated: bool,
        next_action_mask: Any = None,
    ) -> None:
        step = self._finite_spaces.transition(observation, action, reward, next_observation)
        mask = None
        if next_action_mask is not None:
            mask = mask_after(next_action_mask, self.actions, terminated, truncated)
        self._learn_from(*step, terminated, mask)
        self.episode_clock.tick(terminated, truncated)
        if terminated or truncated:
            self._finite_spaces.close_episode()
            self._discoveries.note(*self._steps_and_states())

    def abandon_episode(self) -> None:
        self.episode_clock.step = 0
        self._finite_spaces.close_episode()

    def exploit(self, observation: Any, step: int | None = None, action_mask: Any = None) -> Any:
        code = self.observations.encode(observation)
        mask = self._everything if action_mask is None else checked_mask(action_mask, self.actions)
        state = self._states.index.get(self.key(code, step or 0))
        if state is None or not (tried := mask & (self.visits[state] > 0)).any():
            if self._merit is None:
                self._merit = merit_elsewhere(self.q, self.visits > 0)
            return self.actions.decode(int(most_merit(self._merit, mask)))
        return self.actions.decode(int(most_merit(self.q[state], tried)))

    @contextmanager
    def taking_in_log(self, masks: list[tuple[Any, Bools]]) -> Iterator[None]:
        """As `TabularAgent.taking_in_log`."""
        earlier = {name: getattr(self, name).copy() for name in self._first_rows}
        for code, mask in masks:
            by_step = self.key(code, 0) != self.key(code, 1)
            for step in range(self.episode_clock.stated or 1 if by_step else 1):
                self._row(code, step, mask)
        with self.episode_clock.stopped():
            rows = self._logged_rows = array("d")
            try:
                yield
            finally:
                self._logged_rows = None
                self._finite_spaces.close_episode()
            if rows:
                table = np.reshape(rows, (-1, 5)).T
                state, action, next_state, steps = table[:4].astype(int)
                self._settle_on(Batch(state, action, table[4], next_state, steps, earlier))
        self._discoveries = Discoveries(*self._steps_and_states())

    def new_share(self) -> float | None:
        return self._discoveries.share(*self._steps_and_states())

    def _steps_and_states(self) -> tuple[int, int]:
        return self.episode_clock.total, len(self._states.codes)

    def _settle_on(self, batch: Batch) -> None:
        """Learn what one pass over a log has left, as it carries a reward back only one step.

        A table other than `q` may hold sums, in which a replay would count each row again.
        """
        replays = min(_MOST_REPLAYS, _REPLAYED_ROWS // batch.state.size)
        for _ in range(replays if self._first_rows.keys() == {"q", "visits"} else 0):
            rows = zip(*(column.tolist() for column in batch[:5]), strict=True)
            for state, action, reward, next_state, self.episode_clock.step in rows:
                self.update(state, action, reward, None if next_state == END else next_state)

    def _allowed_table(self) -> Bools:
        return np.array([self.allowed(state) for state in range(len(self.visits))])

    def state_dict(self) -> State:
        n, own = len(self._states.codes), {"rng": self.rng.bit_generator.state}
        tables = {name: getattr(self, name)[:n] for name in self._first_rows}
        own |= self._discoveries.state_dict()
        return own | {"clock": self.episode_clock.state()} | self._states.state_dict() | tables

    def load_state_dict(self, state: State) -> None:
        for name in self._first_rows:
            require(name in state, f"the saved agent has no table {name}")
            saved, row = np.shape(state[name])[1:], getattr(self, name).shape[1:]
            require(saved == row, f"the table {name} was saved with rows {saved}, and not {row}")
        self._states.load_state_dict(state)
        self._merit = None
        for name in self._first_rows:
            setattr(self, name, np.array(state[name]))
        self.rng.bit_generator.state = state["rng"]
        self.episode_clock.restore(state["clock"])
        self._discoveries = Discoveries.restored(state, *self._steps_and_states())
        self._finite_spaces.close_episode()

    def _learn_from(
        self, code: int, action: int, reward: float, next_code: int, ends: bool, mask: Bools | None
    ) -> None:
        """`ends` is termination, and `mask` is that of the next state."""
        state = self._row(code, self.episode_clock.step, None)
        next_state = None if ends else self._row(next_code, self.episode_clock.step + 1, mask)
        self.visits[state, action] += 1
        self._merit = None
        self.update(state, action, reward, next_state)
        if self._logged_rows is not None:
            outcome = END if next_state is None else next_state
            self._logged_rows.extend((state, action, outcome, self.episode_clock.step, reward))

    def _row(self, code: int, step: int, mask: Bools | None) -> int:
        state = self._states.index.get(key := self.key(code, step))
        if state is None:
            state = self._states.admit(key)
            for name, first in self._first_rows.items():
                setattr(self, name, table := grown(getattr(self, name), state + 1))
                if callable(first):
                    table[state] = self._checked_row(name, first(self.rng))
                elif first is not None:
                    table[state] = first
        if mask is not None:
            self._states.restrict(state, mask)
        return state

    def _keep_table(self, name: str, row: tuple[int, ...], first: First | None) -> None:
        replaced = math.prod(getattr(self, name).shape[1:]) if name in self._first_rows else 0
        self._states.bytes_per_state += 12 * (math.prod(row) - replaced)
        require_memory(self._states.bytes_per_state, f"one state's row of the table {name}")
        setattr(self, name, np.zeros((0, *row)))
        self._first_rows[name] = first

    def _checked_row(self, name: str, given: ArrayLike) -> Floats:
        row = getattr(self, name).shape[1:]
        with suppress(TypeError, ValueError):
            values = np.broadcast_to(np.asarray(given).astype(float, casting="same_kind"), row)
            if not np.isnan(values).any():
                return values
        raise InputError(
            f"the first value of the table {name} must be one number, or fit the shape {row}"
        )
