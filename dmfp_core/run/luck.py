"""The generators that a whole process shares: Python's, NumPy's and, once imported, Torch's."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


def shared_luck() -> list[Any]:
    torch = sys.modules.get("torch")
    return [random.getstate(), np.random.get_state(), torch and torch.get_rng_state()]  # noqa: NPY002


def set_luck(states: list[Any]) -> None:
    random.setstate(states[0])
    np.random.set_state(states[1])  # noqa: NPY002
    if states[2] is not None:
        sys.modules["torch"].set_rng_state(states[2])


@contextmanager
def luck_kept() -> Iterator[None]:
    """Whatever is drawn or seeded within, the next draws are those that would have come."""
    before = shared_luck()
    try:
        yield
    finally:
        set_luck(before)
