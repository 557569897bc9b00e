"""Logs drawn from a known table, many episodes at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dmfp import Mdp
from dmfp_core.numerics.arrays import Floats, Ints

COLUMNS = "episode", "state", "action", "reward", "next_state", "terminated"


def simulate(
    mdp: Mdp, policy: Floats, episodes: int, limit: int, rng: np.random.Generator
) -> pd.DataFrame:
    """`policy` is [S, A]. An episode is cut after `limit` steps."""
    # Row i of a law adds up to 1, so a uniform number plus i falls among its own entries.
    choices, outcomes = policy.cumsum(), mdp.probability.cumsum()
    episode, state = np.arange(episodes), rng.choice(mdp.n_states, episodes, p=mdp.start)
    steps: list[tuple[np.ndarray, ...]] = []
    while len(steps) < limit and len(state):
        pair = np.searchsorted(choices, state + rng.random(len(state)))
        action = (pair - state * mdp.n_actions).clip(0, mdp.n_actions - 1)
        reward, after, ends = _outcomes(mdp, outcomes, state * mdp.n_actions + action, rng)
        steps.append((episode, state, action, reward, after, ends))
        episode, state = episode[~ends], after[~ends]
    columns = dict(zip(COLUMNS, map(np.concatenate, zip(*steps, strict=True)), strict=True))
    return pd.DataFrame(columns).sort_values("episode", kind="stable", ignore_index=True)


def each_pair(mdp: Mdp, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """So many episodes of one step from every pair."""
    pair = np.arange(mdp.n_states * mdp.n_actions).repeat(rows)
    found = _outcomes(mdp, mdp.probability.cumsum(), pair, rng)
    columns = np.arange(len(pair)), *np.divmod(pair, mdp.n_actions), *found
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))


def _outcomes(mdp: Mdp, sums: Floats, pair: Ints, rng: np.random.Generator) -> tuple[Any, ...]:
    i, first = np.searchsorted(sums, pair + rng.random(len(pair))), mdp.first_outcome
    i = i.clip(first[pair], first[pair + 1] - 1)
    return rng.normal(mdp.reward[i], mdp.noise[i]), mdp.successor[i], mdp.terminates[i]


def as_table(policy: Mapping[Any, Any], otherwise: Floats) -> Floats:
    """[S, A] from {state: action}. States that it leaves out keep their row of `otherwise`."""
    table = otherwise.copy()
    table[list(policy)] = np.eye(table.shape[1])[list(policy.values())]
    return table
