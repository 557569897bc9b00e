"""What an agent must offer."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .errors import InputError, require
from .task import Task

__all__ = ["Agent", "State", "Task", "is_built_in"]

State = dict[str, Any]
"""Everything an agent has learned: each value is a NumPy array or can be written as JSON."""


def is_built_in(cls: type) -> bool:
    return cls.__module__.startswith(("dmfp_core.", "dmfp_agents."))


class Agent(ABC):
    """The base class of every agent. A subclass must define `act` and `observe`.

    The other methods are optional, and serve evaluation, TensorBoard and checkpoints. An agent has
    its `task`, its `options`, and `rng`, a NumPy generator for all its random numbers.

    A subclass declares its options as a dataclass named `Options`, each with a default and a
    docstring. They become keywords of `make_agent` and flags of `dmfp train`.
    """

    @dataclass(frozen=True)
    class Options:
        pass

    _first_options: Any = None
    _built_in = frozenset({"task", "options", "_first_options", "_built_in"})
    """The attributes that our classes have set. Checkpoints save any others for the user."""

    chosen_by: ClassVar[Mapping[str, str]] = {}
    """Where an option chooses between the classes of one agent, its value for this class."""

    def __init_subclass__(cls, chosen_by: Mapping[str, str] | None = None, **more: Any) -> None:
        super().__init_subclass__(**more)
        cls.chosen_by = chosen_by or cls.chosen_by
        if is_built_in(cls) and (init := vars(cls).get("__init__")):

            @functools.wraps(init)
            def noting(self: Agent, *args: Any, **kwargs: Any) -> None:
                before = None if is_built_in(type(self)) else {"rng", "gamma", *vars(self)}
                init(self, *args, **kwargs)
                if before is not None:
                    self._built_in |= vars(self).keys() - before

            cls.__init__ = noting  # type: ignore[method-assign]

    def __init__(self, task: Task, options: Any, seed: int | None = None) -> None:
        self.task, self.options = task, options
        for name, value in self.chosen_by.items():
            require(
                getattr(options, name) == value,
                f"{type(self).__name__} is the algorithm for {name}={value!r} alone. Each other "
                "value has a class of its own in the same package, which make_agent chooses",
            )
        if not is_built_in(type(self)):  # from 30 attributes on, CPython reads them all slower
            self._first_options = options
        # `reset(seed=k)` draws from `default_rng(k)`; the spawn key keeps us off that stream.
        self.rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1,)))

    @abstractmethod
    def act(self, observation: Any, action_mask: Any = None) -> Any:
        """Choose an action, among those that are true in `action_mask` if one is given."""

    @abstractmethod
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
        """Learn from one transition. Either flag ends the episode; termination wins."""

    def abandon_episode(self) -> None:  # noqa: B027 (optional for a subclass)
        """Keep what was learned, and treat the next observation as the start of an episode."""

    def exploit(self, observation: Any, step: int = 0, action_mask: Any = None) -> Any:
        """The action believed best at this step of an episode. Changes nothing in the agent."""
        raise InputError(f"{type(self).__name__} defines no exploit(), so it cannot be evaluated")

    def metrics(self) -> dict[str, float]:
        """Scalars for TensorBoard by tag, asked for after each episode."""
        return {}

    def new_share(self) -> float | None:
        """The share of its last steps that were in states never seen before, if it can tell."""
        return None

    def frozen_options(self) -> tuple[str, ...]:
        """The options that shape the saved state, which `load_agent` must refuse to change."""
        return ()

    def state_dict(self) -> State | None:
        """What a checkpoint must hold, between episodes. None: the agent cannot be saved."""
        return None

    def _state_buffers(self) -> dict[str, np.ndarray]:
        """The large arrays of the state, by key. A checkpoint's are read into them, not copied."""
        return {}

    def load_state_dict(self, state: State) -> None:
        """Restore what `state_dict` returned, in an agent that has just been made."""
        raise InputError(f"{type(self).__name__} defines no load_state_dict(), so it cannot load")
