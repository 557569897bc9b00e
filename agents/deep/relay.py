"""Turn a library's `learn`, which steps an environment itself, into `act` and `observe`.

It runs in a thread of its own on an environment that only passes messages. The two threads take
turns, and it has its own state of the process's generators, so a seed repeats a run.
"""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

import gymnasium as gym

from dmfp_core.run.luck import luck_kept, set_luck, shared_luck

TURN = threading.RLock()
"""Held while the generators are one learner's. The threads of a Dask worker share them."""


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
        self._wanted, self._given = SimpleQueue[bool](), SimpleQueue[Any]()
        self._thread: threading.Thread | None = None
        self._error: BaseException | None = None

    def next_action(self, learn: Callable[[], object]) -> Any:
        """Let the learner run until it steps again. The first call starts `learn`."""
        with TURN, luck_kept():
            set_luck(self.luck)
            if self._thread:
                self._wanted.put(True)
            else:
                self._thread = threading.Thread(target=self._run, args=(learn,), daemon=True)
                self._thread.start()
            try:
                action = self._error or self._given.get()
            except KeyboardInterrupt:  # let it finish its update, so that nothing runs on unseen
                self._error = RuntimeError("this agent was interrupted, and cannot learn further")
                answer = self._given.get()
                self._error = answer if isinstance(answer, BaseException) else None
                raise
            finally:
                self.luck = shared_luck()
        if isinstance(action, BaseException):
            self._error = action
            raise action
        return action

    def stop(self) -> None:
        self._wanted.put(False)

    def _run(self, learn: Callable[[], object]) -> None:
        try:
            learn()
            raise RuntimeError("the algorithm has stopped learning before the end of the run")
        except BaseException as error:
            self._given.put(error)

    # The learner's side.

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self.observation, {}

    def step(self, action: Any) -> Any:
        self._given.put(action)
        if not self._wanted.get():
            raise _Closed
        assert self.result
        return *self.result, {}

    def action_masks(self) -> Any:
        return self.mask
