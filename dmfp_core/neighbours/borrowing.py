"""Whether whole numbers are quantities: do neighbours predict held-out steps better than a table?

Every pair that has been tried counts alike, since a plan compares them all.
"""

import numpy as np

from ..numerics.arrays import Floats, Ints
from .anchored import one_thread
from .belief import Neighbours
from .carrying import all_carried
from .memory import Steps
from .relevance import held_out
from .smoothing import fit_carrier, same_rows

_TO_BEGIN = 0.9
"""The share of the table's error that neighbours must undercut. They then lead until they lose."""
_FLOOR = 0.01
"""An error below this share of the variance is as good as none."""
_VAST = 100_000
"""A task that declares more pairs than this may never fill a table."""
_JUDGED = 3000


def predicts_better(belief: Neighbours, n_states: int, leads: bool) -> bool:
    """In what is paid, and in that together with where a step leads.

    A goal in a maze pays nothing to its neighbours, and only a table is sure to search every cell.
    So the moves alone decide only in a vast space whose states seldom recur.
    """
    steps, rng = belief.memory.steps, np.random.default_rng(belief.memory.size)
    out, state = held_out(belief.memory.size), same_rows(steps.before, rng)
    pair = np.unique(state * belief.n_actions + steps.action, return_inverse=True)[1]
    is_vast = n_states * belief.n_actions > _VAST and np.isin(state[out], state[~out]).mean() < 0.5
    shown = np.column_stack([steps.after, steps.reward, steps.ended])
    unit = np.where(np.ptp(shown, axis=0) > 0, shown.std(axis=0), np.inf)
    weight = out / np.bincount(pair)[pair]
    rows = rng.choice(out.size, _JUDGED, p=weight / weight.sum())

    def errors(predicted: Floats) -> Floats:
        """Of the next observation, and of the reward and termination."""
        squares = ((predicted - shown[rows]) / unit) ** 2
        squares[steps.ended[rows], :-2] = 0
        return np.array([x.mean() for x in np.split(squares, [-2], axis=1)]) + _FLOOR

    table = _table_errors(shown, (steps.action, state, pair), ~out, rows, errors)
    if not is_vast and table[1] * _TO_BEGIN < _FLOOR:
        return False
    moves, paid = errors(_by_neighbours(belief, steps.at(~out), steps.at(rows), rng)) / table
    bar = 1.0 if leads else _TO_BEGIN
    return bool(np.sqrt(moves * paid) < bar and (is_vast or paid < bar))


def _table_errors(
    shown: Floats, groups: tuple[Ints, ...], known: np.ndarray, rows: Ints, errors: object
) -> Floats:
    """With the action, the state and the pair each adding its mean, shrunk as serves it best."""
    best = np.full(2, np.inf)
    for mass in 1e-9, 0.3, 1.0, 3.0, 10.0:
        predicted = np.tile(shown[known].mean(axis=0), (len(shown), 1))
        for group in groups:
            sums = np.array([np.bincount(group, x * known) for x in (shown - predicted).T]).T
            predicted += (sums / (np.bincount(group, known) + mass)[:, None])[group]
        best = np.minimum(best, errors(predicted[rows]))  # type: ignore[operator]
    return best


def _by_neighbours(belief: Neighbours, known: Steps, asked: Steps, rng: np.random.Generator) -> Floats:
    """A dimension that does not matter is given away, since no plan would look at it."""
    with one_thread():  # type: ignore[attr-defined]
        frame, carrier = fit_carrier(known, belief.memory.categories, belief.digits, rng)
    points, after = frame.points(asked.before), asked.after.copy()
    means = all_carried(carrier, points, asked.action, np.full(len(points), -1))
    after[:, frame.columns] = frame.vectors(points + means[:, :-3])
    going_on, ending, ends = means[:, -3:].T
    return np.column_stack([after, going_on + ends * (ending - going_on), ends])
