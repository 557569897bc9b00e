"""Whether whole numbers are quantities: do neighbours predict held-out steps better than a table?

Every pair that has been tried counts alike, since a plan compares them all.
"""

from collections.abc import Callable

import numpy as np

from ..numerics.arrays import Bools, Floats, Ints
from .anchored import one_thread
from .belief import Neighbours
from .carrying import all_carried, mean_reward
from .memory import Steps
from .relevance import held_out
from .smoothing import fit_carrier, same_rows

_TO_BEGIN = 0.9
"""The share of the table's error that neighbours must undercut."""
_FLOOR = 0.01
"""An error below this share of the variance is as good as none."""
_VAST = 100_000
"""A task that declares more pairs than this may never fill a table."""
_JUDGED = 3000
_SPARSE_STEPS, _SPARSE_TO_BEGIN = 2000, 0.75
"""Where three values make up nine in ten rewards, a few lucky ones could decide."""


def predicts_better(belief: Neighbours, n_states: int, leads: bool) -> bool:
    """In what is paid, and in that together with where a step leads.

    A goal in a maze pays nothing to its neighbours, and only a table is sure to search every cell.
    So the moves alone decide only in a vast space whose states seldom recur. And where each pair
    does one thing, a table that can be filled needs but one visit to each.
    """
    steps, rng = belief.memory.steps, np.random.default_rng(belief.memory.size)
    out, state = held_out(steps), same_rows(steps.before, rng)
    pair = np.unique(state * belief.n_actions + steps.action, return_inverse=True)[1]
    shown = np.column_stack([steps.after, steps.reward, steps.ended])
    is_vast = n_states * belief.n_actions > _VAST
    is_endless = is_vast and np.isin(state[out], state[~out]).mean() < 0.5
    commonest = np.sort(np.unique(steps.reward, return_counts=True)[1])[-3:]
    is_sparse = commonest.sum() > 0.9 * out.size
    is_sure = same_rows(np.column_stack([pair, shown]), rng).max() == pair.max()
    must_wait = (is_sure and not is_vast) or (is_sparse and out.size < _SPARSE_STEPS)
    if must_wait and not (leads or is_endless):
        return False
    unit = np.where(np.ptp(shown, axis=0) > 0, shown.std(axis=0), np.inf)
    weight = out / np.bincount(pair)[pair]
    rows = rng.choice(out.size, _JUDGED, p=weight / weight.sum())

    def errors(predicted: Floats) -> Floats:
        """Of the next observation, and of the reward and termination."""
        squares = ((predicted - shown[rows]) / unit) ** 2
        squares[steps.ended[rows], :-2] = 0
        return np.array([x.mean() + _FLOOR for x in np.split(squares, [-2], axis=1)])

    table = _table_errors(shown, (steps.action, state, pair), ~out, rows, errors)
    moves, paid = errors(_by_neighbours(belief, steps.at(~out), steps.at(rows), rng)) / table
    if leads:
        return bool(moves * paid < 1 and paid < 1 / _TO_BEGIN**2)
    pays = is_endless or paid < (_SPARSE_TO_BEGIN if is_sparse else _TO_BEGIN)
    return bool(pays and moves * paid < _TO_BEGIN**2)


def _table_errors(
    shown: Floats,
    groups: tuple[Ints, ...],
    known: Bools,
    rows: Ints,
    errors: Callable[[Floats], Floats],
) -> Floats:
    """With the action, the state and the pair each adding its mean, shrunk as serves it best."""
    best = np.full(2, np.inf)
    for mass in 1e-9, 0.3, 1.0, 3.0, 10.0:
        predicted = np.tile(shown[known].mean(axis=0), (len(shown), 1))
        for group in groups:
            sums = np.array([np.bincount(group, x * known) for x in (shown - predicted).T]).T
            predicted += (sums / (np.bincount(group, known) + mass)[:, None])[group]
        best = np.minimum(best, errors(predicted[rows]))
    return best


def _by_neighbours(
    belief: Neighbours, known: Steps, asked: Steps, rng: np.random.Generator
) -> Floats:
    """A dimension that does not matter is given away, since no plan would look at it."""
    with one_thread():
        frame, carrier = fit_carrier(known, belief.memory.categories, belief.digits, rng)
    points, after = frame.points(asked.before), asked.after.copy()
    means = all_carried(carrier, points, asked.action, np.full(len(points), -1))
    after[:, frame.columns] = frame.vectors(points + means[:, :-3])
    return np.column_stack([after, mean_reward(*means.T[-3:]), means[:, -1]])
