"""Refuse a log in which a column outside the state predicts both the action and the outcome.

Each test is the generalised covariance measure of Shah and Peters (2020): the mean product of two
residuals, once the state is accounted for. It is taken over all rows, for each action, and for each
of the commonest states, since effects of opposite sign would cancel.
"""

import numpy as np
import pandas as pd

from dmfp_core.errors import InputError
from dmfp_core.numerics.arrays import Bools, Floats, Ints

from .dependence import coarse
from .model import FittedModel

_SURE = 4.5
"""In standard errors."""
_LEAST = 0.002
"""The product of the two correlations, which is about the bias in deviations of one outcome."""
_GROUPS = 12


def require_unconfounded(model: FittedModel) -> None:
    log = model.log
    spare = log.spare[log.known[log.spare.index]]
    rows, last = spare.index.to_numpy(), np.diff(log.episode, append=-1) != 0
    outcomes = (log.reward, log.terminated, last)  # a copy of one, such as `done`, decided nothing
    copies = [any(np.mean(x == y[rows]) > 0.999 for y in outcomes) for _, x in spare.items()]
    spare = spare.loc[:, (spare.nunique(dropna=False) > 1) & ~np.array(copies, bool)]
    if len(log.actions) < 2 or not spare.size:
        return
    action, state = _commonest(log.action[rows]), _commonest(log.state[rows])
    later = model.worth(log.next_state[rows]) * ~log.terminated[rows]
    reward = log.reward[rows]
    outcome = np.column_stack([reward, log.terminated[rows], later, reward + model.gamma * later])
    outcome = model.unexplained(rows, outcome - outcome.mean(axis=0), True)
    decided = model.unexplained(rows, np.eye(_GROUPS)[action][:, : action.max() + 1], False)
    for name, cells in spare.items():
        shown = _encoded(cells)
        acts = _tie(model.unexplained(rows, shown, False), decided, [state])
        if (
            acts
            and acts * _tie(model.unexplained(rows, shown, True), outcome, [action, state]) > _LEAST
        ):
            raise InputError(
                f"the column {name!r} predicts both the action and the outcome, beyond what the "
                "state does, so values would be biased: add it to `state` if it was known when the "
                f"action was chosen, or else rule it out with `ignore={name!r}`"
            )


def _commonest(codes: Ints) -> Ints:
    return coarse(codes.astype(object), _GROUPS)


def _encoded(cells: pd.Series) -> Floats:
    """A column for each of its coarse values, and for numbers their rank too."""
    codes = coarse(cells.to_numpy(), 40)
    shown = np.eye(codes.max() + 1)[codes]
    if cells.dtype == object:
        return np.asarray(shown)
    rank = cells.rank(pct=True).fillna(0.5).to_numpy() - 0.5
    return np.column_stack([shown, rank, abs(rank)])


def _tie(first: Floats, second: Floats, groupings: list[Ints]) -> float:
    """The largest correlation between their columns that chance does not explain, or else 0."""
    scale = np.outer(first.std(axis=0), second.std(axis=0)) * len(first)
    usable, groups = scale > 1e-9 * scale.max(axis=0), [np.ones(len(first), bool)]
    groups += [x == i for x in groupings if x.any() for i in range(x.max() + 1)]
    return max(_within(first[own], second[own], scale, usable) for own in groups)


def _within(x: Floats, y: Floats, scale: Floats, usable: Bools) -> float:
    total, apart = np.abs(x.T @ y), np.outer((x**2).sum(axis=0), (y**2).sum(axis=0)) / len(x)
    sure = usable & (total > _SURE * np.sqrt(np.maximum((x**2).T @ y**2, apart)))
    return float((total[sure] / scale[sure]).max(initial=0))
