"""The generators that a whole process shares: Python's, NumPy's and, once imported, Torch's."""

import importlib
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..turns import TURN


def shared_luck() -> list[Any]:
    states: list[Any] = [random.getstate(), np.random.get_state()]  # noqa: NPY002
    if sys.modules.get("torch"):
        torch = importlib.import_module("torch")  # waits, if another thread is still importing it
        cards = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
        states += torch.get_rng_state(), cards
    return states


def set_luck(states: list[Any]) -> None:
    random.setstate(states[0])
    np.random.set_state(states[1])  # noqa: NPY002
    if states[2:]:
        sys.modules["torch"].set_rng_state(states[2])
        sys.modules["torch"].cuda.set_rng_state_all(states[3])


@contextmanager
def luck_kept() -> Iterator[None]:
    """Whatever is drawn or seeded within, the next draws are those that would have come.

    Runs in other threads wait for the generators until then.
    """
    with TURN:
        before = shared_luck()
        try:
            yield
        finally:
            set_luck(before)
