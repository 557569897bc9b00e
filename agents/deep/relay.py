"""Turn a library's `learn`, which steps an environment itself, into `act` and `observe`.

It runs in a thread of its own on an environment that only passes messages. The two threads take
turns, and it has its own state of the process's generators, so a seed repeats a run.
"""

import threading
from collections.abc import Callable
from contextvars import copy_context
from queue import SimpleQueue
from typing import Any

import gymnasium as gym

from dmfp_core.run.luck import luck_kept, set_luck, shared_luck
from dmfp_core.turns import TURN


class _Closed(BaseException):
    pass


class Relay(gym.Env[Any, Any]):
    def __init__(self, observations: gym.Space[Any], actions: gym.Space[Any]) -> None:
        self.observation_space, self.action_space = observations, actions
        self.observation: Any = None
        self.mask: Any = None
        self.result: tuple[Any, float, bool, bool] | None = None
        """That of the last action."""
        self.luck: list[Any] = []
        self._asked, self._answered, self._stopped = 0, 0, False
        self._wake_learner, self._wake_caller = SimpleQueue[None](), SimpleQueue[None]()
        """Only the counts say whose turn it is, as an interrupt can lose what a queue gave."""
        self._begun = threading.Lock()
        self._action: Any = None
        self._error: BaseException | None = None

    def next_action(self, learn: Callable[[], object]) -> Any:
        """Let the learner run until it steps again. The first call starts `learn`."""
        with luck_kept():
            set_luck(self.luck)
            try:
                self._asked += 1
                self._wait(learn)
            finally:
                self._wait(learn)  # if interrupted, it ends its update, and nothing runs on unseen
                self.luck = shared_luck()
        if self._error:
            raise self._error
        return self._action

    def stop(self) -> None:
        self._stopped = True
        self._wake_learner.put(None)

    def _wait(self, learn: Callable[[], object]) -> None:
        """May be cut short anywhere, and called again."""
        while self._answered < self._asked and not self._error:
            if not self._begun.locked():
                run = copy_context().run  # so that its warnings count as the caller's
                threading.Thread(None, run, "dmfp_run", (self._run, learn), daemon=True).start()
            self._wake_learner.put(None)
            self._wake_caller.get()

    def _run(self, learn: Callable[[], object]) -> None:
        if not self._begun.acquire(blocking=False):
            return
        try:
            TURN.borrow()  # `next_action` holds it whenever this thread runs
            learn()
            raise RuntimeError("the algorithm has stopped learning before the end of the run")
        except BaseException as error:
            self._error = error
            self._wake_caller.put(None)

    # The learner's side.

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self.observation, {}

    def step(self, action: Any) -> Any:
        self._action = action
        self._answered += 1
        self._wake_caller.put(None)
        while self._answered == self._asked:
            if self._stopped:
                raise _Closed
            self._wake_learner.get()
        assert self.result
        return *self.result, {}

    def action_masks(self) -> Any:
        return self.mask
