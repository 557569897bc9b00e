"""Tasks on a line of states. Action 0 goes left and action 1 tries to go right."""

import numpy as np

from dmfp_core.mdp import Mdp

from .checks import MAX_STATES, number, steps, whole
from .table_env import TableEnv


def river_swim(
    size: int = 6, horizon: int | None = None, render_mode: str | None = None
) -> TableEnv:
    """Swim against the current for 1, or drift left for 0.005. Default horizon: 10 size / 3."""
    whole("size", size, 2, MAX_STATES)
    probability, reward = np.zeros((size, 2, 3)), np.zeros((size, 2))
    probability[:, 0], probability[:, 1] = (1, 0, 0), (0.05, 0.6, 0.35)
    probability[0, 1], probability[-1, 1] = (0, 0.4, 0.6), (0.4, 0.6, 0)
    reward[0, 0], reward[-1, 1] = 0.005, 1
    mdp = _line(probability, reward, noise=0.0)
    return TableEnv(mdp, steps(horizon, 10 * size // 3), (0.0, 1.0), None, render_mode)


def chain(
    size: int = 10, noise: float = 1.0, horizon: int | None = None, render_mode: str | None = None
) -> TableEnv:
    """Only going right in the last state has a mean reward, 1; every reward is noisy."""
    whole("size", size, 2, MAX_STATES)
    number("noise", noise, 0)
    probability, reward = np.zeros((size, 2, 3)), np.zeros((size, 2))
    probability[:, 0], probability[:, 1] = (1, 0, 0), (1 / size, 0, 1 - 1 / size)
    reward[-1, 1] = 1
    mdp = _line(probability, reward, noise)
    return TableEnv(mdp, steps(horizon, size), (0.0, 1.0), None, render_mode)


def _line(probability: np.ndarray, reward: np.ndarray, noise: float) -> Mdp:
    """`probability` [S, 2, 3] is that of moving back, staying and moving forward."""
    state = np.arange(len(reward))
    successor = np.clip(state[:, None, None] + np.array([-1, 0, 1]), 0, state[-1])
    pair = np.arange(reward.size).reshape(-1, 2, 1)
    return Mdp.from_outcomes(
        2, state == 0, pair, probability, successor, reward[:, :, None], noise=noise
    )
