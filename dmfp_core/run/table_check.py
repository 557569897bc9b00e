"""Test the steps that an environment really takes against its table.

Each step must be one of its pair's outcomes, noisy rewards must have the listed mean and spread,
and outcomes must come as often as listed. For the last, a pair bets on its own counts against the
table: after n visits, n_j of them with outcome j, its stake is multiplied by

    (n_j + K p_j) / ((n + K) p_j)

If the table is right, each stake and their product are martingales whatever the agent does, and
by Ville's inequality reach x with probability at most 1 / x.
"""

import math
from typing import NamedTuple

import numpy as np

from ..agent import State
from ..arrays import Bools, Floats, Ints
from ..mdp import Mdp, Table
from ..numerics.jit import kernel

FALSE_ALARM = 1e-7
_K = 16.0


class Trajectory(NamedTuple):
    """An episode in the table's numbering. `states` has one entry more than the others."""

    states: Ints
    actions: Ints
    rewards: Floats
    terminated: bool


class TableCheck:
    def __init__(self, mdp: Mdp) -> None:
        self._table, n_pairs = mdp.table, mdp.mean_reward.size
        self._counts = np.zeros(mdp.pair.size)
        self._log_stakes = np.zeros(n_pairs + 1)
        """By pair, and then their sum."""
        self._residuals = np.zeros(3)
        """The count, the sum and the sum of squares of the standardised reward noise."""

    def fault(self, episode: Trajectory) -> str | None:
        """Take in an episode, and say how the table has been contradicted, if it has."""
        states, actions, rewards, terminated = episode
        tally = self._counts, self._log_stakes, self._residuals
        step, highest = _take_in(self._table, episode, *tally)
        if step >= 0:
            return (
                f"its table does not allow the step from state {states[step]} by action "
                f"{actions[step]}, with reward {rewards[step]}, to state {states[step + 1]} "
                f"(terminated: {terminated and step + 1 == actions.size})"
            )
        if highest > -math.log(FALSE_ALARM):
            return "its outcomes do not come as often as its table says"
        n, total, squares = self._residuals.tolist()
        if abs(total) > 7 * math.sqrt(n) or abs(squares - n) > 7 * math.sqrt(2 * n) + 50:
            return "its rewards do not have the mean and noise given in its table"
        return None

    def has_seen(self, outcomes: Bools) -> bool:
        return bool(self._counts[outcomes].any())

    def state_dict(self) -> State:
        outcomes, pairs = np.flatnonzero(self._counts), np.flatnonzero(self._log_stakes)
        return {
            "residuals": self._residuals.tolist(),
            "counts": np.stack([outcomes, self._counts[outcomes]]),
            "stakes": np.stack([pairs, self._log_stakes[pairs]]),
        }

    def load_state_dict(self, state: State) -> None:
        self._residuals[:] = state["residuals"]
        for name, array in ("counts", self._counts), ("stakes", self._log_stakes):
            where, values = state.get(name, np.empty((2, 0)))  # format 1 has neither
            kept = where < array.size
            array[where[kept].astype(int)] = values[kept]


@kernel
def _take_in(
    table: Table, episode: Trajectory, counts: Floats, log_stakes: Floats, residuals: Floats
) -> tuple[int, float]:
    """The first impossible step or -1, and the largest evidence against the table."""
    first, probability, successor, reward, terminates, noise, mean_reward = table
    (states, actions, rewards, terminated), (_, n_states, n_actions) = episode, mean_reward.shape
    n_pairs, highest = first.size - 1, 0.0
    for t in range(actions.size):
        ends = terminated and t + 1 == actions.size
        pair = ((t * n_states + states[t]) * n_actions + actions[t]) % n_pairs
        found, p, visits = -1, 0.0, 0.0
        for e in range(first[pair], first[pair + 1]):
            visits += counts[e]
            paid = noise[e] > 0 or abs(rewards[t] - reward[e]) <= 1e-6 * abs(reward[e]) + 1e-12
            if paid and terminates[e] == ends and (ends or successor[e] == states[t + 1]):
                found, p = e if found < 0 else found, p + probability[e]  # it may be listed twice
        if found < 0 or states[t] < 0:
            return t, highest
        if noise[found] > 0:
            z = (rewards[t] - reward[found]) / noise[found]
            residuals[0], residuals[1] = residuals[0] + 1, residuals[1] + z
            residuals[2] += z * z
        gain = math.log((counts[found] / p + _K) / (visits + _K))
        counts[found] += 1
        log_stakes[pair] += gain
        log_stakes[n_pairs] += gain
        highest = max(highest, log_stakes[pair] - math.log(n_pairs), log_stakes[n_pairs])
    return -1, highest
