"""Collect a run's warnings. `catch_warnings` would mix those of a process's threads."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from dmfp_core.turns import SharedSetting

_heard: ContextVar[dict[str, None] | None] = ContextVar("heard", default=None)


@contextmanager
def heard_warnings() -> Iterator[dict[str, None]]:
    """The keys are the messages of this thread's warnings, which are not shown."""
    token = _heard.set(messages := dict[str, None]())
    try:
        with _LISTENING:
            yield messages
    finally:
        _heard.reset(token)


@contextmanager
def _listening() -> Iterator[None]:
    show = warnings.showwarning

    def note(message: Warning | str, *where: Any, **more: Any) -> None:
        if (messages := _heard.get()) is None:
            show(message, *where, **more)
        else:
            messages[str(message)] = None

    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = note
        yield


_LISTENING = SharedSetting(_listening)
