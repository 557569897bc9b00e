"""Test the steps that an environment really takes against its table.

Each step must be one of its pair's outcomes, noisy rewards must have the listed mean and spread,
and outcomes must come as often as listed. For the last, a pair bets on its own counts against the
table: after n visits, n_j of them with outcome j, its stake is multiplied by

    (n_j + K p_j) / ((n + K) p_j)

If the table is right, each stake and their product are martingales whatever the agent does, and
by Ville's inequality reach x with probability at most 1 / x.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..agent import State
from ..mdp.known import Mdp
from ..numerics.arrays import Floats, Ints
from ..numerics.jit import kernel

FALSE_ALARM = 1e-7
_K = 16.0
_MOST_VISITS = 2**32 - 1
"""A pair then stops betting, so that its counts fit four bytes."""


class Trajectory(NamedTuple):
    """An episode in the table's numbering. `states` has one entry more than the others."""

    states: Ints
    actions: Ints
    rewards: Floats
    terminated: bool


class TableCheck:
    def __init__(self, mdp: Mdp) -> None:
        self._table: Any = *mdp.rows[:3], mdp.reward, mdp.noise, mdp.n_states, mdp.n_actions
        self._counts = np.zeros(mdp.probability.size, np.uint32)
        self._log_stakes = np.zeros(mdp.mean_reward.size + 1)
        """By pair, and then their sum."""
        self._residuals = np.zeros(3)
        """The count, the sum and the sum of squares of the standardised reward noise."""

    def fault(self, episode: Trajectory) -> str | None:
        """Take in an episode, and say how the table has been contradicted, if it has."""
        tally = self._counts, self._log_stakes, self._residuals
        step, highest = _take_in(*self._table + episode + tally)
        if step >= 0:
            states, actions, rewards, terminated = episode
            return (
                f"its table does not allow the step from state {states[step]} by action "
                f"{actions[step]}, with reward {rewards[step]}, to state {states[step + 1]} "
                f"(terminated: {terminated and step + 1 == actions.size})"
            )
        if highest > -math.log(FALSE_ALARM):
            return "its outcomes do not come as often as its table says"
        n, total, squares = self._residuals.tolist()
        if n and (abs(total) > 7 * math.sqrt(n) or abs(squares - n) > 7 * math.sqrt(2 * n) + 50):
            return "its rewards do not have the mean and noise given in its table"
        return None

    def state_dict(self) -> State:
        outcomes, pairs = np.flatnonzero(self._counts), np.flatnonzero(self._log_stakes)
        return {
            "residuals": self._residuals.tolist(),
            "counts": np.array([outcomes, self._counts[outcomes]], np.uint32),
            "stakes": np.stack([pairs, self._log_stakes[pairs]]),
        }

    def load_state_dict(self, state: State) -> None:
        self._residuals[:] = state["residuals"]
        for name, array in ("counts", self._counts), ("stakes", self._log_stakes):
            where, values = state[name]
            kept = where < array.size
            array[where[kept].astype(int)] = values[kept].clip(max=_MOST_VISITS)


@kernel
def _take_in(
    first: Ints,
    outcome: Ints,
    probability: Floats,
    reward: Floats,
    noise: Floats,
    n_states: int,
    n_actions: int,
    states: Ints,
    actions: Ints,
    rewards: Floats,
    terminated: bool,
    counts: Ints,
    log_stakes: Floats,
    residuals: Floats,
) -> tuple[int, float]:
    """The first impossible step or -1, and the largest evidence against the table.

    Numba takes plain arguments faster than it takes named tuples.
    """
    n_pairs, highest = first.size - 1, 0.0
    prior = math.log(n_pairs)
    for t in range(actions.size):
        arrived = n_states if terminated and t + 1 == actions.size else states[t + 1]
        pair = ((t * n_states + states[t]) * n_actions + actions[t]) % n_pairs
        found, p, visits, error, deviation = -1, 0.0, 0.0, 0.0, 0.0
        for e in range(np.int64(first[pair]), np.int64(first[pair + 1])):
            visits += counts[e]
            if outcome[e] == arrived:
                mean, spread = reward[e], noise[e]
                if spread > 0 or abs(rewards[t] - mean) <= 1e-6 * abs(mean) + 1e-12:
                    p += probability[e]  # it may be listed twice
                    if found < 0:
                        found, error, deviation = e, rewards[t] - mean, spread
        if found < 0 or states[t] < 0:
            return t, highest
        if deviation > 0:
            z = error / deviation
            residuals[0], residuals[1] = residuals[0] + 1, residuals[1] + z
            residuals[2] += z * z
        if visits >= _MOST_VISITS:
            continue
        gain = math.log((counts[found] / p + _K) / (visits + _K))
        counts[found] += 1
        log_stakes[pair] += gain
        log_stakes[n_pairs] += gain
        highest = max(highest, log_stakes[pair] - prior, log_stakes[n_pairs])
    return -1, highest
