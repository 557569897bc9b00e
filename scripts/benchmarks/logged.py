"""Logs of the benchmark's tasks, from policies that an operator might follow."""

import numpy as np
import pandas as pd

from dmfp_core.arrays import Ints
from dmfp_core.mdp import Mdp
from dmfp_core.run.loop import Loop

from .suite_runs import table_of

RANDOMNESS = {"random": 1.0, "nearly-fixed": 0.05, "fixed": 0.0}
"""For each kind of log, the share of its actions that are random. The rest follow a habit."""
_COLUMNS = ["episode", "state", "action", "reward", "next_state", "terminated", "truncated"]
_HABIT_LOSS = 0.2


def habit(mdp: Mdp, horizon: int, rng: np.random.Generator) -> Ints:
    """A decent policy: the best one, with the second-best action in up to half of the states.

    It gives up at most a fifth of the best one's value, and of its lead over random play.
    """
    ranked = np.argsort(-mdp.optimal_q(horizon, 0.99)[0], axis=1, kind="stable")
    policy, uniform = ranked[:, 0].copy(), np.full(ranked.shape, 1 / mdp.n_actions)
    best = mdp.evaluate(policy, horizon)
    least = best - _HABIT_LOSS * min(abs(best), best - mdp.evaluate(uniform, horizon))
    for state in rng.permutation(mdp.n_states)[: mdp.n_states // 2]:
        policy[state] = ranked[state, 1]
        if mdp.evaluate(policy, horizon) < least:
            policy[state] = ranked[state, 0]
    return policy


def logged(loop: Loop, kind: str, episodes: int, seed: int) -> pd.DataFrame:
    """Played in the loop's environment, with other luck than its agent will meet."""
    mdp, env, rng = table_of(loop), loop.env, np.random.default_rng([seed, 1])
    policy, rows = habit(mdp, loop.limit, rng), []
    for episode in range(episodes):
        state, _ = env.reset(seed=int(rng.integers(2**32)))
        for step in range(1, loop.limit + 1):
            random = rng.random() < RANDOMNESS[kind]
            action = int(rng.integers(mdp.n_actions) if random else policy[state])
            arrived, reward, terminated, _, _ = env.step(action)
            rows.append((episode, state, action, reward, arrived, terminated, step == loop.limit))
            if terminated:
                break
            state = arrived
    return pd.DataFrame(rows, columns=_COLUMNS)
