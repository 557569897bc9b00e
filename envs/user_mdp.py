"""Turn a user's own MDP into an environment."""

from typing import Any

import numpy as np
from scipy import sparse

from dmfp_core.checks import whole
from dmfp_core.errors import require
from dmfp_core.mdp import Mdp

from .limits import steps
from .table_env import TableEnv, range_of


def from_arrays(
    transitions: Any,
    rewards: Any,
    *,
    horizon: int | None = None,
    start: Any = 0,
    terminal: Any = (),
    noise: float = 0.0,
    render_mode: str | None = None,
) -> TableEnv:
    """An environment, with exact regret, from transition probabilities and mean rewards.

    `transitions` is dense [S, A, S], sparse [S * A, S], or a list of A sparse [S, S] matrices.
    `rewards` is [S, A] or [S, A, S]. `start` is a state or a distribution. Entering a `terminal`
    state ends the episode. `noise` is the deviation of normal noise on every reward.
    """
    require(not sparse.issparse(rewards), "rewards must be a dense array")
    rewards = np.asarray(rewards, float)
    require(
        rewards.ndim in (2, 3) and rewards.size,
        f"rewards must have shape [S, A] or [S, A, S], got {rewards.shape}",
    )
    n, n_actions = rewards.shape[:2]
    require(rewards.shape[2:] in ((), (n,)), f"rewards must be [S, A, S], got {rewards.shape}")
    matrix = _by_pair(transitions, n, n_actions)
    pair, successor = matrix.coords
    state, action = np.divmod(pair, n_actions)
    reward = rewards[state, action] if rewards.ndim == 2 else rewards[state, action, successor]

    if np.ndim(start) == 0:
        whole("start", start, 0, n - 1)
        start = np.arange(n) == start
    require(np.shape(start) == (n,), f"start must be a state or {n} probabilities")
    ends = np.asarray(sorted(terminal) if isinstance(terminal, set) else terminal)
    if ends.dtype != bool:
        require(np.isin(ends, np.arange(n)).all(), f"terminal must list states below {n}")
        ends = np.isin(np.arange(n), ends)
    require(ends.shape == (n,), f"terminal must list states, or hold {n} booleans")

    # Nobody acts from a terminal state, so its rows may be left empty.
    empty = np.flatnonzero((matrix.sum(axis=1) == 0) & ends.repeat(n_actions))
    pair, successor = np.append(pair, empty), np.append(successor, empty // n_actions)
    probability, reward = (
        np.append(matrix.data, np.ones(empty.size)),
        np.pad(reward, (0, empty.size)),
    )
    mdp = Mdp.from_outcomes(
        n_actions, start, pair, probability, successor, reward, ends[successor], noise
    )
    limit = None if horizon is None else steps(horizon, 1)
    return TableEnv(mdp, limit, range_of(mdp), None, render_mode)


def _by_pair(transitions: Any, n: int, n_actions: int) -> Any:
    """A sparse matrix [S * A, S], whichever way the transitions were given."""
    first = transitions[0] if isinstance(transitions, list | tuple) and transitions else None
    if isinstance(first, np.ndarray) and first.shape == (n, n):
        require(
            n != n_actions,
            "transitions could be listed by state or by action; give one array [S, A, S]",
        )
        first, transitions = sparse.coo_array(first), [sparse.coo_array(x) for x in transitions]
    if sparse.issparse(first):
        require(
            [matrix.shape for matrix in transitions] == [(n, n)] * n_actions,
            f"transitions must be {n_actions} matrices of shape {(n, n)}, one an action",
        )
        transitions = sparse.hstack(transitions).reshape(n * n_actions, n)
    elif not sparse.issparse(transitions):
        transitions = np.asarray(transitions, float)
    require(
        transitions.shape in ((n, n_actions, n), (n * n_actions, n)),
        f"transitions must have shape {(n, n_actions, n)} or {(n * n_actions, n)} to match "
        f"rewards, got {transitions.shape}",
    )
    return sparse.coo_array(transitions.reshape(n * n_actions, n))
