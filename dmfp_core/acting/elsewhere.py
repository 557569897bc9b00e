"""Which action to play in a state where none has been tried."""

import numpy as np

from ..numerics.arrays import Bools, Floats

_SWEEPS = 20


def merit_elsewhere(q: Floats, tried: Bools) -> Floats:
    """How well each action has done, from the values [states, A] of the pairs that were tried.

    A value is taken for its state's part plus its action's. A state's part is shrunk, so that one
    with a single action still tells. An action that was never tried comes last.
    """
    if not tried.any():
        return np.zeros(q.shape[1])
    gaps, merit = np.where(tried, q - q[tried].mean(), 0.0), np.zeros(q.shape[1])
    by_action, by_state, tried = tried.sum(axis=0), tried.sum(axis=1), tried.astype(float)
    for _ in range(_SWEEPS):
        state = (gaps.sum(axis=1) - tried @ merit) / (by_state + 1 / 2)
        merit = (gaps.sum(axis=0) - state @ tried) / (by_action + 1)
    return np.where(by_action > 0, merit, merit.min() - np.abs(merit).max() - 1)


def most_merit(merit: Floats, allowed: Bools) -> np.ndarray:
    """The first of the best, along the last axis."""
    return np.asarray(np.where(allowed, merit, -np.inf).argmax(axis=-1))
